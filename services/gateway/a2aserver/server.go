// Package a2aserver serves an A2A 1.0 and 0.3 endpoint and card for each agent. A task is a
// delegation filtered for its caller, so the package keeps no state.
package a2aserver

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	a2alog "github.com/a2aproject/a2a-go/v2/log"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/protocol/a2acard"
	"github.com/devir-dev/devir/internal/protocol/a2aparts"
	"github.com/devir-dev/devir/internal/protocol/httpwire"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
	"github.com/devir-dev/devir/services/gateway/httpauth"
	"github.com/devir-dev/devir/services/gateway/inprocess"
)

// Prefix is the path prefix of the agents' endpoints.
const Prefix = "/agents/"

const keepAliveInterval = 15 * time.Second

// discardLogger is the SDK's logger. The SDK logs only client disconnects.
var discardLogger = slog.New(slog.DiscardHandler)

// New returns the handler for Prefix.
func New(gatewayServer *gateway.Server) http.Handler {
	methods := &a2asrv.InterceptedHandler{Handler: handler{}, Logger: discardLogger}
	legacyMethods := &a2asrv.InterceptedHandler{Handler: legacyHandler{}, Logger: discardLogger}
	option := a2asrv.WithTransportKeepAlive(keepAliveInterval)
	jsonRPC := wrapAuthenticated(gatewayServer, routeByVersion(a2asrv.NewJSONRPCHandler(methods, option), a2av0.NewJSONRPCHandler(legacyMethods, option)))
	httpJSON := wrapAuthenticated(gatewayServer, a2asrv.NewRESTHandler(methods, option))
	card := newCardHandler(wrapAuthenticated(gatewayServer, http.HandlerFunc(serveAuthenticatedCard)))

	mux := http.NewServeMux()
	for _, base := range []string{Prefix + "{agent}", Prefix + "{agent}/{$}"} {
		mux.Handle("GET "+base, card)
		mux.Handle("POST "+base, jsonRPC)
	}
	mux.Handle("GET "+Prefix+"{agent}"+a2acard.WellKnownPath, card)
	mux.Handle("GET "+Prefix+"{agent}"+a2acard.LegacyWellKnownPath, card)
	mux.Handle(Prefix+"{agent}/{method...}", httpJSON)
	return mux
}

// requestContext passes the caller's client and the HTTP request's values to the handler methods.
type requestContext struct {
	*client.Client
	// agent is the id as the URL spells it, and baseURL is that agent's endpoint.
	agent, baseURL string
	traceparent    string
	// body is the request's body, with a placeholder for each of dataParts.
	body      []byte
	dataParts a2aparts.RawDataParts
}

type requestContextKey struct{}

func getRequestContext(ctx context.Context) *requestContext {
	return ctx.Value(requestContextKey{}).(*requestContext)
}

// wrapAuthenticated authenticates a request, attaches its requestContext, and strips the agent's prefix from its path.
func wrapAuthenticated(gatewayServer *gateway.Server, next http.Handler) http.Handler {
	return httpauth.RequireBearerToken(gatewayServer, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, schemas.MaxCommandBytes)
		body, err := httpwire.ReadRequestBody(r)
		if err != nil {
			httpwire.WriteError(w, err)
			return
		}
		rc := &requestContext{
			Client: inprocess.NewClient(gatewayServer, httpauth.GetSession(r.Context())), agent: r.PathValue("agent"), baseURL: getBaseURL(r),
			traceparent: r.Header.Get("Traceparent"),
		}
		rc.body, rc.dataParts = a2aparts.ExtractDataParts(body)
		r = r.WithContext(a2alog.AttachLogger(context.WithValue(r.Context(), requestContextKey{}, rc), discardLogger))
		r.Body, r.URL = io.NopCloser(bytes.NewReader(rc.body)), &url.URL{Path: "/" + r.PathValue("method"), RawQuery: r.URL.RawQuery}
		// Unless JSON is acceptable, the SDK reports a refused subscription as an event in a successful stream.
		r.Header = r.Header.Clone()
		r.Header.Add("Accept", modeJSON)
		next.ServeHTTP(w, r)
	}))
}

// getBaseURL returns the agent's endpoint, with the scheme and host that the caller used.
func getBaseURL(r *http.Request) string {
	u := url.URL{Scheme: "http", Host: r.Host, Path: Prefix + r.PathValue("agent")}
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		u.Scheme = "https"
	}
	return u.String()
}
