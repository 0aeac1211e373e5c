package a2a

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/protocol/a2aparts"
	"github.com/devir-dev/devir/services/connector"
	"github.com/devir-dev/devir/services/connector/outbound"
)

// dataPartTransport is an outbound.RoundTripper that exchanges the data parts of each call with its callData.
type dataPartTransport struct{ *outbound.RoundTripper }

// callData carries one call's data parts as raw JSON, bypassing the SDK, which would pass their numbers through float64.
type callData struct {
	sent     *a2aparts.OutgoingData
	received a2aparts.RawDataParts
	// secret is the credential that the call was sent with, or "".
	secret string
}

type callDataKey struct{}

// withCallData returns the context for one call, and its callData. sent may be nil.
func withCallData(ctx context.Context, sent *a2aparts.OutgoingData) (context.Context, *callData) {
	data := &callData{sent: sent}
	return context.WithValue(ctx, callDataKey{}, data), data
}

var errNotFound = outbound.DescribeStatus(http.StatusNotFound)

// RoundTrip implements http.RoundTripper. A message that is answered 404 has reached no agent, so it counts as not started.
func (t dataPartTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	data, _ := req.Context().Value(callDataKey{}).(*callData)
	isMessage := data != nil && data.sent != nil
	if isMessage {
		req = req.Clone(req.Context())
		if err := data.sent.ReplacePlaceholder(req); err != nil {
			return nil, &connector.NotStartedError{Err: err}
		}
	}
	resp, err := t.RoundTripper.RoundTrip(req)
	if err != nil || strings.HasPrefix(req.Header.Get("Accept"), "text/event-stream") {
		return resp, err
	}
	defer resp.Body.Close()
	if isMessage && resp.StatusCode == http.StatusNotFound {
		return nil, &connector.NotStartedError{Err: errNotFound}
	}
	if err := bufferReply(req.Context(), resp, resp.Body.(*outbound.Body).Secret); err != nil {
		return nil, err
	}
	return resp, nil
}

// timestampMember matches a status's timestamp. Devir does not use it, and the SDK
// rejects the whole reply for one without a UTC offset, as Python's isoformat writes it.
var timestampMember = regexp.MustCompile(`"timestamp"\s*:\s*"[^"\\]*"`)

// bufferReply reads resp.Body and replaces it with a copy in which the data parts are placeholders, and the timestamps outside them null.
func bufferReply(ctx context.Context, resp *http.Response, secret string) error {
	body, err := io.ReadAll(resp.Body)
	if data, ok := ctx.Value(callDataKey{}).(*callData); ok {
		body, data.received = a2aparts.ExtractDataParts(body)
		body, data.secret = timestampMember.ReplaceAllLiteral(body, []byte(`"timestamp":null`)), secret
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return cmp.Or(err, checkErrorDetails(body))
}

// checkErrorDetails refuses an error reply that has null among its details, on which the SDK panics.
// It decodes with encoding/json, as the SDK does, so that both match member names alike.
func checkErrorDetails(body []byte) error {
	if !bytes.Contains(body, []byte("null")) {
		return nil
	}
	var reply struct {
		Error struct{ Data, Details []any }
	}
	_ = json.NewDecoder(bytes.NewReader(body)).Decode(&reply) // The SDK reports any other error.
	if slices.Contains(reply.Error.Data, nil) || slices.Contains(reply.Error.Details, nil) {
		return errors.New("it answered with an error that has a null detail")
	}
	return nil
}
