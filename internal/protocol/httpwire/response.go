package httpwire

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/devir-dev/devir/schemas"
)

// writeTimeout bounds the write of one response, or of one server-sent event.
const writeTimeout = time.Minute

// StatusByErrorCode has the HTTP status of each error code.
var StatusByErrorCode = map[schemas.ErrorCode]int{
	schemas.CodeMalformed:       http.StatusBadRequest,
	schemas.CodeTooNested:       http.StatusBadRequest,
	schemas.CodeBadRequest:      http.StatusBadRequest,
	schemas.CodeUnauthenticated: http.StatusUnauthorized,
	schemas.CodeForbidden:       http.StatusForbidden,
	schemas.CodeNotFound:        http.StatusNotFound,
	schemas.CodeWrongState:      http.StatusConflict,
	schemas.CodeOutdatedAsk:     http.StatusConflict,
	schemas.CodeStaleAttempt:    http.StatusConflict,
	schemas.CodeTooLarge:        http.StatusRequestEntityTooLarge,
	schemas.CodeKeyReused:       http.StatusUnprocessableEntity,
	schemas.CodeParentRequired:  http.StatusUnprocessableEntity,
	schemas.CodeBadOrganisation: http.StatusUnprocessableEntity,
	schemas.CodeSlowDown:        http.StatusTooManyRequests,
	schemas.CodeUnavailable:     http.StatusServiceUnavailable,
	schemas.CodeDiskFull:        http.StatusInsufficientStorage,
}

// ReadBody reads body. size is its declared length, which sizes the buffer, or -1 if that is unknown.
func ReadBody(body io.Reader, size int64) ([]byte, error) {
	if size < 0 || size > schemas.MaxCommandBytes {
		return io.ReadAll(body)
	}
	data := make([]byte, size)
	_, err := io.ReadFull(body, data)
	return data, err
}

// ReadRequestBody reads r's body. Its error is a *schemas.Error for the caller.
func ReadRequestBody(r *http.Request) ([]byte, error) {
	body, err := ReadBody(r.Body, r.ContentLength)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, schemas.Errorf(schemas.CodeTooLarge,
			"The body exceeds the limit of %d bytes. Send a reference to large data instead.", schemas.MaxCommandBytes)
	}
	if err != nil {
		return nil, schemas.Errorf(schemas.CodeMalformed, "The body is incomplete.")
	}
	return body, nil
}

// WriteJSON sends a JSON reply.
func WriteJSON(w http.ResponseWriter, status int, body []byte) {
	h := w.Header()
	h["Content-Type"], h["Content-Length"] = []string{"application/json"}, []string{strconv.Itoa(len(body))}
	h["Cache-Control"] = []string{"no-store"}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
	w.WriteHeader(status)
	_, _ = w.Write(body) // A caller that has disconnected retries.
}

// WriteError sends err with its code's status. An error that is not a *schemas.Error is sent as CodeUnavailable.
func WriteError(w http.ResponseWriter, err error) {
	apiErr, ok := errors.AsType[*schemas.Error](err)
	if !ok {
		apiErr = schemas.Errorf(schemas.CodeUnavailable, "Devir cannot do this now: %v. Send the same request again.", err)
	}
	WriteErrorWithStatus(w, cmp.Or(StatusByErrorCode[apiErr.Code], http.StatusBadRequest), apiErr)
}

// WriteErrorWithStatus is WriteError with an explicit status.
func WriteErrorWithStatus(w http.ResponseWriter, status int, apiErr *schemas.Error) {
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="devir"`)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	apiErr = &schemas.Error{Code: apiErr.Code, Message: strings.ToValidUTF8(apiErr.Message, "")}
	body, _ := schemas.Marshal(schemas.ErrorReply{Error: apiErr}) // Valid text always marshals.
	WriteJSON(w, status, body)
}
