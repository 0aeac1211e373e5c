package mcptool

import (
	"cmp"
	"net/http"
	"net/http/httptrace"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const protocolVersionHeader = "Mcp-Protocol-Version"

// postKey is the context key of the *exchange whose request a POST carries.
type postKey struct{}

func (s *session) newHTTPTransport(server Server) mcp.Transport {
	httpClient := *cmp.Or(server.HTTPClient, http.DefaultClient)
	httpClient.Transport = &observedRoundTripper{cmp.Or(httpClient.Transport, http.DefaultTransport), s}
	// A retry here is a GET that resumes a response stream. The SDK does not repeat the POST.
	return &mcp.StreamableClientTransport{Endpoint: server.URL, HTTPClient: &httpClient, MaxRetries: 2, DisableStandaloneSSE: true, MaxEventSize: MaxMessageBytes}
}

// observedRoundTripper records how far an exchange's POST got, and bounds each response.
type observedRoundTripper struct {
	next    http.RoundTripper
	session *session
}

func (t *observedRoundTripper) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	e, _ := ctx.Value(postKey{}).(*exchange)
	isExchange := e != nil && request.Method == http.MethodPost
	if isExchange {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
			// net/http gets another connection only if it wrote nothing to the previous one.
			GetConn: func(string) { e.isSent.Store(false) },
			GotConn: func(httptrace.GotConnInfo) { e.isSent.Store(true) },
		})
	}
	request = request.Clone(ctx)
	// The SDK sets this header through an unexported method, which observedConnection hides.
	if version := t.session.protocolVersion.Load(); version != nil && request.Header.Get(protocolVersionHeader) == "" {
		request.Header.Set(protocolVersionHeader, *version)
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if isExchange {
		e.isSent.Store(true)
		e.httpStatus.Store(int32(response.StatusCode))
	}
	response.Body = http.MaxBytesReader(nil, response.Body, MaxMessageBytes)
	return response, nil
}
