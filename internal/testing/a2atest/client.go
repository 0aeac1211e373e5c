// Package a2atest sets up the official A2A client and server for tests.
package a2atest

import (
	"net/http"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
)

// LegacyJSONRPC is the binding with which Dial and NewServer use only A2A 0.3, over JSON-RPC.
const LegacyJSONRPC a2a.TransportProtocol = "JSONRPC 0.3"

type bearerTransport struct {
	token string
	next  http.RoundTripper
}

func (b bearerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+b.token)
	return b.next.RoundTrip(r)
}

// NewHTTPClient returns a client that sends token as the bearer token of each request.
func NewHTTPClient(token string) *http.Client {
	return &http.Client{Transport: bearerTransport{token, &http.Transport{DisableKeepAlives: true}}}
}

// Dial reads the agent card at url, and connects with binding.
func Dial(t testing.TB, url, token string, binding a2a.TransportProtocol) *a2aclient.Client {
	t.Helper()
	httpClient := NewHTTPClient(token)
	resolver := agentcard.NewResolver(httpClient)
	options := []a2aclient.FactoryOption{
		a2aclient.WithJSONRPCTransport(httpClient), a2aclient.WithRESTTransport(httpClient),
		a2aclient.WithConfig(a2aclient.Config{PreferredTransports: []a2a.TransportProtocol{binding}}),
	}
	if binding == LegacyJSONRPC {
		resolver.CardParser = a2av0.NewAgentCardParser()
		options = []a2aclient.FactoryOption{a2aclient.WithDefaultsDisabled(), a2av0.WithJSONRPCTransport(a2av0.JSONRPCTransportConfig{Client: httpClient})}
	}
	card, err := resolver.Resolve(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	c, err := a2aclient.NewFromCard(t.Context(), card, options...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}
