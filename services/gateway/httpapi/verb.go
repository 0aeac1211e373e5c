package httpapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/http"
	"net/url"
	"strings"

	"github.com/devir-dev/devir/internal/protocol/httpwire"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
	"github.com/devir-dev/devir/services/gateway/httpauth"
)

func (a api) serveVerb(w http.ResponseWriter, r *http.Request, spec schemas.VerbSpec) {
	body, err := httpwire.ReadRequestBody(r)
	if err != nil {
		httpwire.WriteError(w, err)
		return
	}
	a.callVerb(w, r, spec.Verb, body, func(call *gateway.Call) (err error) {
		if spec.IsCommand && isCloudEvent(r) {
			err = call.ParseMessage(decodeEventHeader(r), body)
		} else {
			err = call.ParseData(cmp.Or(httpwire.UnquoteKey(r.Header.Get(httpwire.KeyHeader)), rand.Text()), body)
		}
		if err == nil {
			call.Data, err = httpwire.MergeURLMembers(spec, r, call.Data)
		}
		return err
	})
}

// serveCommand accepts any command as a CloudEvent, for senders that support only one URL.
func (a api) serveCommand(w http.ResponseWriter, r *http.Request) {
	body, err := httpwire.ReadRequestBody(r)
	if err != nil {
		httpwire.WriteError(w, err)
		return
	}
	var event struct {
		Type string `json:"type"`
	}
	event.Type = r.Header.Get("Ce-Type")
	if !isBinaryMode(r) {
		_ = json.Unmarshal(body, &event, jsontext.AllowDuplicateNames(true)) // Without a type, it is refused below.
	}
	for _, spec := range schemas.ListVerbSpecs() {
		if spec.IsCommand && spec.Verb.Type() == event.Type {
			a.callVerb(w, r, spec.Verb, body, func(call *gateway.Call) error { return call.ParseMessage(decodeEventHeader(r), body) })
			return
		}
	}
	httpwire.WriteError(w, schemas.Errorf(schemas.CodeMalformed, "Send one CloudEvent whose type is a command's, such as %q.", schemas.VerbRequest.Type()))
}

func (a api) callVerb(w http.ResponseWriter, r *http.Request, verb schemas.Verb, body []byte, parse func(*gateway.Call) error) {
	ctx := r.Context()
	if verb == schemas.VerbTokenRevoke || verb == schemas.VerbApply {
		// These verbs can invalidate the caller's own token, and must still get their reply.
		ctx = context.WithoutCancel(ctx)
	}
	call, traceparent := httpauth.GetSession(ctx).NewCall(verb), r.Header.Get("Traceparent")
	reply, err := a.server.CallSync(ctx, call, len(body), func() error {
		call.Traceparent = traceparent
		return parse(call)
	})
	if err != nil {
		httpwire.WriteError(w, err)
		return
	}
	httpwire.WriteJSON(w, http.StatusOK, reply)
}

func isCloudEvent(r *http.Request) bool { return isStructuredMode(r) || isBinaryMode(r) }

func isStructuredMode(r *http.Request) bool {
	return strings.HasPrefix(strings.ToLower(r.Header.Get("Content-Type")), "application/cloudevents")
}

func isBinaryMode(r *http.Request) bool {
	return r.Header.Get("Ce-Specversion") != "" && !isStructuredMode(r)
}

// decodeEventHeader reverses the HTTP binding's percent-encoding. It drops the ce- headers of a structured event.
func decodeEventHeader(r *http.Request) http.Header {
	header := http.Header{"Traceparent": r.Header["Traceparent"], "Content-Type": r.Header["Content-Type"]}
	for name := range r.Header {
		if !strings.HasPrefix(name, "Ce-") || !isBinaryMode(r) {
			continue
		}
		for _, value := range r.Header[name] {
			if decoded, err := url.PathUnescape(value); err == nil {
				value = decoded
			}
			header.Add(name, value)
		}
	}
	return header
}
