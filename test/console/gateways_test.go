package console

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
)

func TestMain(m *testing.M) { proctest.RunTests(m) }

// startTwoGateways returns an Env for the first gateway, and the second's URL and process.
func startTwoGateways(t *testing.T) (*servertest.Env, string, *proctest.Process) {
	t.Helper()
	t.Parallel()
	data, first, second := t.TempDir(), proctest.FindFreeAddress(t), proctest.FindFreeAddress(t)
	proctest.RunDevir(t, 0, "setup", "--data", data, "--nats-listen", proctest.FindFreeAddress(t))
	proctest.StartAndWaitReady(t, proctest.NATSServer, "-c", data+"/nats-server.conf")
	proctest.StartAndWaitReady(t, proctest.Devir, "run", "gateway", "--data", data, "--http-listen", first)
	process := proctest.StartAndWaitReady(t, proctest.Devir, "run", "gateway", "--data", data, "--http-listen", second, "--instance", "b", "--public-url", "http://"+first)
	proctest.RunDevir(t, 0, "apply", "testdata/org", "--data", data)
	e := servertest.Attach(t, data)
	e.HTTPURL = "http://" + first
	return e, "http://" + second, process
}

func TestLinksAndSessionsHoldAcrossGateways(t *testing.T) {
	e, second, secondProcess := startTwoGateways(t)
	first := e.HTTPURL
	for range 10 {
		expect.Equal(t, "the sessions from one link", redeemConcurrently(e, issueLink(e, "lead"), first, second, first, second), 1)
	}

	b := newBrowser(e)
	b.getPage(strings.TrimSpace(proctest.RunDevir(t, 0, "token", "link", "manager", "--data", e.DataDir))).submitForm("/signin").requirePath("/")
	b.getPage(second + "/account").requirePath("/account")
	secondProcess.Kill()
	secondProcess.Restart()
	b.getPage(second + "/account").requirePath("/account")
}

func TestDemoServesUntilInterrupted(t *testing.T) {
	t.Parallel()
	demo := proctest.StartProcess(t, proctest.Devir, "demo", "--serve")
	var links []string
	servertest.WaitUntil(t, "each person has a link", func() bool {
		links = regexp.MustCompile(`http://\S+\n`).FindAllString(demo.Output(), -1)
		return len(links) == 7
	})
	site, _, _ := strings.Cut(links[0], "/signin")
	b := newBrowser(&servertest.Env{T: t, HTTPURL: site})
	b.getPage(strings.TrimSpace(links[0])).submitForm("/signin").requireText("HR manager", "Approval", "Review", "Stuck job")
	servertest.WaitUntil(t, "the agents have made requests", func() bool { return strings.Contains(b.getPage("/delegations").extractText(), "Current salaries") })
	demo.Signal(os.Interrupt)
	status, data := demo.WaitForExitCode(), regexp.MustCompile(`--data (\S+)`).FindStringSubmatch(demo.Output())[1]
	expect.Equal(t, "the exit status", status, 0)
	_, err := os.Stat(data)
	expect.Equal(t, "whether the data directory is deleted", os.IsNotExist(err), true)
}

func TestConsoleFlagsAreValidatedAndApplied(t *testing.T) {
	t.Parallel()
	up := []string{"up", "--org", "testdata/org", "--data", t.TempDir(), "--nats-listen", "127.0.0.1:0"}
	for _, invalidFlags := range [][]string{
		{"--public-url", "devir.example.com"}, {"--public-url", "http://devir.example.com"}, {"--public-url", "https://example.com/devir"},
		{"--public-url", "https://me@example.com"}, {"--session-life", "0s"}, {"--oidc-issuer", "http://127.0.0.1:1"},
		{"--oidc-issuer", "ftp://127.0.0.1:1", "--oidc-client-id", "devir"},
	} {
		proctest.RunDevir(t, 2, append(up, invalidFlags...)...)
	}

	provider, secret, listen := startProvider(t), filepath.Join(t.TempDir(), "secret"), proctest.FindFreeAddress(t)
	if err := os.WriteFile(secret, []byte(provider.ClientSecret+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	proctest.StartAndWaitReady(t, proctest.Devir, append(up, "--http-listen", listen,
		"--oidc-issuer", provider.Issuer(), "--oidc-client-id", provider.ClientID, "--oidc-secret-file", secret)...)
	b := newBrowser(&servertest.Env{T: t, HTTPURL: "http://" + listen})
	authorizeAs(b, provider, "manager@example.com", true).submitForm("/signin/oidc").requireStatus(http.StatusOK).requireText("Manager")
}
