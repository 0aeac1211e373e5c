package gateway

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

var errInvalidToken = schemas.Errorf(schemas.CodeUnauthenticated, "The token is unknown, has expired or has been revoked.")

// Session is a validated token, for transports that present the token with every call.
type Session struct {
	Principal
	// Context is cancelled, with errInvalidToken as its cause, when the token expires or is revoked.
	Context context.Context

	cancel context.CancelCauseFunc
	// isValid checks the token against the state. It is nil for a trusted session.
	isValid func(*engine.ReadTx) bool
}

// NewTrustedSession returns the Session of a caller that was identified without a token.
func NewTrustedSession(caller string) *Session {
	return &Session{For: caller, Context: context.Background()}
}

// NewCall returns a call that fails on the event loop if the token is no longer valid by then.
func (s *Session) NewCall(verb schemas.Verb) *Call {
	return &Call{Caller: s.For, Verb: verb, session: s}
}

// checkToken must run in every op, because Context lags behind a revocation at another gateway. s may be nil.
func (s *Session) checkToken(v *engine.ReadTx) error {
	if s != nil && s.isValid != nil && !s.isValid(v) {
		return errInvalidToken
	}
	return nil
}

// sessionCache has at most one Session for each valid token. Only the event loop writes to it.
type sessionCache struct {
	mu sync.RWMutex
	// byCaller is keyed by caller, and then by the hash of the token's secret.
	byCaller map[string]map[string]*Session
	// consoleURL is the argument of SetConsoleURL.
	consoleURL atomic.Pointer[string]
}

// GetSession is Authenticate with a cache: only a token's first use costs an op on the event loop.
func (g *Server) GetSession(token string) (*Session, error) { return g.getSessionForUse(token, "") }

func (g *Server) getSessionForUse(token string, use schemas.TokenUse) (*Session, error) {
	caller, secret, _ := schemas.SplitToken(token)
	if known := g.sessions.findSession(caller, schemas.HashSecret(secret)); known != nil && known.Use == use && known.Context.Err() == nil {
		return known, nil
	}
	return g.lookUpToken(token, use, g.openSession)
}

func (s *sessionCache) findSession(caller, hash string) *Session {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byCaller[caller][hash]
}

func (g *Server) openSession(principal Principal, hash string) *Session {
	s := &g.sessions
	if existing := s.findSession(principal.For, hash); existing != nil {
		return existing
	}
	session := &Session{Principal: principal, isValid: func(v *engine.ReadTx) bool {
		_, valid := g.findToken(v, principal.For, hash)
		return valid
	}}
	session.Context, session.cancel = context.WithCancelCause(context.Background())
	if !principal.Expires.IsZero() {
		expiry := time.AfterFunc(g.Clock.Until(principal.Expires), func() {
			session.cancel(errInvalidToken)
			g.ReadStateAsync(func(*engine.ReadTx) { s.removeSession(principal.For, hash) })
		})
		context.AfterFunc(session.Context, func() { expiry.Stop() })
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byCaller == nil {
		s.byCaller = map[string]map[string]*Session{}
	}
	if s.byCaller[principal.For] == nil {
		s.byCaller[principal.For] = map[string]*Session{}
	}
	s.byCaller[principal.For][hash] = session
	return session
}

// endSessions cancels the sessions whose token c has invalidated.
func (g *Server) endSessions(v *engine.ReadTx, c *state.Change) {
	switch {
	case c.Event.Kind == schemas.TokenRevoked:
		g.revalidateSessions(v, c.Event.Data.(*schemas.TokenRevokedData).Holder)
	case c.Event.Kind == schemas.OrgApplied:
		for caller := range g.sessions.byCaller {
			g.revalidateSessions(v, caller)
		}
	case c.Event.Kind == schemas.TokenIssued && c.Event.Data.(*schemas.TokenIssuedData).ConsumedLinkHash != "":
		g.revalidateSessions(v, c.Event.Data.(*schemas.TokenIssuedData).For)
	case c.Before != nil && c.Before.Job.Token != "":
		g.revalidateSessions(v, schemas.JobCaller(c.Before.Request.To, c.Before.ID))
	}
}

func (g *Server) revalidateSessions(v *engine.ReadTx, caller string) {
	s := &g.sessions
	for hash, session := range s.byCaller[caller] {
		if session.isValid(v) {
			continue
		}
		session.cancel(errInvalidToken)
		s.removeSession(caller, hash)
	}
}

func (s *sessionCache) removeSession(caller, hash string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byCaller[caller], hash)
	if len(s.byCaller[caller]) == 0 {
		delete(s.byCaller, caller)
	}
}

// syncTransport tells the Transport about a change that affects connections.
func (g *Server) syncTransport(v *engine.ReadTx, change *state.Change) {
	switch data := change.Event.Data.(type) {
	case *schemas.TokenIssuedData:
		if data.Replay {
			g.Transport.EnsureMirror()
		}
	case *schemas.TokenRevokedData:
		canConnect := func(token schemas.Token) bool { return token.Use == "" }
		if slices.ContainsFunc(data.Tokens, func(id string) bool { return slices.ContainsFunc(change.OldGlobal.Tokens.ListByID(id), canConnect) }) {
			g.Transport.DisconnectRevoked()
		}
	case *schemas.OrgAppliedData:
		for hash, token := range change.OldGlobal.Tokens.ToMap() {
			if _, kept := change.Global.Tokens.Get(hash); token.Use == "" && (!kept || !isTokenValid(v, token)) {
				g.Transport.DisconnectRevoked()
				return
			}
		}
	}
}
