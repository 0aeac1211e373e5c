// Package httpapi serves the gateway's verbs and event streams under /v1/. It only translates between
// HTTP and gateway.Call: validation and replies come from the gateway.Server.
package httpapi

import (
	"net/http"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/protocol/httpwire"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
	"github.com/devir-dev/devir/services/gateway/httpauth"
)

type api struct {
	server *gateway.Server
	mux    *http.ServeMux
}

// New returns the handler for /v1/.
func New(server *gateway.Server) http.Handler {
	a := api{server, http.NewServeMux()}
	handle := func(pattern string, h http.HandlerFunc) {
		a.mux.Handle(pattern, httpauth.RequireBearerToken(server, h))
	}
	for _, spec := range schemas.ListVerbSpecs() {
		handle(spec.Method+" "+spec.Path, func(w http.ResponseWriter, r *http.Request) { a.serveVerb(w, r, spec) })
	}
	handle("POST "+httpwire.CommandsPath, a.serveCommand)
	handle("GET "+httpwire.InboxPath, a.serveInbox)
	handle("GET "+httpwire.EventsPath, a.serveEvents)
	a.mux.HandleFunc("GET "+httpwire.OpenAPIPath, func(w http.ResponseWriter, _ *http.Request) {
		httpwire.WriteJSON(w, http.StatusOK, []byte(schemas.OpenAPI))
	})
	handle(fallbackPattern, a.serveUnknown)
	return a.mux
}

const fallbackPattern = "/"

// serveUnknown replaces the mux's own 404 and 405 responses, which are not JSON.
func (a api) serveUnknown(w http.ResponseWriter, r *http.Request) {
	allowed := slices.DeleteFunc([]string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete}, func(method string) bool {
		_, pattern := a.mux.Handler(&http.Request{Method: method, URL: r.URL})
		return pattern == fallbackPattern
	})
	if len(allowed) == 0 {
		httpwire.WriteError(w, schemas.Errorf(schemas.CodeNotFound, "There is no such path. %s lists them.", httpwire.OpenAPIPath))
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	httpwire.WriteErrorWithStatus(w, http.StatusMethodNotAllowed, schemas.Errorf(schemas.CodeBadRequest, "This path takes %s.", strings.Join(allowed, " or ")))
}
