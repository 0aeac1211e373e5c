package gateway

import (
	"slices"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/schemas"
)

var errNotAdmin = newForbiddenError("Only an admin or the operator can do this. Use an admin's token, or --data with the server's data directory.")

func issueToken(cc *commandContext, request *schemas.IssueTokenRequest) error {
	holder, known := cc.Org.ResolveID(request.For)
	_, hashInUse := cc.Global.Tokens.Get(request.Hash)
	switch {
	case !cc.viewer.IsAdmin():
		return errNotAdmin
	case !known:
		return schemas.Errorf(schemas.CodeNotFound, "%q is neither a person nor an agent in org.yaml, which has: %s.",
			request.For, truncateEcho(joinWithCommas(slices.Concat(cc.Org.AgentIDs(), cc.Org.PersonIDs()))))
	case request.Replay && !cc.Org.HasRole(holder, org.RoleAuditor):
		return newForbiddenError("A replay token reads everything, so it is only for a person with the role auditor, which %s lacks.", holder)
	case request.Use != "" && cc.Org.Person(holder) == nil:
		return newForbiddenError("%s is an agent, and only people can sign in.", holder)
	case hashInUse:
		return newBadRequestError("That secret is already in use. Make a new one.")
	}
	event := &schemas.TokenIssuedData{IssueTokenRequest: *request}
	event.For = holder
	return cc.recordEvent(schemas.TokenIssued, "", event)
}

func presentToken(viewer access.Viewer, _ *state.State, r *state.Receipt) LazyJSON {
	token, ok := viewer.Global.Tokens.Get(r.Subject)
	if !ok {
		return NewErrorReply(newWrongStateError("That token has since been revoked. Issue a new one."))
	}
	return NewLazyJSON(token)
}

func revokeTokens(cc *commandContext, request *schemas.RevokeTokenRequest) error {
	if !cc.viewer.IsAdmin() {
		return errNotAdmin
	}
	holder, _ := cc.Org.ResolveID(request.ID)
	event := &schemas.TokenRevokedData{}
	revoked := cc.Global.Tokens.ListByID(request.ID)
	if holder != "" {
		revoked = cc.Global.Tokens.ListByHolder(holder)
	}
	for _, token := range revoked {
		event.Holder, event.Tokens = token.For, append(event.Tokens, token.ID)
	}
	if len(event.Tokens) == 0 {
		return schemas.Errorf(schemas.CodeNotFound, "No token has the id or the holder %q. `devir token list` shows them.", request.ID)
	}
	return cc.recordEvent(schemas.TokenRevoked, "", event)
}

func presentRemainingTokens(viewer access.Viewer, _ *state.State, r *state.Receipt) LazyJSON {
	holder := r.Subject
	return func() []byte { return NewLazyJSON(viewer.Global.Tokens.ListByHolder(holder))() }
}

func (*Server) handleTokenList(viewer access.Viewer, _ *state.State, _ *Call, _ *schemas.Page) LazyJSON {
	if !viewer.IsAdmin() {
		return NewErrorReply(errNotAdmin)
	}
	return func() []byte {
		return NewLazyJSON(slices.DeleteFunc(viewer.Global.Tokens.ListAll(), func(token schemas.Token) bool { return viewer.IsDue(token.Expires) }))()
	}
}
