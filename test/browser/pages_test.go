//go:build browser

package browser

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/devir-dev/devir/internal/cli/demo"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// serveDemo returns once the demo's people have asks.
func serveDemo(e *servertest.Env) []demo.SignInLink {
	ctx, stop := context.WithCancel(e.T.Context())
	config := demo.Config{URL: e.URL, OperatorToken: e.GetToken(schemas.Operator)}
	linksReady := make(chan []demo.SignInLink)
	go func() {
		defer close(linksReady)
		if err := demo.Serve(ctx, config, func(links []demo.SignInLink) error { linksReady <- links; return nil }); err != nil {
			e.T.Error(err)
		}
	}()
	e.T.Cleanup(func() { stop(); <-linksReady })
	links := <-linksReady
	if links == nil {
		e.T.FailNow()
	}
	return links
}

func TestEveryPageHasNoViolations(t *testing.T) {
	e := servertest.New(t, servertest.LoadExampleOrg(t, "hiring"))
	links, b := serveDemo(e), newTab(t, e.HTTPURL)
	b.signIn(links[0].URL)
	asks := make(map[schemas.AskKind]*schemas.Ask)
	for _, ask := range e.ListAsks(links[0].Person) {
		asks[ask.Kind] = ask
	}
	pages := map[string]string{
		"signin": "/signin", "link": links[1].URL, "inbox": "/", "account": "/account", "missing": "/nowhere",
		"ask": "/asks/" + asks[schemas.AskApproval].ID, "edit": "/asks/" + asks[schemas.AskApproval].ID + "?edit=1",
		"review": "/asks/" + asks[schemas.AskReview].ID, "stuck": "/asks/" + asks[schemas.AskStuck].ID,
		"delegations": "/delegations", "delegation": "/delegations/" + asks[schemas.AskReview].Delegation,
		"agents": "/delegations/new", "request": "/delegations/new?to=HR_assistant&skill=open_position",
		"organisation": "/organisation", "agent": "/organisation/HR_assistant", "reports": "/reports", "audit": "/audit?agent=HR_assistant",
	}
	type view struct {
		screen
		theme, language string
	}
	views := []view{{desktop, "light", "en"}, {phone, "dark", "tr"}}
	if *screenshotDir != "" {
		views = append(views, view{desktop, "dark", "tr"}, view{phone, "light", "en"})
	}
	for _, v := range views {
		b.setViewport(v.screen, v.theme)
		b.openPage("/account")
		b.clickAndWait("button[value=" + v.language + "]")
		b.waitUntil(fmt.Sprintf("document.documentElement.lang == %q", v.language))
		for name, address := range pages {
			b.openPage(address)
			if *screenshotDir == "" {
				b.checkPage()
			} else {
				b.saveScreenshot(name + "-" + v.name + "-" + v.theme)
			}
		}
	}

	b.runAction(chromedp.Evaluate[bool](`document.querySelector("main").insertAdjacentHTML("beforeend", "<input><p>\u202e"); window.hacked = true`))
	violations := strings.Join(b.listViolations(), "\n")
	for _, injected := range []string{"label: <input", "invisible characters", "became markup"} {
		expect.Contains(t, violations, injected)
	}
}
