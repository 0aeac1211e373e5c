package console

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
)

// returnCookieLifetime is how long the requested page, and a draft, are kept while the person obtains a sign-in link.
const returnCookieLifetime = time.Hour

// browserSecretLifetime is how long after it was rendered a sign-in form stays idempotent.
const browserSecretLifetime = 24 * time.Hour

type signInPage struct {
	// Link and HolderName are set if the page was opened with a valid link.
	Link, HolderName string
	// Code and State are set in the identity provider's callback.
	Code, State string
	// ReturnPath is the page to open after signing in. The form repeats it, since the first of two submissions consumes returnCookie.
	ReturnPath  string
	HasProvider bool
	Problem     string
}

func (rc *requestContext) renderSignInPage(p signInPage) error {
	p.HasProvider, p.ReturnPath = rc.OIDC.Issuer != "", rc.getCookie(returnCookie)
	rc.setCookie(browserCookie, cmp.Or(rc.getCookie(browserCookie), schemas.NewSecret()), browserSecretLifetime)
	return rc.renderPage(pageMeta{Name: "signin", Title: rc.translate("Sign in")}, p)
}

func (rc *requestContext) refuseSignIn(problem string) error {
	rc.status = http.StatusForbidden
	return rc.renderSignInPage(signInPage{Problem: problem})
}

// redirectToSignIn stores the requested page in returnCookie, since the sign-in link arrives separately and cannot carry it.
func (rc *requestContext) redirectToSignIn() error {
	switch {
	case rc.r.Pattern == "POST /signout":
		return rc.redirectTo("/signin", "signed_out")
	case rc.r.Method == http.MethodPost:
		page := rc.findFormPage()
		rc.setCookie(returnCookie, page, returnCookieLifetime)
		rc.saveDraft(page)
		return rc.redirectTo("/signin", "session_ended")
	case rc.r.URL.Path != "/live" && rc.r.URL.Path != "/":
		rc.setCookie(returnCookie, rc.r.URL.RequestURI(), returnCookieLifetime)
	}
	return rc.redirectTo("/signin", "")
}

// showSignIn validates a link without redeeming it, so that a link preview or a mail scanner cannot consume it.
func showSignIn(rc *requestContext) error {
	link := rc.getQueryParam("link")
	if link == "" {
		return rc.renderSignInPage(signInPage{})
	}
	holder, err := rc.gatewayServer.GetLinkHolder(link, rc.getCookie(browserCookie))
	if err != nil {
		return rc.handleLinkError(err)
	}
	queries, err := rc.gatewayServer.NewConsoleQueries(gateway.NewTrustedSession(holder))
	if err != nil {
		return err
	}
	return rc.renderSignInPage(signInPage{Link: link, HolderName: locale{org: queries.Org}.formatName(holder)})
}

func redeemLink(rc *requestContext) error {
	link := strings.TrimSpace(rc.getFormValue("link"))
	if pasted, err := url.Parse(link); err == nil {
		link = cmp.Or(pasted.Query().Get("link"), link)
	}
	token, err := rc.gatewayServer.RedeemLink(link, cmp.Or(rc.getCookie(browserCookie), schemas.NewSecret()), rc.SessionLifetime)
	if err != nil {
		return rc.handleLinkError(err)
	}
	return rc.startSession(token)
}

func (rc *requestContext) handleLinkError(err error) error {
	if client.CodeOf(err) != schemas.CodeUnauthenticated {
		return err
	}
	return rc.refuseSignIn(rc.translate("This link has been used, has expired or is incomplete. Ask an admin for a new one."))
}

// startSession sets the session cookie, and revokes the session that it replaces.
func (rc *requestContext) startSession(token string) error {
	if previous, err := rc.gatewayServer.GetBrowserSession(rc.getCookie(sessionCookie)); err == nil && !equalConstantTime(rc.getCookie(sessionCookie), token) {
		if err := rc.gatewayServer.SignOut(previous.For, previous.ID); err != nil {
			rc.log.Warn("revoking a replaced session failed, so it stays valid until it expires", "person", previous.For, "error", err)
		}
	}
	rc.setCookie(sessionCookie, token, time.Duration(rc.SessionLifetime))
	return rc.redirectTo(sanitizeLocalPath(cmp.Or(rc.consumeCookie(returnCookie), rc.getFormValue("return"))), "")
}
