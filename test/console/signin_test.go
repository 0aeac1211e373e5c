package console

import (
	"bufio"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/server/app"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway/console"
)

const usedLinkMessage = "This link has been used"

// refuseRedirect is an http.Client.CheckRedirect that follows no redirect.
func refuseRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

func extractLinkToken(link string) string {
	_, token, _ := strings.Cut(link, "link=")
	return token
}

func TestSignInLinkSurvivesPreviewsAndWorksOnce(t *testing.T) {
	e := startServer(t)
	address, preview := issueLink(e, "manager"), newBrowser(e)
	preview.sendRequest(http.MethodHead, address, nil).requireStatus(http.StatusOK)
	form := preview.getPage(address).requireText("Continue as Manager")
	preview.getPage("/").requirePath("/signin")

	person := newBrowser(e)
	person.getPage(address).submitForm("/signin").requirePath("/").requireText("Manager")
	form.submitForm("/signin").requireStatus(http.StatusForbidden).requireText(usedLinkMessage)
	e.Restart()
	preview.getPage(address).requireStatus(http.StatusForbidden).requireText(usedLinkMessage)
	person.getPage("/").requirePath("/")
}

// redeemConcurrently posts one link to each address concurrently, and returns the number of sessions created.
func redeemConcurrently(e *servertest.Env, link string, addresses ...string) int32 {
	var (
		requests     sync.WaitGroup
		sessionCount atomic.Int32
	)
	direct := &http.Client{CheckRedirect: refuseRedirect}
	for _, address := range addresses {
		requests.Go(func() {
			reply, err := direct.PostForm(address+"/signin", url.Values{"link": {link}})
			if err != nil {
				e.T.Error(err)
				return
			}
			defer reply.Body.Close()
			if reply.StatusCode == http.StatusSeeOther {
				sessionCount.Add(1)
			} else if reply.StatusCode != http.StatusForbidden {
				e.T.Errorf("POST /signin returned %s, expected 303 or 403", reply.Status)
			}
		})
	}
	requests.Wait()
	return sessionCount.Load()
}

func TestSignInReturnsToRequestedPage(t *testing.T) {
	e := startServer(t)
	path := "/asks/" + e.WaitForAsk("manager", requestPurchase(e, "1000")).ID
	b := newBrowser(e)
	b.getPage(path).requirePath("/signin").requireAbsent("Desk")
	b.getPage(issueLink(e, "manager")).submitForm("/signin").requirePath(path).requireText("Desk")

	pastingBrowser := newBrowser(e)
	pastingBrowser.getPage(path).submitForm("/signin", "link", " "+issueLink(e, "manager")).requirePath(path)
}

func TestRedirectStaysOnSite(t *testing.T) {
	b := newBrowser(startServer(t))
	b.http.CheckRedirect = refuseRedirect
	for _, target := range []string{"//127.0.0.1:1", "///127.0.0.1:1", `/\127.0.0.1:1`, "http://127.0.0.1:1", "/\t/127.0.0.1:1", `/a/../\127.0.0.1:1`, ""} {
		response := b.sendRequest(http.MethodPost, "/preferences", url.Values{"return": {target}})
		expect.Equal(t, "the redirect for "+target, response.headers.Get("Location"), "/")
	}
}

func TestIssueLinkRequiresAdminAndPerson(t *testing.T) {
	e := startServer(t)
	ctx := t.Context()
	_, err := e.ClientFor(schemas.Operator).IssueSignInLink(ctx, "clerk", linkLifetime)
	e.RequireErrorCode(err, schemas.CodeForbidden)
	_, err = e.ClientFor("manager").IssueSignInLink(ctx, "manager", linkLifetime)
	e.RequireErrorCode(err, schemas.CodeForbidden)
	_, err = e.ClientFor("director").IssueSignInLink(ctx, "manager", 0)
	e.RequireErrorCode(err, schemas.CodeBadRequest)
	_, err = e.ClientFor("director").IssueCustomToken(ctx, schemas.IssueTokenRequest{For: "manager", Use: schemas.UseSession, Lifetime: linkLifetime})
	e.RequireErrorCode(err, schemas.CodeBadRequest)
}

func TestTokenIsValidOnlyForItsUse(t *testing.T) {
	e := startServer(t)
	session, unused := signIn(e, "manager").getSessionToken(), extractLinkToken(issueLink(e, "manager"))
	for _, token := range []string{session, unused} {
		_, err := client.Connect(client.Config{URL: e.URL, Token: token})
		e.RequireErrorCode(err, schemas.CodeUnauthenticated)
		api := newBrowser(e)
		api.header.Set("Authorization", "Bearer "+token)
		api.getPage("/v1/me").requireStatus(http.StatusUnauthorized)
	}
	callers := []string{e.GetToken("manager"), e.GetToken("clerk"), e.GetToken(schemas.Operator)}
	for _, token := range append(callers, unused) {
		b := newBrowser(e)
		b.header.Set("Authorization", "Bearer "+token)
		b.getPage("/v1/me")
		b.header.Set("Cookie", "devir_session="+token)
		b.getPage("/").requirePath("/signin")
	}
	for _, token := range append(callers, session) {
		newBrowser(e).getPage("/signin").submitForm("/signin", "link", token).requireStatus(http.StatusForbidden)
	}
}

func TestLinksAndSessionsExpire(t *testing.T) {
	t.Parallel()
	e := startServerWithConfig(t, app.Config{Console: console.Config{SessionLifetime: schemas.Duration(time.Second)}})
	shortLink, err := e.ClientFor(schemas.Operator).IssueSignInLink(t.Context(), "manager", schemas.Duration(time.Millisecond))
	e.RequireNoError(err)
	first := newBrowser(e)
	first.http.CheckRedirect = refuseRedirect
	cookie, _, _ := strings.Cut(first.getPage(issueLink(e, "manager")).submitForm("/signin").requireStatus(http.StatusSeeOther).headers.Get("Set-Cookie"), ";")
	// This browser ignores the cookie's Max-Age.
	b := newBrowser(e)
	b.header.Set("Cookie", cookie)
	servertest.WaitUntil(t, "the session ends", func() bool { return b.getPage("/").url.Path == "/signin" })
	b.getPage("/signin").submitForm("/signin", "link", shortLink.URL).requireStatus(http.StatusForbidden).requireText(usedLinkMessage)
}

func TestSignOutAndRevocationEndSessions(t *testing.T) {
	e := startServer(t)
	idOf := func(b *browser) string {
		_, secret, _ := schemas.SplitToken(b.getSessionToken())
		return schemas.TokenID(schemas.HashSecret(secret))
	}
	phone, desktop, tablet, other := signIn(e, "manager"), signIn(e, "manager"), signIn(e, "manager"), signIn(e, "lead")
	other.getPage("/account").submitForm("/signout", "session", idOf(phone))
	phone.getPage("/").requirePath("/")
	desktop.getPage("/account").submitForm("/signout", "session", idOf(phone)).requirePath("/account")
	phone.getPage("/").requirePath("/signin")

	unused, apiToken := issueLink(e, "manager"), e.GetToken("manager")
	desktop.getPage("/account").submitForm("/signout", "session", "").requirePath("/signin")
	tablet.getPage("/").requirePath("/signin")
	tablet.getPage(unused).requireStatus(http.StatusForbidden)
	tablet.header.Set("Authorization", "Bearer "+apiToken)
	tablet.getPage("/v1/me").requireStatus(http.StatusOK)

	live, err := other.http.Get(e.HTTPURL + "/live")
	e.RequireNoError(err)
	defer live.Body.Close()
	events := bufio.NewReader(live.Body)
	line, err := events.ReadString('\n')
	e.RequireNoError(err)
	expect.Equal(t, "the first line of the stream", line, "data: changed\n")
	_, err = e.ClientFor("director").RevokeToken(t.Context(), idOf(other))
	e.RequireNoError(err)
	_, err = io.Copy(io.Discard, events)
	e.RequireNoError(err)
	other.getPage("/").requirePath("/signin")
}

func TestSessionEndsWhenPersonIsRemoved(t *testing.T) {
	e := startServer(t)
	b := signIn(e, "stranger")
	files := servertest.EditOrgFile(t, e.Org, "org.yaml",
		"  stranger: {name: Stranger, email: shared@example.com}\n", "", "agents:\n", "agents:\n  stranger: {responsible_id: lead}\n")
	files["agents/stranger/policy.md"] = files["agents/clerk/policy.md"]
	e.ApplyOrg(files)
	b.getPage("/").requirePath("/signin")
}

func TestSessionCookieIsSecureUnderTLS(t *testing.T) {
	t.Parallel()
	const public = "https://127.0.0.1:1"
	e := startServerWithConfig(t, app.Config{PublicURL: public})
	address, b := issueLink(e, "manager"), newBrowser(e)
	expect.Contains(t, address, public+"/signin?")
	b.http.CheckRedirect = refuseRedirect
	// Behind a reverse proxy, Origin is the public URL.
	b.header.Set("Origin", public)
	reply := b.sendRequest(http.MethodPost, "/signin", url.Values{"link": {address}}).requireStatus(http.StatusSeeOther)
	cookie, err := http.ParseSetCookie(reply.headers.Get("Set-Cookie"))
	e.RequireNoError(err)
	expect.Equal(t, "the cookie's name", cookie.Name, "__Host-devir_session")
	expect.Equal(t, "Secure", cookie.Secure, true)
	expect.Equal(t, "HttpOnly", cookie.HttpOnly, true)
	expect.Equal(t, "SameSite", cookie.SameSite, http.SameSiteLaxMode)
	for _, s := range e.ReadEvents() {
		data, err := schemas.Marshal(s.Event.Data)
		e.RequireNoError(err)
		for _, token := range []string{cookie.Value, extractLinkToken(address)} {
			_, secret, _ := schemas.SplitToken(token)
			expect.NotContains(t, string(data), secret)
		}
	}
}
