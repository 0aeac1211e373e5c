package notifications

import (
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/devir-dev/devir/schemas"
)

// webhookRequest is a request whose signature is valid.
type webhookRequest struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      struct {
		To struct {
			ID string `json:"id"`
		} `json:"to"`
		ID         string              `json:"id"`
		URL        string              `json:"url"`
		Outline    bool                `json:"outline"`
		Ask        *schemas.Ask        `json:"ask"`
		Delegation *schemas.Delegation `json:"delegation"`
		Digest     *struct {
			Total  int            `json:"total"`
			Counts map[string]int `json:"counts"`
			Items  []struct {
				ID string `json:"id"`
			} `json:"items"`
		} `json:"digest"`
	} `json:"data"`

	header     http.Header
	body       []byte
	receivedAt time.Time
}

func (h webhookRequest) messageID() string { return h.header.Get(webhooks.HeaderWebhookID) }

// responder either writes a response and returns false, or returns true to accept the request.
type responder func(http.ResponseWriter, *http.Request, webhookRequest) (accept bool)

// webhookServer records the accepted requests and, in attempts, all requests.
type webhookServer struct {
	recorder[webhookRequest]
	attempts  recorder[webhookRequest]
	url       string
	responder atomic.Pointer[responder]
}

func newWebhookServer(t testing.TB) *webhookServer {
	e := &webhookServer{}
	e.setResponder(nil)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := webhookRequest{header: r.Header, receivedAt: time.Now()}
		var err error
		if h.body, err = io.ReadAll(r.Body); err != nil {
			return
		}
		err = verifySignature(h, secrets["signing"])
		if err == nil {
			err = json.Unmarshal(h.body, &h)
		}
		if err != nil {
			t.Errorf("invalid webhook: %v\n%s", err, h.body)
		}
		e.attempts.addItem(h)
		if answer := *e.responder.Load(); answer == nil || answer(w, r, h) {
			e.addItem(h)
		}
	}))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	e.url = server.URL
	return e
}

func verifySignature(h webhookRequest, secret string) error {
	verifier, err := webhooks.NewWebhook(secret)
	if err != nil {
		return err
	}
	return verifier.Verify(h.body, h.header)
}

func (e *webhookServer) setResponder(respond responder) { e.responder.Store(&respond) }

func respondWithStatus(status int) responder {
	return func(w http.ResponseWriter, _ *http.Request, _ webhookRequest) bool {
		w.WriteHeader(status)
		return false
	}
}

// neverRespond blocks until the client disconnects.
func neverRespond(_ http.ResponseWriter, r *http.Request, _ webhookRequest) bool {
	<-r.Context().Done()
	return false
}

func (e *webhookServer) formatChannel(name, extraKeys string) string {
	return fmt.Sprintf(`%s: {type: webhook, url: %q, secret: {file: signing}, %s}`, name, e.url, extraKeys)
}

func matchSubject(id string) func(webhookRequest) bool {
	return func(h webhookRequest) bool { return h.Data.ID == id }
}

// waitForWebhook returns the first accepted request whose subject is id, an ask's or a delegation's.
func (e *webhookServer) waitForWebhook(t *testing.T, id string) webhookRequest {
	t.Helper()
	return e.waitForMatch(t, "a webhook arrives for "+id, matchSubject(id))
}
