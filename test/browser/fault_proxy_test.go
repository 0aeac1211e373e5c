//go:build browser

package browser

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/devir-dev/devir/internal/testing/servertest"
)

// faultProxy is a reverse proxy to the console that can drop a POST, or delay or drop its response.
type faultProxy struct {
	url, consoleURL string
	// offline drops each POST before the console gets it, and loseResponses after.
	offline, loseResponses atomic.Bool
	// delayNext withholds the response to the next POST until the browser aborts that request.
	delayNext atomic.Bool
	// delayedCount counts the responses that have been withheld.
	delayedCount atomic.Int32
}

func newFaultProxy(t *testing.T, e *servertest.Env) *faultProxy {
	target, err := url.Parse(e.HTTPURL)
	e.RequireNoError(err)
	n := &faultProxy{consoleURL: e.HTTPURL}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method != http.MethodPost:
		case n.offline.Load():
			panic(http.ErrAbortHandler)
		case n.loseResponses.Load():
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		case n.delayNext.Swap(false):
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			n.delayedCount.Add(1)
			<-r.Context().Done()
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	n.url = server.URL
	return n
}

// rewriteURL makes one of the console's addresses go through the proxy.
func (n *faultProxy) rewriteURL(address string) string {
	return strings.Replace(address, n.consoleURL, n.url, 1)
}
