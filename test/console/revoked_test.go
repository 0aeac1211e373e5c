//go:build unix

package console

import (
	"net/http"
	"net/http/httptrace"
	"strings"
	"syscall"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

// The second gateway is suspended until the request has been sent, so that the request races the revocation event.
func TestRevocationAppliesAtOtherGateway(t *testing.T) {
	e, second, process := startTwoGateways(t)
	resumeTrace := &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { process.Signal(syscall.SIGCONT) }}
	status := func(line, body string, header http.Header) int {
		method, path, _ := strings.Cut(line, " ")
		r, err := http.NewRequestWithContext(httptrace.WithClientTrace(t.Context(), resumeTrace), method, second+path, strings.NewReader(body))
		e.RequireNoError(err)
		r.Header = header
		reply, err := http.DefaultTransport.RoundTrip(r)
		e.RequireNoError(err)
		defer reply.Body.Close()
		return reply.StatusCode
	}

	for range 5 {
		b := signIn(e, "manager")
		copiedCookie := http.Header{"Cookie": {"devir_session=" + b.getSessionToken()}}
		expect.Equal(t, "signed in", status("GET /", "", copiedCookie), http.StatusOK)
		process.Signal(syscall.SIGSTOP)
		b.getPage("/account").submitForm("/signout").requirePath("/signin")
		expect.Equal(t, "signed out", status("GET /", "", copiedCookie), http.StatusSeeOther)
	}

	// Over NATS, the suspended gateway could receive the call.
	operator, err := e.ConnectHTTP(e.GetToken(schemas.Operator))
	e.RequireNoError(err)
	defer operator.Close()
	for range 3 {
		for line, body := range map[string]string{
			"GET /v1/me": "", "GET /v1/events": "", "POST /v1/agents/pause": `{"agent":"buyer"}`, "GET /agents/buyer/tasks": "",
		} {
			token, err := operator.IssueToken(t.Context(), "manager")
			e.RequireNoError(err)
			bearer := http.Header{"Authorization": {"Bearer " + token.Text}, "A2a-Version": {"1.0"}}
			expect.Equal(t, line, status(line, body, bearer), http.StatusOK)
			process.Signal(syscall.SIGSTOP)
			_, err = operator.RevokeToken(t.Context(), token.ID)
			e.RequireNoError(err)
			expect.Equal(t, line+" once revoked", status(line, body, bearer), http.StatusUnauthorized)
		}
	}
}
