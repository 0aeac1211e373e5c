package notifier

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/schemas"
)

// maxWebhookBytes is the body size that Standard Webhooks recommends. A larger message is sent without its content.
const maxWebhookBytes = 20_000

// httpClient follows no redirect, which could send a message or a token to a host that the operator did not configure.
var httpClient = &http.Client{Timeout: sendTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// webhookSender posts to one endpoint, following the Standard Webhooks specification.
type webhookSender struct {
	url string
	// signers has two entries during a secret rotation.
	signers []*webhooks.Webhook
}

type webhookBody struct {
	Type      messageType `json:"type"`
	Timestamp time.Time   `json:"timestamp"`
	Data      webhookData `json:"data"`
}

type webhookData struct {
	To         recipient           `json:"to"`
	Title      string              `json:"title"`
	ID         string              `json:"id,omitzero"`
	URL        string              `json:"url,omitzero"`
	Ask        *schemas.Ask        `json:"ask,omitzero"`
	Delegation *schemas.Delegation `json:"delegation,omitzero"`
	Digest     *digest             `json:"digest,omitzero"`
	// ContentOmitted is set if Ask and Delegation were stripped.
	ContentOmitted bool `json:"outline,omitzero"`
}

func readWebhook(s *configSection, c *Channel) *webhookSender {
	u := s.readURL(s.getRequired("url"))
	w := &webhookSender{url: u.String()}
	c.Server = u.Host
	for _, n := range []*source.Node{s.getRequired("secret"), s.getOptional("previous_secret")} {
		secret := s.readSecret(n)
		if secret == "" {
			continue
		}
		encoded, prefixed := strings.CutPrefix(secret, "whsec_")
		key, err := base64.StdEncoding.DecodeString(encoded)
		signer, _ := webhooks.NewWebhookRaw(key) // It refuses only an empty key.
		if err != nil || !prefixed || len(key) < 24 || len(key) > 64 {
			s.Errorf(n.Line, "make one with `echo whsec_$(openssl rand -base64 32)`", "this secret is not whsec_ and 24 to 64 bytes in base64")
		}
		w.signers = append(w.signers, signer)
	}
	return w
}

func (w *webhookSender) sendMessage(ctx context.Context, m *message) (*messageRef, error) {
	body, err := encodeWebhook(m)
	if len(body) > maxWebhookBytes {
		m.stripContent()
		body, err = encodeWebhook(m)
	}
	if err != nil {
		return nil, contentRejectedError{err}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if err := w.signRequest(request.Header, m.ID, body); err != nil {
		return nil, err
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // Draining the body lets the connection be reused.
	return nil, classifyResponse(response)
}

func encodeWebhook(m *message) ([]byte, error) {
	return schemas.Marshal(webhookBody{m.Type, m.Time.UTC(), webhookData{
		To: m.To, Title: m.Title, ID: m.SubjectID, URL: m.Link, Ask: m.Ask, Delegation: m.Delegation, Digest: m.Digest,
		ContentOmitted: m.SubjectID != "" && m.Ask == nil && m.Delegation == nil,
	}})
}

func (w *webhookSender) signRequest(header http.Header, id string, body []byte) (err error) {
	now, signatures := time.Now(), make([]string, len(w.signers))
	for i, signer := range w.signers {
		if signatures[i], err = signer.Sign(id, now, body); err != nil {
			return err
		}
	}
	header.Set("Content-Type", "application/json")
	header.Set(webhooks.HeaderWebhookID, id)
	header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	header.Set(webhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	return nil
}

// classifyResponse returns nil for a 2xx status, and otherwise the error type that selects the retry policy. It quotes nothing from the body.
func classifyResponse(r *http.Response) error {
	err := fmt.Errorf("the endpoint answered %d %s", r.StatusCode, http.StatusText(r.StatusCode))
	switch wait := parseRetryAfter(r.Header.Get("Retry-After")); {
	case r.StatusCode/100 == 2:
		return nil
	case r.StatusCode == http.StatusGone:
		return channelGoneError{errors.New("the endpoint answered 410 Gone, so nothing more is sent until the gateway restarts")}
	case r.StatusCode == http.StatusRequestEntityTooLarge, r.StatusCode == http.StatusUnprocessableEntity:
		return contentRejectedError{err}
	case wait > 0:
		return throttledError{err, wait}
	case r.StatusCode == http.StatusTooManyRequests:
		return throttledError{err, defaultThrottleDelay}
	}
	return err
}

func parseRetryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if until, err := http.ParseTime(header); err == nil {
		return time.Until(until)
	}
	return 0
}
