// Package notifications tests each channel against a server on loopback: a real SMTP
// server, a webhook server that verifies signatures, and a fake Slack.
package notifications

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/notifier"
)

func TestMain(m *testing.M) { proctest.RunTests(m) }

const (
	scheduler       = "recruitment_scheduler"
	assistant       = "HR_assistant"
	assistantPolicy = "agents/HR_assistant/policy.md"
	// The approver answers the assistant's asks, the reader gets the scheduler's reports, and a notify rule names the watcher.
	approver = "hr_manager"
	reader   = "talent_lead"
	watcher  = "data_controller"

	// markupJSON is a JSON string with markup, a header, a change of direction and invisible characters.
	markupJSON = `"<!channel> <https://evil.example|click> *bold*\r\nBcc: thief@example.com\u202egnp.exe\u200b\u3164"`
	// escapedMarkup is the end of markupJSON, as a message must display it.
	escapedMarkup = `*bold*\r\nBcc: thief@example.com\u202egnp.exe\u200b\u3164`
)

// newHiringOrg returns the hiring example with e-mail addresses, and a notify rule for requests of two positions.
func newHiringOrg(t testing.TB) policy.Files {
	files := servertest.EditOrgFile(t, servertest.LoadExampleOrg(t, "hiring"), "org.yaml",
		"name: HR manager,", "name: HR manager, email: hr@example.com,",
		"name: Talent lead,", "name: Talent lead, email: talent@example.com,",
		"name: Data controller,", "name: Data controller, email: data@example.com,")
	return servertest.EditOrgFile(t, files, assistantPolicy,
		"| Five or more", "| Two positions | open_position | `count == 2` | notify: data_controller |\n| Five or more")
}

// testServer adds this package's helpers to an Env.
type testServer struct{ *servertest.Env }

// startServer runs a server in this process, with these channels.
func startServer(t testing.TB, files policy.Files, channels ...string) testServer {
	t.Helper()
	data := t.TempDir()
	writeConfig(t, data, channels...)
	return testServer{servertest.Open(t, files, data)}
}

var secrets = map[string]string{
	"password": "correct-horse-battery", "bot": "xoxb-test-bot-token", "app": "xapp-test-app-token",
	"signing": "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "former": "whsec_C2FVsBQIhrscChlQIMV+b5sSYspob7oD",
}

// writeConfig writes notifier.ConfigFile, and a file for each entry of secrets.
func writeConfig(t testing.TB, data string, channels ...string) {
	t.Helper()
	writeFile(t, data, notifier.ConfigFile, "channels:\n  "+strings.Join(channels, "\n  ")+"\n")
	for name, secret := range secrets {
		writeFile(t, data, name, secret+"\n")
	}
}

func writeFile(t testing.TB, dir, name, text string) {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// requestPositions requests count positions. title is a JSON string. Five or more need approval.
func (s testServer) requestPositions(count int, title string) *schemas.Delegation {
	s.T.Helper()
	return s.Delegate(scheduler, assistant, "open_position", fmt.Sprintf(`{"count":%d,"title":%s}`, count, title))
}

// requestApproval submits a request that needs the approver, and waits for its ask.
func (s testServer) requestApproval(title string) (*schemas.Delegation, *schemas.Ask) {
	s.T.Helper()
	d := s.requestPositions(5, title)
	return d, s.WaitForAsk(approver, d)
}

// requestDenied submits a request that policy denies, which causes a report.
func (s testServer) requestDenied() *schemas.Delegation {
	s.T.Helper()
	return s.WaitForState(s.Delegate(scheduler, assistant, "change_salary", `{}`), schemas.Denied)
}

// waitForChannel polls the status until the named channel satisfies condition.
func (s testServer) waitForChannel(name, description string, condition func(schemas.ChannelStatus) bool) (found schemas.ChannelStatus) {
	s.T.Helper()
	servertest.WaitUntil(s.T, name+" "+description, func() bool {
		status, err := s.ClientFor(schemas.Operator).GetStatus(s.T.Context())
		s.RequireNoError(err)
		i := slices.IndexFunc(status.Channels, func(c schemas.ChannelStatus) bool { return c.Name == name })
		if i >= 0 {
			found = status.Channels[i]
		}
		return i >= 0 && condition(found)
	})
	return found
}

func (s testServer) waitForFault(name string) *schemas.ChannelFault {
	s.T.Helper()
	return s.waitForChannel(name, "fails", func(c schemas.ChannelStatus) bool { return c.Failing != nil }).Failing
}

// waitUntilDrained waits until a channel has sent at least sent messages, and has none waiting.
func (s testServer) waitUntilDrained(name string, sent int) {
	s.T.Helper()
	s.waitForChannel(name, "has no message waiting", func(c schemas.ChannelStatus) bool { return c.Failing == nil && c.Waiting == 0 && c.Sent >= sent })
}

// recorder stores what a test server has received. It is safe for concurrent use.
type recorder[T any] struct {
	mu    sync.Mutex
	items []T
}

func (r *recorder[T]) addItem(item T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.items = append(r.items, item)
}

func (r *recorder[T]) listAll() []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.items)
}

func (r *recorder[T]) listMatching(match func(T) bool) []T {
	return slices.DeleteFunc(r.listAll(), func(item T) bool { return !match(item) })
}

// waitForMatch waits for an item that matches, and returns the first.
func (r *recorder[T]) waitForMatch(t testing.TB, description string, match func(T) bool) T {
	t.Helper()
	servertest.WaitUntil(t, description, func() bool { return len(r.listMatching(match)) > 0 })
	return r.listMatching(match)[0]
}
