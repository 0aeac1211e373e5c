package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/devir-dev/devir/internal/protocol/httpwire"
	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/schemas"
)

// maxIdleConnections is large enough that a caller with many concurrent calls does not dial for each.
const maxIdleConnections = 4096

// httpTransport is the Transport for http:// and https:// URLs.
type httpTransport struct {
	pool          *http.Transport
	authorization string
	// Calls go to gatewayURLs[gatewayIndex % len(gatewayURLs)]. gatewayIndex is incremented when that gateway fails.
	gatewayURLs  []string
	gatewayIndex atomic.Uint32
}

func (c *Client) dialHTTP() error {
	t := &httpTransport{authorization: "Bearer " + c.config.Token, pool: &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, DisableCompression: true,
		MaxIdleConnsPerHost: maxIdleConnections, IdleConnTimeout: time.Minute, TLSHandshakeTimeout: replyTimeout,
	}}
	for base := range strings.SplitSeq(c.config.URL, ",") {
		t.gatewayURLs = append(t.gatewayURLs, strings.TrimRight(strings.TrimSpace(base), "/"))
	}
	c.transport = t
	if c.config.CA != "" {
		pem, err := os.ReadFile(c.config.CA)
		if err != nil {
			return err
		}
		t.pool.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
		if !t.pool.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s holds no certificate", c.config.CA)
		}
	}
	return t.probeGateways()
}

// probeGateways selects the first gateway that responds and accepts the token. It returns the last error if there is none.
func (t *httpTransport) probeGateways() (err error) {
	for range t.gatewayURLs {
		ctx, cancel := context.WithTimeout(context.Background(), replyTimeout)
		_, err = t.Send(ctx, Message{Verb: schemas.VerbSelf})
		cancel()
		if code := CodeOf(err); err == nil || code != "" && code != schemas.CodeUnauthenticated {
			return nil
		}
	}
	t.Close()
	return err
}

func (t *httpTransport) Send(ctx context.Context, m Message) ([]byte, error) {
	spec, ok := schemas.LookupVerb(m.Verb)
	if !ok {
		return nil, schemas.Errorf(schemas.CodeNotFound, "There is no verb %q.", m.Verb)
	}
	target, body, err := httpwire.BuildTarget(spec, m.Data)
	if err != nil {
		return nil, err
	}
	header := http.Header{"Content-Type": {"application/json"}}
	if m.Key != "" {
		header[httpwire.KeyHeader] = []string{httpwire.QuoteKey(m.Key)}
	}
	if m.Traceparent != "" {
		header["Traceparent"] = []string{m.Traceparent}
	}
	response, err := t.roundTrip(ctx, spec.Method, target, header, body)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return httpwire.ReadBody(response.Body, response.ContentLength)
}

// roundTrip returns a response with status 200, or an error. It follows no redirect, so the token reaches no other host.
func (t *httpTransport) roundTrip(ctx context.Context, method, target string, header http.Header, body []byte) (*http.Response, error) {
	gatewayIndex := t.gatewayIndex.Load()
	request, err := http.NewRequestWithContext(ctx, method, t.gatewayURLs[int(gatewayIndex)%len(t.gatewayURLs)]+target, bytes.NewReader(body))
	if err != nil {
		return nil, schemas.Errorf(schemas.CodeBadRequest, "%v: check %s", err, EnvURL)
	}
	request.Header, header["Authorization"] = header, []string{t.authorization}
	response, err := t.pool.RoundTrip(request)
	switch {
	case err == nil && response.StatusCode == http.StatusOK:
		return response, nil
	case err == nil:
		err = readErrorResponse(response)
	case ctx.Err() == nil:
		err = fmt.Errorf("%w: %w", errUnreachable, err)
	}
	if code := CodeOf(err); (code == "" || code == schemas.CodeUnavailable) && !errors.Is(ctx.Err(), context.Canceled) {
		t.gatewayIndex.CompareAndSwap(gatewayIndex, gatewayIndex+1)
	}
	return nil, err
}

func readErrorResponse(response *http.Response) error {
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, schemas.MaxReplyBytes))
	if _, err := schemas.ParseReply(body); err != nil {
		return err
	}
	return fmt.Errorf("%w: the response has status %s and no Devir error body", errUnreachable, response.Status)
}

func (t *httpTransport) Listen(ctx context.Context, onPush func(push []byte)) error {
	read, err := t.openInbox(ctx)
	if isPermanent(err) {
		return err
	}
	go func() {
		for failureCount := 1; !isPermanent(err); failureCount++ {
			if err == nil {
				read(onPush)
				failureCount = 1
			}
			if !retry.Sleep(ctx, computeRetryDelay(failureCount)) {
				return
			}
			read, err = t.openInbox(ctx)
			if err == nil {
				onPush(nil)
			}
		}
	}()
	return nil
}

// openInbox opens the stream of pushes. read returns when the stream ends or misses two heartbeats.
func (t *httpTransport) openInbox(ctx context.Context) (read func(onPush func([]byte)), err error) {
	ctx, cancel := context.WithCancel(ctx)
	idleTimer := time.AfterFunc(replyTimeout, cancel)
	end := func() { idleTimer.Stop(); cancel() }
	response, err := t.roundTrip(ctx, http.MethodGet, httpwire.InboxPath, http.Header{}, nil) //nolint:bodyclose // read does.
	if err != nil {
		end()
		return nil, err
	}
	return func(onPush func([]byte)) {
		defer end()
		defer response.Body.Close()
		for event := range httpwire.ReadEvents(response.Body) {
			idleTimer.Reset(2 * httpwire.HeartbeatInterval)
			if event.Data != nil {
				onPush(event.Data)
			}
		}
	}, nil
}

func (t *httpTransport) Close() { t.pool.CloseIdleConnections() }
