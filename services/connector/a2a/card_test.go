package a2a

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/protocol/a2acard"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/services/connector/outbound"
)

// cardServer serves a 0.2 card at its older path, and records the status of each reply. It opens no connection.
type cardServer struct {
	supportsStreaming, isDown bool
	statuses                  []int
}

func (s *cardServer) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	switch {
	case s.isDown:
		w.WriteHeader(http.StatusBadGateway)
	case r.URL.Path != a2acard.LegacyWellKnownPath:
		w.WriteHeader(http.StatusNotFound)
	default:
		w.Header().Set("ETag", fmt.Sprintf(`"%t"`, s.supportsStreaming))
		card := fmt.Sprintf(`{"url":"/a2a","protocolVersion":"0.2.5","capabilities":{"streaming":%t}}`, s.supportsStreaming)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(card))
	}
	s.statuses = append(s.statuses, w.Code)
	return w.Result(), nil
}

func TestLoadCardCachesAndRevalidates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, transport := &cardServer{}, newFixedTransport(fixedResponses{})
		transport.http = &http.Client{Transport: server}
		expectRequests := func(name, statuses string) {
			t.Helper()
			server.statuses = nil
			var callers sync.WaitGroup
			for range 8 {
				callers.Go(func() {
					card, err := transport.loadCard(t.Context())
					expect.NoError(t, err)
					expect.Equal(t, "streaming of "+name, card.supportsStreaming, server.supportsStreaming)
				})
			}
			callers.Wait()
			expect.Equal(t, "the statuses for "+name, fmt.Sprint(server.statuses), statuses)
		}
		expectRequests("the first card", "[404 200]")
		expectRequests("a fresh card", "[]")
		time.Sleep(maxCardTTL)
		expectRequests("an unchanged card", "[404 304]")
		server.supportsStreaming = true
		time.Sleep(maxCardTTL)
		expectRequests("a changed card", "[404 200]")
		server.isDown = true
		time.Sleep(maxCardTTL)
		expectRequests("an unavailable card", "[502]")
	})
}

func TestParseCardTTL(t *testing.T) {
	for cacheControl, expected := range map[string]time.Duration{
		"": maxCardTTL, "max-age=x": maxCardTTL, "max-age=3600": maxCardTTL, "public, Max-Age=5": 5 * time.Second, "max-age=0": minCardTTL, "no-store": minCardTTL,
	} {
		expect.Equal(t, "the TTL for "+cacheControl, parseCardTTL(cacheControl), expected)
	}
}

func TestSelectInterfaces(t *testing.T) {
	const agentURL, foreignCardURL = testURL + "/clerk", "http://127.0.0.1:2/card"
	for _, c := range []struct{ cardURL, card, expected string }{
		{"", `{"url":"/a2a","securitySchemes":{"a":{"type":"oauth2","flows":{}}}}`, testURL + "/a2a JSONRPC 0.3;"},
		{"", `{"url":"/g","preferredTransport":"GRPC","additionalInterfaces":[{"url":"/g","transport":"jsonrpc"}]}`, testURL + "/g GRPC 0.3;" + testURL + "/g JSONRPC 0.3;"},
		{"", `{"url":"http://127.0.0.1:10/clerk","supportedInterfaces":[null]}`, ""},
		{testURL + "/card?id=7", `{"url":"/a2a"}`, testURL + "/a2a JSONRPC 0.3;"},
		{testURL + "/card?id=7", `{"url":"http://127.0.0.1:2"}`, agentURL + " JSONRPC 0.3;"},
		{foreignCardURL, `{"url":"` + agentURL + `/rpc"}`, agentURL + "/rpc JSONRPC 0.3;"},
		{foreignCardURL, `{"url":"` + agentURL + `/%2e%2e/admin"}`, agentURL + " JSONRPC 0.3;"},
		{foreignCardURL, `{"url":"` + agentURL + `s"}`, agentURL + " JSONRPC 0.3;"},
	} {
		cardURL := a2acard.ListURLs(agentURL, c.cardURL)[0]
		card, err := a2acard.Parse([]byte(c.card), cardURL)
		expect.NoError(t, err)
		var selected strings.Builder
		for _, i := range NewTransport(outbound.Config{Remote: org.Remote{URL: agentURL, Card: c.cardURL}}).selectInterfaces(card.SupportedInterfaces, cardURL) {
			fmt.Fprintf(&selected, "%s %s %s;", i.URL, i.ProtocolBinding, i.ProtocolVersion)
		}
		expect.Equal(t, "the interfaces of "+c.card, selected.String(), c.expected)
	}
}
