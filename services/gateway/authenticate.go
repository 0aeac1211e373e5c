package gateway

import (
	"cmp"
	"crypto/subtle"
	"slices"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/schemas"
)

// Principal is the result of authenticating a token.
type Principal struct {
	// Token has only For and ID for the operator's token and for a job token.
	schemas.Token
	// Seq is the stream position at which the token was checked.
	Seq uint64
}

// Authenticate returns the Principal of an API token. It rejects the console's sign-in links and session tokens.
func (g *Server) Authenticate(token string) (Principal, error) {
	return g.lookUpToken(token, "", func(principal Principal, _ string) Principal { return principal })
}

// lookUpToken calls found on the event loop if token is valid for use, and otherwise returns errInvalidToken.
func (g *Server) lookUpToken[T any](token string, use schemas.TokenUse, found func(principal Principal, hash string) T) (result T, err error) {
	caller, secret, wellFormed := schemas.SplitToken(token)
	hash, apiErr := schemas.HashSecret(secret), error(errInvalidToken)
	err = g.ReadState(func(v *engine.ReadTx) {
		if valid, ok := g.findToken(v, caller, hash); ok && wellFormed && valid.Use == use {
			result, apiErr = found(Principal{valid, v.State.Position().Seq}, hash), nil
		}
	})
	return result, cmp.Or(err, apiErr)
}

func (g *Server) findToken(v *engine.ReadTx, caller, hash string) (schemas.Token, bool) {
	matches := func(expectedHash string) bool {
		return subtle.ConstantTimeCompare([]byte(expectedHash), []byte(hash)) == 1
	}
	token := schemas.Token{ID: schemas.TokenID(hash), For: caller}
	viewer, err := access.IdentifyCaller(v, caller)
	switch {
	case err != nil:
		return token, false
	case viewer.Job != "":
		return token, matches(v.State.Get(viewer.Job).Job.Token)
	case viewer.IsOperator():
		return token, matches(g.OperatorHash)
	}
	token, ok := v.Global.Tokens.Get(hash)
	return token, ok && token.For == caller && isTokenValid(v, token)
}

func isTokenValid(v *engine.ReadTx, token schemas.Token) bool {
	return !v.IsDue(token.Expires) && (!token.Replay || v.Org.HasRole(token.For, org.RoleAuditor)) && (token.Use == "" || v.Org.Person(token.For) != nil)
}

// MayStayConnected reports whether a connection that caller opened with the token tokenID is still authorised.
// A job token's connection remains so for as long as its agent exists, since each of its calls is checked against the job.
func MayStayConnected(v *engine.ReadTx, caller, tokenID string) bool {
	id, job := schemas.SplitCaller(caller)
	viewer, err := access.IdentifyCaller(v, id)
	isValid := func(token schemas.Token) bool { return isTokenValid(v, token) }
	return err == nil && (job != "" || viewer.IsOperator() || slices.ContainsFunc(v.Global.Tokens.ListByID(tokenID), isValid))
}
