package a2a

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/devir-dev/devir/internal/testing/a2atest"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// revalidateCard requests clerk's card with If-None-Match. An empty token is omitted.
func revalidateCard(e *servertest.Env, token, etag string) (status int, header http.Header) {
	e.T.Helper()
	req, err := http.NewRequestWithContext(e.T.Context(), http.MethodGet, formatEndpoint(e, "clerk")+".well-known/agent.json", nil)
	e.RequireNoError(err)
	req.Close = true
	req.Header.Set("If-None-Match", etag)
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := http.DefaultClient.Do(req)
	e.RequireNoError(err)
	e.RequireNoError(resp.Body.Close())
	return resp.StatusCode, resp.Header
}

func TestCardIsCacheablePerCaller(t *testing.T) {
	e := startServer(t)
	token := e.GetToken("asker")
	_, public := revalidateCard(e, "", "")
	_, private := revalidateCard(e, token, "")
	expect.Equal(t, "Cache-Control without a token", public.Get("Cache-Control"), "public, max-age=60")
	expect.Equal(t, "Cache-Control with a token", private.Get("Cache-Control"), "private, max-age=60")
	expect.Contains(t, public.Get("Vary"), "Authorization")
	expectStatus := func(name, token string, cached http.Header, expected int) {
		t.Helper()
		status, _ := revalidateCard(e, token, cached.Get("ETag"))
		expect.Equal(t, "the status for "+name, status, expected)
	}
	expectStatus("the same caller", token, private, http.StatusNotModified)
	expectStatus("another caller", e.GetToken("stranger"), private, http.StatusOK)
	expectStatus("no token", "", private, http.StatusOK)
	expectStatus("a wrong token", "asker.wrong", private, http.StatusUnauthorized)

	e.ApplyOrg(servertest.EditOrgFile(t, newOrgFiles(), clerkFile, "| audit | owner |", "| audit | anyone |"))
	expectStatus("a changed policy", token, private, http.StatusOK)
	expectStatus("the public card after the change", "", public, http.StatusNotModified)
}

func TestSeparateCardGetsNoCredential(t *testing.T) {
	t.Parallel()
	remote := a2atest.NewServer(t, a2atest.LegacyJSONRPC)
	remote.SetInterceptor(func(_ http.ResponseWriter, r *http.Request, _ []byte) bool {
		expect.Equal(t, "the path of a call", r.URL.Path, "/clerk")
		expect.Equal(t, "X-Api-Key of a call", r.Header.Get("X-Api-Key"), secret)
		expect.Equal(t, "Authorization of a call", r.Header.Get("Authorization"), "")
		return false
	})
	cardServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		expect.Equal(t, "the card's path and query", r.URL.String(), "/card?id=7")
		expect.NotContains(t, fmt.Sprint(r.Header), secret)
		fmt.Fprintf(w, `{"protocolVersion":"0.2.5","url":%q}`, remote.URL+"/clerk/../admin")
	}))
	t.Cleanup(cardServer.Close)
	e := startWithCredential(t, remote.URL, remote.URL)
	e.ApplyOrg(newRemoteOrgFiles(t, fmt.Sprintf("url: %s/clerk, card: %q, credential: partner, header: X-Api-Key", remote.URL, cardServer.URL+"/card?id=7")))
	d := requestPayment(e)
	remote.WaitForTask().Complete(newDataPart(`{"paid":5}`))
	e.WaitForState(d, schemas.Completed)
}

func TestConnectorFollowsMovedInterfaceWithinOneAttempt(t *testing.T) {
	e, remote := startRemote(t, a2a.TransportProtocolJSONRPC)
	for _, path := range []string{"/first", "/second"} {
		remote.SetInterceptor(func(w http.ResponseWriter, r *http.Request, _ []byte) bool {
			if r.Method == http.MethodGet {
				fmt.Fprintf(w, `{"supportedInterfaces":[{"url":%q,"protocolBinding":"JSONRPC","protocolVersion":"1.0"}]}`, path)
			} else if r.URL.Path != path {
				http.NotFound(w, r)
			}
			return r.URL.Path != path
		})
		d := requestPayment(e)
		remote.WaitForTask().Complete(newDataPart(`{"paid":5}`))
		expect.Equal(t, "the attempts at "+path, e.WaitForState(d, schemas.Completed).Attempt, 1)
	}
}
