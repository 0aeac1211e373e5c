// Package console tests the web console and its sign-in over HTTP, as a browser without JavaScript uses it.
package console

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/server/app"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

const linkLifetime = schemas.Duration(time.Hour)

func readShopOrg(t testing.TB) policy.Files {
	t.Helper()
	files, err := policy.ReadDir("testdata/org")
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func startServer(t *testing.T) *servertest.Env {
	t.Helper()
	t.Parallel()
	return servertest.New(t, readShopOrg(t))
}

// startServerWithConfig is startServer with a configuration, whose directory, organisation and addresses it sets.
func startServerWithConfig(t *testing.T, config app.Config) *servertest.Env {
	t.Helper()
	config.DataDir, config.Org, config.NATSListen, config.HTTPListen = t.TempDir(), readShopOrg(t), "127.0.0.1:0", "127.0.0.1:0"
	n, err := app.StartAll(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = n.Close() })
	e := servertest.Attach(t, config.DataDir)
	e.HTTPURL = n.HTTPURL()
	return e
}

func requestPurchase(e *servertest.Env, price string, options ...func(*schemas.Request)) *schemas.Delegation {
	e.T.Helper()
	return e.Delegate("clerk", "buyer", "buy", `{"thing":"Desk","price":`+price+`}`, options...)
}

func issueLink(e *servertest.Env, person string) string {
	e.T.Helper()
	link, err := e.ClientFor(schemas.Operator).IssueSignInLink(e.T.Context(), person, linkLifetime)
	e.RequireNoError(err)
	return link.URL
}

// browser is an HTTP client that keeps cookies and follows redirects.
type browser struct {
	*servertest.Env
	http *http.Client
	// header is sent with every request.
	header http.Header
}

func newBrowser(e *servertest.Env) *browser {
	jar, err := cookiejar.New(nil)
	e.RequireNoError(err)
	return &browser{Env: e, http: &http.Client{Jar: jar}, header: http.Header{}}
}

func signIn(e *servertest.Env, person string) *browser {
	e.T.Helper()
	b := newBrowser(e)
	b.getPage(issueLink(e, person)).submitForm("/signin").requirePath("/")
	return b
}

func (b *browser) sendRequest(method, address string, form url.Values) *page {
	b.T.Helper()
	if strings.HasPrefix(address, "/") {
		address = b.HTTPURL + address
	}
	r, err := http.NewRequestWithContext(b.T.Context(), method, address, strings.NewReader(form.Encode()))
	b.RequireNoError(err)
	r.Header = b.header.Clone()
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	reply, err := b.http.Do(r)
	b.RequireNoError(err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	b.RequireNoError(err)
	return &page{browser: b, status: reply.StatusCode, headers: reply.Header, url: reply.Request.URL, html: string(body)}
}

func (b *browser) getPage(address string) *page {
	b.T.Helper()
	return b.sendRequest(http.MethodGet, address, nil)
}

// getSessionToken returns the value of the session cookie, or "".
func (b *browser) getSessionToken() string {
	b.T.Helper()
	site, err := url.Parse(b.HTTPURL)
	b.RequireNoError(err)
	for _, cookie := range b.http.Jar.Cookies(site) {
		if cookie.Name == "devir_session" {
			return cookie.Value
		}
	}
	return ""
}

type page struct {
	*browser
	status  int
	headers http.Header
	url     *url.URL
	html    string
}

var (
	tagPattern            = regexp.MustCompile(`<[^>]*>`)
	inputPattern          = regexp.MustCompile(`<input [^>]*name="([^"]*)"(?:[^>]* value="([^"]*)")?`)
	textareaPattern       = regexp.MustCompile(`(?s)<textarea [^>]*name="([^"]*)"[^>]*>\n?(.*?)</textarea>`)
	selectPattern         = regexp.MustCompile(`(?s)<select [^>]*name="([^"]*)".*?</select>`)
	selectedOptionPattern = regexp.MustCompile(`value="([^"]*)" selected`)
)

func (p *page) extractText() string {
	return strings.Join(strings.Fields(html.UnescapeString(tagPattern.ReplaceAllString(p.html, " "))), " ")
}

// findForm returns the action and the initial values of the first form whose action starts with path.
func (p *page) findForm(path string) (action string, values url.Values) {
	p.T.Helper()
	form := regexp.MustCompile(`(?s)<form method="post" action="(` + regexp.QuoteMeta(path) + `[^"]*)".*?</form>`).FindStringSubmatch(p.html)
	if form == nil {
		p.T.Fatalf("%s has no form for %s: %s", p.url, path, p.extractText())
	}
	values = url.Values{}
	for _, control := range append(inputPattern.FindAllStringSubmatch(form[0], -1), textareaPattern.FindAllStringSubmatch(form[0], -1)...) {
		values.Set(control[1], strings.ReplaceAll(html.UnescapeString(control[2]), "\n", "\r\n"))
	}
	for _, control := range selectPattern.FindAllStringSubmatch(form[0], -1) {
		if option := selectedOptionPattern.FindStringSubmatch(control[0]); option != nil {
			values.Set(control[1], html.UnescapeString(option[1]))
		}
	}
	return html.UnescapeString(form[1]), values
}

// submitForm posts a form with its initial values, overridden by changes, which alternates names and values.
func (p *page) submitForm(path string, changes ...string) *page {
	p.T.Helper()
	action, values := p.findForm(path)
	for i := 0; i < len(changes); i += 2 {
		values.Set(changes[i], changes[i+1])
	}
	return p.sendRequest(http.MethodPost, action, values)
}

func (p *page) requirePath(path string) *page {
	p.T.Helper()
	if p.url.Path != path || p.status != http.StatusOK {
		p.T.Fatalf("got %d at %s, expected 200 at %s: %s", p.status, p.url, path, p.extractText())
	}
	return p
}

func (p *page) requireStatus(status int) *page {
	p.T.Helper()
	if p.status != status {
		p.T.Fatalf("got %d at %s, expected %d: %s", p.status, p.url, status, p.extractText())
	}
	return p
}

func (p *page) requireText(texts ...string) *page {
	p.T.Helper()
	for _, text := range texts {
		if !strings.Contains(p.extractText(), text) {
			p.T.Fatalf("%s does not contain %q: %s", p.url, text, p.extractText())
		}
	}
	return p
}

func (p *page) requireAbsent(texts ...string) *page {
	p.T.Helper()
	for _, text := range texts {
		if strings.Contains(p.html, text) {
			p.T.Fatalf("%s has %q: %s", p.url, text, p.extractText())
		}
	}
	return p
}
