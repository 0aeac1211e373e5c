package console

import (
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/truncate"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
)

const preferenceLifetime = 365 * 24 * time.Hour

type accountPage struct {
	Person   *org.Person
	Sessions []schemas.Token
	// CurrentSessionID is the id of the session that made the request.
	CurrentSessionID string
}

func showAccount(rc *requestContext) error {
	return rc.renderPage(pageMeta{Name: "account", Title: rc.translate("Account")},
		accountPage{Person: rc.org.Person(rc.queries.ID), Sessions: gateway.ListBrowserSessions(rc.queries.Viewer), CurrentSessionID: rc.session.ID})
}

// signOut ends the session in the form field "session", or all of the person's sessions if it is empty.
func signOut(rc *requestContext) error {
	id := rc.getFormValue("session")
	if id != "" && !slices.ContainsFunc(gateway.ListBrowserSessions(rc.queries.Viewer), func(t schemas.Token) bool { return t.ID == id }) {
		return rc.redirectTo("/account", "no_such_session")
	}
	if err := rc.gatewayServer.SignOut(rc.queries.ID, id); err != nil {
		return err
	}
	if id != "" && id != rc.session.ID {
		return rc.redirectTo("/account", "ended")
	}
	rc.consumeCookie(sessionCookie)
	rc.consumeCookie(draftCookie)
	return rc.redirectTo("/signin", "signed_out")
}

func setPreferences(rc *requestContext) error {
	for field, name := range map[string]cookieName{"language": languageCookie, "theme": themeCookie} {
		if rc.r.PostForm.Has(field) {
			rc.setCookie(name, truncate.RunesWithEllipsis(rc.getFormValue(field), 8), preferenceLifetime)
		}
	}
	return rc.redirectTo(sanitizeLocalPath(rc.getFormValue("return")), "")
}
