package gateway

import (
	"crypto/rand"
	"errors"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/schemas"
)

// SetConsoleURL sets the console's address, which the reply to schemas.VerbSelf includes.
func (g *Server) SetConsoleURL(url string) { g.sessions.consoleURL.Store(&url) }

// GetBrowserSession is GetSession for a token of schemas.UseSession, and rejects any other.
func (g *Server) GetBrowserSession(token string) (*Session, error) {
	return g.getSessionForUse(token, schemas.UseSession)
}

// deriveSessionToken returns the token of the session that link starts in the browser that holds browserSecret.
// Neither the link nor the browser's secret alone determines it.
func deriveSessionToken(link, browserSecret string) string {
	person, linkSecret, _ := schemas.SplitToken(link)
	return person + "." + schemas.HashSecret("session "+schemas.HashSecret(browserSecret)+linkSecret)
}

// GetLinkHolder returns the person whom link would sign in, in the browser that holds browserSecret. It does not redeem link.
func (g *Server) GetLinkHolder(link, browserSecret string) (string, error) {
	getHolder := func(principal Principal, _ string) string { return principal.For }
	person, err := g.lookUpToken(link, schemas.UseLink, getHolder)
	if errors.Is(err, errInvalidToken) {
		return g.lookUpToken(deriveSessionToken(link, browserSecret), schemas.UseSession, getHolder)
	}
	return person, err
}

// RedeemLink exchanges link for a session token. One event consumes the link and issues the token, so only one concurrent call succeeds.
// A retry with the same browserSecret, which must be unpredictable, returns the same token while that session lasts.
func (g *Server) RedeemLink(link, browserSecret string, lifetime schemas.Duration) (token string, err error) {
	person, err := g.GetLinkHolder(link, browserSecret)
	if err != nil {
		return "", err
	}
	_, linkSecret, _ := schemas.SplitToken(link)
	_, secret, _ := schemas.SplitToken(deriveSessionToken(link, browserSecret))
	return g.issueSessionToken(person, secret, schemas.HashSecret(linkSecret), lifetime)
}

// SignIn returns a session token for a person whom the caller has authenticated by other means.
func (g *Server) SignIn(person string, lifetime schemas.Duration) (token string, err error) {
	return g.issueSessionToken(person, schemas.NewSecret(), "", lifetime)
}

// issueSessionToken issues the token with this secret, unless it exists. link is the hash of the link to consume, or "".
func (g *Server) issueSessionToken(person, secret, link string, lifetime schemas.Duration) (string, error) {
	issue := schemas.IssueTokenRequest{For: person, Hash: schemas.HashSecret(secret), Use: schemas.UseSession, Lifetime: lifetime}
	err := g.runInternalCommand(person, schemas.VerbTokenIssue, func(cc *commandContext) error {
		if _, exists := cc.Global.Tokens.Get(issue.Hash); exists {
			return nil
		}
		if _, unredeemed := cc.Global.Tokens.Get(link); !cc.viewer.IsPerson() || link != "" && !unredeemed {
			return errInvalidToken
		}
		return cc.recordEvent(schemas.TokenIssued, "", &schemas.TokenIssuedData{IssueTokenRequest: issue, ConsumedLinkHash: link})
	})
	if err != nil {
		return "", err
	}
	return person + "." + secret, nil
}

// SignOut ends the person's session with this id or, if id is "", all their sessions and unused links.
func (g *Server) SignOut(person, id string) error {
	return g.runInternalCommand(person, schemas.VerbTokenRevoke, func(cc *commandContext) error {
		event := &schemas.TokenRevokedData{Holder: person}
		for _, token := range cc.Global.Tokens.ListByHolder(person) {
			if token.Use != "" && (id == "" || id == token.ID) {
				event.Tokens = append(event.Tokens, token.ID)
			}
		}
		if len(event.Tokens) == 0 {
			return nil
		}
		return cc.recordEvent(schemas.TokenRevoked, "", event)
	})
}

// ListBrowserSessions lists the caller's own sessions, oldest first.
func ListBrowserSessions(viewer access.Viewer) (sessions []schemas.Token) {
	for _, token := range viewer.Global.Tokens.ListByHolder(viewer.ID) {
		if token.Use == schemas.UseSession && !viewer.IsDue(token.Expires) {
			sessions = append(sessions, token)
		}
	}
	return sessions
}

// runInternalCommand runs a command that no caller can send, and waits for its commit.
func (g *Server) runInternalCommand(person string, verb schemas.Verb, execute func(*commandContext) error) error {
	replies := make(chan LazyJSON, 1)
	validated, err := newValidatedCommand(&Call{Caller: person, Verb: verb, Key: rand.Text(), Respond: func(body LazyJSON) { replies <- body }}, struct{}{})
	if err != nil {
		return err
	}
	g.SubmitOp(validated.newOp(execute, presentEmpty))
	_, err = schemas.ParseReply((<-replies)())
	return err
}
