// Package console is the gateway's web interface for people: server-rendered HTML pages, and sign-in by one-time link or OpenID Connect. Every
// page works without JavaScript. Commands go through an in-process client, so they are authorised like any other caller's.
package console

import (
	"cmp"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
)

// DefaultSessionLifetime is the default of Config.SessionLifetime.
const DefaultSessionLifetime = schemas.Duration(7 * 24 * time.Hour)

// Config holds the sign-in settings.
type Config struct {
	// SessionLifetime is how long a browser session lasts. It defaults to DefaultSessionLifetime.
	SessionLifetime schemas.Duration
	// OIDC enables sign-in through an identity provider if its Issuer is set.
	OIDC OIDC
}

type console struct {
	Config
	gatewayServer *gateway.Server
	// publicURL is the origin at which browsers reach the console.
	publicURL string
	log       *slog.Logger
	templates templateCache
	provider  providerCache
	// localeEnvironment is given to the locale of each request.
	localeEnvironment environment
}

// New returns the handler for every path that the gateway's other interfaces do not serve.
func New(gatewayServer *gateway.Server, url string, log *slog.Logger, config Config) (http.Handler, error) {
	config.SessionLifetime = cmp.Or(config.SessionLifetime, DefaultSessionLifetime)
	c := &console{Config: config, gatewayServer: gatewayServer, publicURL: url, log: log}
	c.localeEnvironment = environment{clock: gatewayServer.Clock, fieldCache: fieldCache{compile: gatewayServer.CompileOrgVersion}}
	// This checks Sec-Fetch-Site and Origin. For browsers that send neither, a session's forms also carry formToken.
	sameOrigin := http.NewCrossOriginProtection()
	if err := sameOrigin.AddTrustedOrigin(url); err != nil {
		return nil, err
	}
	sameOrigin.SetDenyHandler(c.wrapPublic(func(*requestContext) error { return errCrossSiteForm }))
	return addSecurityHeaders(sameOrigin.Handler(c.newRouter())), nil
}

// newRouter registers the routes. No GET handler changes state.
func (c *console) newRouter() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /static/{file}", serveAsset)
	for pattern, handle := range map[string]handler{
		"/":                         func(*requestContext) error { return errPageNotFound },
		"GET /signin":               showSignIn,
		"POST /signin":              redeemLink,
		"GET /signin/oidc":          startOIDC,
		"GET /signin/oidc/callback": showOIDCCallback,
		"POST /signin/oidc":         finishOIDC,
		"POST /preferences":         setPreferences,
	} {
		mux.Handle(pattern, c.wrapPublic(handle))
	}
	for pattern, handle := range map[string]handler{
		"GET /{$}":                      showInbox,
		"GET /asks/{id}":                showAsk,
		"POST /asks/{id}":               answerAsk,
		"GET /delegations":              showDelegations,
		"GET /delegations/new":          showRequest,
		"POST /delegations/new":         sendRequest,
		"GET /delegations/{id}":         showDelegation,
		"POST /delegations/{id}/cancel": cancelDelegation,
		"GET /organisation":             showOrganisation,
		"GET /organisation/{id}":        showAgent,
		"POST /organisation/{id}":       explainRequest,
		"POST /organisation/{id}/pause": pauseAgent,
		"GET /reports":                  showReports,
		"GET /audit":                    showAudit,
		"POST /audit/sign":              signOff,
		"GET /audit/log.csv":            wrapStream(exportLog),
		"POST /audit/export":            wrapStream(exportTrail),
		"GET /account":                  showAccount,
		"POST /signout":                 signOut,
		"GET /live":                     wrapStream(streamChanges),
	} {
		mux.Handle(pattern, c.requireSession(handle))
	}
	return mux
}

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func addSecurityHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentSecurityPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

func (c *console) usesHTTPS() bool { return strings.HasPrefix(c.publicURL, "https:") }
