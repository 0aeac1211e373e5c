package process

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// hookRunner runs the commands of the example settings, as a coding agent would.
type hookRunner struct {
	t          *testing.T
	url, token string
}

type hookRun struct {
	exitCode       int
	stdout, stderr string
}

// startHook starts the hook for eventName with stdin, and returns a function that waits for its exit.
func (r hookRunner) startHook(eventName, stdin string, flags ...string) (wait func() hookRun) {
	r.t.Helper()
	data, err := os.ReadFile("../../examples/hook/settings.json")
	expect.NoError(r.t, err)
	var settings struct {
		Hooks map[string][]struct{ Hooks []struct{ Command string } }
	}
	expect.NoError(r.t, json.Unmarshal(data, &settings, json.MatchCaseInsensitiveNames(true)))
	words := append(strings.Fields(settings.Hooks[eventName][0].Hooks[0].Command), flags...)
	cmd := exec.CommandContext(proctest.NewWaitContext(r.t), filepath.Join(proctest.BinDir, words[0]), words[1:]...)
	var stdout, stderr strings.Builder
	cmd.Env = append(os.Environ(), "DEVIR_URL="+r.url, "DEVIR_TOKEN="+r.token)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	expect.NoError(r.t, cmd.Start())
	return func() hookRun {
		_ = cmd.Wait() // The caller checks the exit code.
		return hookRun{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
	}
}

// formatHookEvent returns an event about a Bash call. extraMembers is empty, or starts with a comma.
func formatHookEvent(eventName, toolUseID, command, extraMembers string) string {
	return fmt.Sprintf(`{"hook_event_name":%q,"session_id":"s1","cwd":"/app","tool_name":"Bash","tool_input":{"command":%q,"description":"d"},"tool_use_id":%q%s}`,
		eventName, command, toolUseID, extraMembers)
}

// sendEvent runs the hook, requires exit status 0, and returns its stdout.
func (r hookRunner) sendEvent(eventName, toolUseID, command, extraMembers string, flags ...string) string {
	r.t.Helper()
	run := r.startHook(eventName, formatHookEvent(eventName, toolUseID, command, extraMembers), flags...)()
	expect.Equal(r.t, "exit code, with stderr "+run.stderr, run.exitCode, 0)
	return run.stdout
}

// findCommands returns the delegations whose input contains command, open ones first.
func findCommands(t *testing.T, e *servertest.Env, command string) (found []*schemas.Delegation) {
	t.Helper()
	all, err := client.Collect(e.ClientFor("it_lead").ListDelegations(t.Context(), schemas.ListRequest{}), 0)
	expect.NoError(t, err)
	for _, d := range all {
		if strings.Contains(string(d.Input), command) {
			found = append(found, d)
		}
	}
	return found
}

func TestHook(t *testing.T) {
	t.Parallel()
	e := servertest.New(t, servertest.LoadExampleOrg(t, "coding"))
	for name, test := range map[string]func(*testing.T, *servertest.Env, hookRunner){
		"results": testHookResults, "denial": testHookDenial, "approval": testHookApproval, "edit": testHookEdit, "failures": testHookFailures,
	} {
		t.Run(name, func(t *testing.T) { test(t, e, hookRunner{t, e.URL, e.GetToken("coder")}) })
	}
}

func testHookResults(t *testing.T, e *servertest.Env, r hookRunner) {
	for name, test := range map[string]struct {
		eventName, members string
		state              schemas.State
		expectedText       string
	}{
		"object":  {"PostToolUse", `,"tool_response":{"stdout":"ok"}`, schemas.Completed, `{"stdout":"ok"}`},
		"string":  {"PostToolUse", `,"tool_response":"a\ud800"`, schemas.Completed, "{\"output\":\"a\ufffd\"}"},
		"huge":    {"PostToolUse", `,"tool_response":{"stdout":"` + strings.Repeat("x", 2<<20) + `","code":7}`, schemas.Completed, `"code":7`},
		"nested":  {"PostToolUse", `,"tool_response":` + strings.Repeat("[", 50) + strings.Repeat("]", 50), schemas.Completed, `"omitted"`},
		"failure": {"PostToolUseFailure", `,"error":"exit status 3"`, schemas.Failed, "exit status 3"},
		"refused": {"Stop", "", schemas.Failed, "without reporting a result"},
	} {
		command := "echo " + name
		expect.Equal(t, "PreToolUse output for "+name, r.sendEvent("PreToolUse", name, command, ""), "")
		r.sendEvent(test.eventName, name, command, test.members)
		d := findCommands(t, e, command)[0]
		expect.Equal(t, "state of "+name, d.State, test.state)
		expect.Contains(t, string(d.Result)+d.Message, test.expectedText)
	}

	r.sendEvent("PreToolUse", "late", "echo late", "")
	r.sendEvent("SessionEnd", "", "", "")
	r.sendEvent("PostToolUse", "late", "echo late", `,"tool_response":{}`)
	expect.Equal(t, "unreleased results", len(findCommands(t, e, "echo late")[0].UnreleasedResults), 1)
}

func testHookDenial(t *testing.T, e *servertest.Env, r hookRunner) {
	expect.Contains(t, r.sendEvent("PreToolUse", "root", "sudo reboot", ""), `"permissionDecision":"deny"`, "No root access")
	expect.Equal(t, "attachable", findCommands(t, e, "sudo reboot")[0].Attachable, false)
}

func testHookApproval(t *testing.T, e *servertest.Env, r hookRunner) {
	const command, shortTimeout = "git push origin a", "--timeout=6s"
	expect.Contains(t, r.sendEvent("PreToolUse", "push1", command, "", shortTimeout), `"permissionDecision":"deny"`, "dev_lead")
	d := findCommands(t, e, command)[0]
	expect.Equal(t, "state after the approval", e.ApproveAsk("dev_lead", d).State, schemas.Queued)

	expect.Equal(t, "output after the approval", r.sendEvent("PreToolUse", "push2", command, ""), "")
	expect.Equal(t, "delegations", len(findCommands(t, e, command)), 1)
	expect.Contains(t, r.sendEvent("PreToolUse", "push3", command, "", shortTimeout), `"permissionDecision":"deny"`)
	r.sendEvent("PostToolUse", "push2", command, `,"tool_response":{}`)
	expect.Equal(t, "state after the result", e.GetDelegation("it_lead", d.ID).State, schemas.Completed)
}

func testHookEdit(t *testing.T, e *servertest.Env, r hookRunner) {
	const command, editedInput = "git push --force", `{"command":"git push --dry-run"}`
	wait := r.startHook("PreToolUse", formatHookEvent("PreToolUse", "force", command, ""))
	servertest.WaitUntil(t, "the request is stored", func() bool { return len(findCommands(t, e, command)) > 0 })
	d := findCommands(t, e, command)[0]
	e.AnswerAsk("dev_lead", d, schemas.Reply{Decision: schemas.Approve, Input: jsontext.Value(editedInput)})
	expect.Contains(t, wait().stdout, `"permissionDecision":"allow"`, `"updatedInput":`+editedInput)
	r.sendEvent("PostToolUse", "force", "git push --dry-run", `,"tool_response":{}`)
	expect.Equal(t, "state", e.GetDelegation("it_lead", d.ID).State, schemas.Completed)
}

func testHookFailures(t *testing.T, _ *servertest.Env, r hookRunner) {
	unresponsive, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	defer unresponsive.Close()
	event := formatHookEvent("PreToolUse", "blocked", "true", "")
	for name, wait := range map[string]func() hookRun{
		"no token":            hookRunner{t, r.url, ""}.startHook("PreToolUse", event),
		"wrong token":         hookRunner{t, r.url, "coder.wrong"}.startHook("PreToolUse", event),
		"unresponsive server": hookRunner{t, "http://" + unresponsive.Addr().String(), r.token}.startHook("PreToolUse", event, "--timeout=1s"),
		"unknown flag":        r.startHook("PreToolUse", event, "--unknown"),
		"empty agent":         r.startHook("PreToolUse", event, "--agent="),
		"empty stdin":         r.startHook("PreToolUse", ""),
		"no event name":       r.startHook("PreToolUse", "{}"),
		"duplicate member":    r.startHook("PreToolUse", formatHookEvent("PreToolUse", "blocked", "true", `,"tool_name":"Edit"`)),
	} {
		run := wait()
		expect.Equal(t, "exit code for "+name, run.exitCode, 2)
		expect.Contains(t, run.stderr, "devir")
	}
	// Status 2 would keep the coding agent from stopping.
	expect.Equal(t, "exit code of Stop without a token", hookRunner{t, r.url, ""}.startHook("Stop", `{"hook_event_name":"Stop"}`)().exitCode, 1)
}
