//go:build browser

package browser

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/devir-dev/devir/internal/testing/servertest"
)

// tab is a page in its own Chromium process. A script error or a content security policy violation fails the test.
type tab struct {
	t          *testing.T
	ctx        context.Context
	baseURL    string
	checkCount int
}

func newTab(t *testing.T, site string) *tab {
	t.Helper()
	program, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	if err != nil {
		t.Fatalf("install Chromium, or name it in $CHROMIUM: %v", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("accept-lang", "en"))
	ctx, cancelTimeout := context.WithTimeout(context.WithoutCancel(t.Context()), 3*time.Minute)
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &tab{t: t, ctx: ctx, baseURL: site}
	messages, drained := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(drained)
		for m, err := range messages {
			if err == nil && (m.IsException() || m.Source == "security") {
				t.Errorf("browser console: %s", m)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); closeBrowser(); cancelTimeout(); <-drained })
	b.setViewport(desktop, "light")
	return b
}

func (b *tab) runActions(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) runAction[T any](action chromedp.Action[T]) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return value
}

type screen struct {
	name          string
	width, height int64
}

var desktop, phone = screen{"desktop", 1280, 800}, screen{"phone", 375, 760}

func (b *tab) setViewport(s screen, theme string) {
	b.t.Helper()
	b.runActions(chromedp.EmulateViewport(s.width, s.height))
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) openPage(address string) {
	b.t.Helper()
	if strings.HasPrefix(address, "/") {
		address = b.baseURL + address
	}
	b.runActions(chromedp.Navigate(address))
}

// waitUntil polls a JavaScript expression until it is true, across navigations.
func (b *tab) waitUntil(expression string) {
	b.t.Helper()
	servertest.WaitUntil(b.t, expression, func() bool {
		satisfied, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("document.readyState == 'complete' && !!("+expression+")"))
		return err == nil && satisfied
	})
}

func (b *tab) waitForText(text string) {
	b.t.Helper()
	b.waitUntil(fmt.Sprintf("document.querySelector('main').innerText.includes(%q)", text))
}

// runAndWaitForNavigation runs step, and waits until another page has loaded.
func (b *tab) runAndWaitForNavigation(step chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.runAction(chromedp.Evaluate[bool]("window.isPreviousPage = true"))
	b.runActions(step)
	b.waitUntil("!window.isPreviousPage")
}

func (b *tab) clickAndWait(selector string) {
	b.t.Helper()
	b.runAndWaitForNavigation(chromedp.Click(chromedp.CSS(selector)))
}

func (b *tab) setValue(name, text string) {
	b.t.Helper()
	b.runAction(chromedp.Evaluate[string](fmt.Sprintf("document.getElementById(%q).value = %+q", name, text)))
}

func (b *tab) signIn(link string) {
	b.t.Helper()
	b.openPage(link)
	b.clickAndWait("button.primary")
}

const axeScript = `axe.run().then(r => r.violations.flatMap(v => v.nodes.slice(0, 2).map(n => v.id + ": " + n.html + " " + n.failureSummary)))`

var screenshotDir = flag.String("shots", "", "write screenshots into this `directory`, with each page at both widths and in both themes")

func (b *tab) saveScreenshot(name string) {
	b.t.Helper()
	if err := os.WriteFile(filepath.Join(*screenshotDir, name+".png"), b.runAction(chromedp.FullScreenshot(100)), 0o600); err != nil {
		b.t.Fatal(err)
	}
}

// checkPage fails the test for each result of listViolations.
func (b *tab) checkPage() {
	b.t.Helper()
	b.checkCount++
	if *screenshotDir != "" {
		b.saveScreenshot(fmt.Sprint(b.t.Name(), "-", b.checkCount))
	}
	for _, violation := range b.listViolations() {
		b.t.Errorf("%s: %s", b.runAction(chromedp.Location()), violation)
	}
}

// listViolations returns axe-core's violations, and any sign that untrusted text was interpreted as markup.
func (b *tab) listViolations() []string {
	b.t.Helper()
	axe, err := os.ReadFile("node_modules/axe-core/axe.min.js")
	if err != nil {
		b.t.Fatalf("run `npm ci` in test/browser: %v", err)
	}
	b.runAction(chromedp.Evaluate[bool](string(axe) + ";true"))
	violations := b.runAction(chromedp.Evaluate[[]string](axeScript, chromedp.EvalAwaitPromise))
	for violation, found := range map[string]string{
		"horizontal overflow":  "document.documentElement.scrollWidth > innerWidth",
		"text became markup":   "!!window.hacked || !!document.querySelector('main script, main img:not(.brand img), main [onerror]')",
		"invisible characters": `/[\u202e\u200b]/.test(document.body.textContent)`,
		"cross-origin request": "performance.getEntriesByType('resource').some(r => !r.name.startsWith(location.origin))",
	} {
		if b.runAction(chromedp.Evaluate[bool](found)) {
			violations = append(violations, violation)
		}
	}
	return violations
}
