// Package outbound makes the HTTP requests of every connector transport.
//
// A request reaches only the origin of its agent's URL, with the agent's credential and a clearance. No redirect is followed.
// A reply is bounded, and the credential is redacted from it.
package outbound

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/services/connector"
	"github.com/devir-dev/devir/services/connector/clearance"
)

// idleConnectionTimeout is below the keep-alive timeout of common servers, 2 s and up.
// A request that is written just as the server closes the connection has an unknown outcome.
const idleConnectionTimeout = time.Second

// Config is what a transport needs to call one remote agent.
type Config struct {
	// Agent is the agent's id.
	Agent  string
	Remote org.Remote
	// DataDir contains CredentialsDir.
	DataDir string
	// Signer signs the clearance of each request. If it is nil, requests have none.
	Signer *clearance.Signer
}

// RoundTripper is the http.RoundTripper for one remote agent. Its error is a *connector.NotStartedError if the request
// cannot have had an effect: there was no connection, or the status is 401, 403, 413, 429, or 503 with Retry-After.
// A redirect is an error too. Any other status is returned as a response.
type RoundTripper struct {
	config Config
	// origin is FormatOrigin of config.Remote.URL.
	origin string
	next   *http.Transport
}

// NewRoundTripper returns a RoundTripper for config.Remote, which package org has validated.
func NewRoundTripper(config Config) *RoundTripper {
	u, _ := url.Parse(config.Remote.URL)
	next := http.DefaultTransport.(*http.Transport).Clone()
	next.MaxIdleConnsPerHost, next.IdleConnTimeout = next.MaxIdleConns, idleConnectionTimeout
	return &RoundTripper{config: config, origin: FormatOrigin(u), next: next}
}

// Origin returns the scheme, host and port of the agent's URL.
func (t *RoundTripper) Origin() string { return t.origin }

// CloseIdleConnections is called by http.Client.CloseIdleConnections.
func (t *RoundTripper) CloseIdleConnections() { t.next.CloseIdleConnections() }

// FormatOrigin returns the scheme, host and port of u, in a form that can be compared.
func FormatOrigin(u *url.URL) string {
	defaultPort := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPort))
}

// RoundTrip implements http.RoundTripper. The response's Body is a *Body.
func (t *RoundTripper) RoundTrip(req *http.Request) (*http.Response, error) {
	// isConnected is reset when net/http tries another connection, which it does only if the first attempt had no effect.
	var isConnected atomic.Bool
	req = req.Clone(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		GetConn: func(string) { isConnected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { isConnected.Store(true) },
	}))
	secret, err := t.authorizeRequest(req)
	if err != nil {
		return nil, &connector.NotStartedError{Err: err}
	}
	resp, err := t.next.RoundTrip(req)
	switch {
	case err != nil && !isConnected.Load():
		return nil, &connector.NotStartedError{Err: err, Retryable: true}
	case err != nil:
		return nil, describeReadError(err, secret)
	}
	err = checkStatus(req, resp)
	if err == nil {
		err = wrapBody(resp, secret)
	}
	if err != nil {
		_ = resp.Body.Close()
		return nil, err
	}
	return resp, nil
}

// authorizeRequest checks the origin of req, and adds the clearance and the credential. It returns the credential's token, or "".
func (t *RoundTripper) authorizeRequest(req *http.Request) (secret string, err error) {
	if FormatOrigin(req.URL) != t.origin {
		if t.isCardRequest(req) {
			return "", nil
		}
		return "", fmt.Errorf("%s is another host, and Devir calls no host but %s", FormatOrigin(req.URL), t.origin)
	}
	if t.config.Signer != nil {
		if err := t.config.Signer.SignRequest(req, t.config.Agent); err != nil {
			return "", err
		}
	}
	secret, err = readCredential(t.config.DataDir, t.config.Remote.Credential, t.origin)
	if secret != "" {
		name, prefix := t.config.Remote.CredentialHeader()
		req.Header.Set(name, prefix+secret)
	}
	return secret, err
}

// isCardRequest reports whether req reads Remote.Card, the one URL that may have another origin.
func (t *RoundTripper) isCardRequest(req *http.Request) bool {
	card, err := url.Parse(t.config.Remote.Card)
	return err == nil && req.Method == http.MethodGet && req.URL.String() == card.String()
}

// DescribeStatus returns the error for a response with this status code.
func DescribeStatus(status int) error {
	return fmt.Errorf("it answered %s", strings.TrimSpace(fmt.Sprint(status, " ", http.StatusText(status))))
}

func checkStatus(req *http.Request, resp *http.Response) error {
	status, retryAfter := resp.StatusCode, resp.Header.Get("Retry-After")
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusRequestEntityTooLarge:
		return &connector.NotStartedError{Err: DescribeStatus(status)}
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		// A proxy also answers 503, without Retry-After, if the server behind it exits during the request.
		if status == http.StatusTooManyRequests || retryAfter != "" {
			return &connector.NotStartedError{Err: DescribeStatus(status), Retryable: true, RetryAfter: parseRetryAfter(retryAfter)}
		}
	}
	if status/100 != 3 || status == http.StatusNotModified && req.Method == http.MethodGet {
		return nil
	}
	err := fmt.Errorf("%w, and Devir follows no redirect", DescribeStatus(status))
	if req.Method == http.MethodGet {
		return &connector.NotStartedError{Err: err}
	}
	return err
}

// parseRetryAfter parses a number of seconds or an HTTP date. It returns 0 for any other value.
func parseRetryAfter(value string) time.Duration {
	seconds, err := strconv.ParseUint(value, 10, 32)
	if err == nil {
		return time.Duration(seconds) * time.Second
	}
	date, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	return max(time.Until(date), 0)
}
