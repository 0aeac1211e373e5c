package schemas

import (
	"bytes"
	"encoding/json/v2"
	"fmt"
)

// Error is the reason why a command or read failed. Nothing was stored, except that the outcome of CodeUnavailable is unknown.
type Error struct {
	Code    ErrorCode `json:"code"`
	Message string    `json:"message"`
}

// ErrorReply is the reply that carries an Error.
type ErrorReply struct {
	Error *Error `json:"error"`
}

// ParseReply returns reply unchanged, or its *Error if it is an ErrorReply.
func ParseReply(reply []byte) ([]byte, error) {
	var failure ErrorReply
	if bytes.HasPrefix(reply, []byte(`{"error":`)) && json.Unmarshal(reply, &failure) == nil && failure.Error != nil {
		return nil, failure.Error
	}
	return reply, nil
}

// ErrorCode is a stable name for a kind of Error.
type ErrorCode string

// The error codes.
const (
	// CodeMalformed: the bytes are not JSON, or not a CloudEvent of the subject's type.
	CodeMalformed ErrorCode = "malformed"
	// CodeTooLarge: the message or one of its values exceeds a size limit.
	CodeTooLarge ErrorCode = "too_large"
	// CodeTooNested: the JSON nests deeper than MaxNestingDepth.
	CodeTooNested ErrorCode = "too_nested"
	// CodeBadRequest: a member is missing, unknown or has a wrong value.
	CodeBadRequest ErrorCode = "bad_request"
	// CodeUnauthenticated: the token is missing, unknown or revoked.
	CodeUnauthenticated ErrorCode = "unauthenticated"
	// CodeForbidden: the caller may not do this.
	CodeForbidden ErrorCode = "forbidden"
	// CodeNotFound: it does not exist, or the caller may not see it.
	CodeNotFound ErrorCode = "not_found"
	// CodeKeyReused: the caller has used this key for other content.
	CodeKeyReused ErrorCode = "key_reused"
	// CodeWrongState: the command does not apply in the current state.
	CodeWrongState ErrorCode = "wrong_state"
	// CodeOutdatedAsk: the ask was answered, replaced or withdrawn.
	CodeOutdatedAsk ErrorCode = "outdated_ask"
	// CodeStaleAttempt: the attempt has ended, so its worker should stop.
	CodeStaleAttempt ErrorCode = "stale_attempt"
	// CodeParentRequired: the requester holds jobs, and named none of them as parent.
	CodeParentRequired ErrorCode = "parent_required"
	// CodeBadOrganisation: the files have errors, which the message lists.
	CodeBadOrganisation ErrorCode = "bad_organisation"
	// CodeSlowDown: the caller exceeds one of its limits. After a short delay, send the same call again.
	CodeSlowDown ErrorCode = "slow_down"
	// CodeDiskFull: the server has too little disk space to store new work. It recovers when space is freed.
	CodeDiskFull ErrorCode = "disk_full"
	// CodeUnavailable: a transient failure. Send the same command, with the same key, again.
	CodeUnavailable ErrorCode = "unavailable"
)

// Errorf returns an Error with a formatted message, which should name the cause and the next step.
func Errorf(code ErrorCode, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }
