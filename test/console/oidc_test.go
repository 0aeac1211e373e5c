package console

import (
	"net/http"
	"testing"
	"time"

	"github.com/oauth2-proxy/mockoidc"

	"github.com/devir-dev/devir/internal/server/app"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/services/gateway/console"
)

func startProvider(t *testing.T) *mockoidc.MockOIDC {
	t.Helper()
	provider, err := mockoidc.Run()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = provider.Shutdown() })
	return provider
}

func startWithProvider(t *testing.T) (*servertest.Env, *mockoidc.MockOIDC) {
	t.Helper()
	t.Parallel()
	provider := startProvider(t)
	oidc := console.OIDC{Issuer: provider.Issuer(), ClientID: provider.ClientID, Secret: provider.ClientSecret}
	return startServerWithConfig(t, app.Config{Console: console.Config{OIDC: oidc}}), provider
}

// authorizeAs runs the authorization code flow up to the callback page, and does not submit its form.
func authorizeAs(b *browser, provider *mockoidc.MockOIDC, email string, verified bool) *page {
	b.T.Helper()
	provider.QueueUser(&mockoidc.MockUser{Subject: "1", Email: email, EmailVerified: verified})
	return b.getPage("/signin/oidc").requirePath("/signin/oidc/callback")
}

func TestOIDCAcceptsVerifiedAddress(t *testing.T) {
	e, provider := startWithProvider(t)
	path, b := "/asks/"+e.WaitForAsk("manager", requestPurchase(e, "1000")).ID, newBrowser(e)
	b.getPage(path).requirePath("/signin").requireText("Sign in with your organisation’s account")
	callback := authorizeAs(b, provider, "Manager@Example.com", true)
	expect.Equal(t, "the session after the callback's GET", b.getSessionToken(), "")
	callback.submitForm("/signin/oidc").requirePath(path).requireText("Manager", "Desk")
	callback.submitForm("/signin/oidc").requireStatus(http.StatusForbidden)
}

func TestOIDCRefusesUnverifiedOrUnknownAddress(t *testing.T) {
	e, provider := startWithProvider(t)
	b := newBrowser(e)
	authorizeAs(b, provider, "manager@example.com", false).submitForm("/signin/oidc").requireStatus(http.StatusForbidden).requireText("has not verified")
	authorizeAs(b, provider, "", true).submitForm("/signin/oidc").requireStatus(http.StatusForbidden).requireText("has not verified")
	for _, email := range []string{"nobody@example.com", "shared@example.com", "des\u212a@example.com"} {
		authorizeAs(b, provider, email, true).submitForm("/signin/oidc").requireStatus(http.StatusForbidden).requireText("exactly one person")
	}
	b.getPage("/").requirePath("/signin")
}

func TestOIDCBindsAttemptToBrowser(t *testing.T) {
	e, provider := startWithProvider(t)
	first, second := newBrowser(e), newBrowser(e)
	callback := authorizeAs(first, provider, "manager@example.com", true)
	second.getPage(callback.url.String()).submitForm("/signin/oidc").requireStatus(http.StatusForbidden).requireText("another browser")
	authorizeAs(second, provider, "desk@example.com", true).
		submitForm("/signin/oidc", "code", callback.url.Query().Get("code")).requireStatus(http.StatusForbidden).requireText("did not sign you in")
	second.getPage("/").requirePath("/signin")
}

func TestOIDCRefusesExpiredIDToken(t *testing.T) {
	e, provider := startWithProvider(t)
	provider.FastForward(-time.Hour)
	authorizeAs(newBrowser(e), provider, "manager@example.com", true).submitForm("/signin/oidc").requireStatus(http.StatusForbidden).requireText("did not sign you in")
}

func TestSignInLinkWorksDuringProviderOutage(t *testing.T) {
	e, provider := startWithProvider(t)
	provider.QueueError(&mockoidc.ServerError{Code: http.StatusServiceUnavailable, Error: mockoidc.InternalServerError})
	b := newBrowser(e)
	b.getPage("/signin/oidc").requireStatus(http.StatusServiceUnavailable).requireText("cannot be reached")
	signIn(e, "manager")
	authorizeAs(b, provider, "manager@example.com", true).submitForm("/signin/oidc").requirePath("/")
}
