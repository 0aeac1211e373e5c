// Package httpauth is the middleware that the gateway's HTTP interfaces share: it authenticates a
// bearer token, and charges request and response bodies to the caller.
package httpauth

import (
	"context"
	"net/http"
	"strings"

	"github.com/devir-dev/devir/internal/protocol/httpwire"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
)

type sessionKey struct{}

// GetSession returns the session that RequireBearerToken stored in a request's context.
func GetSession(ctx context.Context) *gateway.Session {
	return ctx.Value(sessionKey{}).(*gateway.Session)
}

// RequireBearerToken passes to next only requests with a valid bearer token. When that token is revoked
// or expires, the request's context is cancelled, with a *schemas.Error as its cause.
func RequireBearerToken(server *gateway.Server, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		session, err := authenticateRequest(server, r)
		if err != nil {
			httpwire.WriteError(w, err)
			return
		}
		w, release, err := MeterTransfer(server, session.For, w, r)
		if err != nil {
			httpwire.WriteError(w, err)
			return
		}
		defer release()
		ctx, cancel := context.WithCancelCause(context.WithValue(r.Context(), sessionKey{}, session))
		defer cancel(nil)
		defer context.AfterFunc(session.Context, func() { cancel(context.Cause(session.Context)) })()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

func authenticateRequest(server *gateway.Server, r *http.Request) (*gateway.Session, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return nil, schemas.Errorf(schemas.CodeUnauthenticated,
			"There is no token. Send the header `Authorization: Bearer <token>`, with one from `devir token issue ID`.")
	}
	session, err := server.GetSession(strings.TrimSpace(token))
	if err == nil && session.Replay {
		return nil, schemas.Errorf(schemas.CodeForbidden, "A replay token is only for a JetStream client. Issue one without --replay.")
	}
	return session, err
}
