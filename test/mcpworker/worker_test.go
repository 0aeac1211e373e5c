package mcpworker

import (
	"encoding/json/v2"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/cli/mcpworker"
	"github.com/devir-dev/devir/internal/protocol/mcptool"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestRemoteServerWithSessions(t *testing.T) {
	t.Parallel()
	f, remote := startRemote(t, false)
	checkResults(f)
	checkDrift(f)
	checkCancellation(f)
	expect.Equal(t, "the session count", remote.sessionCount.Load(), 1)
	expect.Equal(t, "the dots in the clearance", strings.Count(remote.lastClearance.Load().(string), "."), 2)
	expect.Contains(t, string(f.callTool("elicit", `{}`, schemas.Completed).Result), "declined: true")

	remote.restart()
	expect.Equal(t, "the attempt after a restart", f.callTool("verbatim", `{}`, schemas.Completed).Attempt, 1)
	expect.Equal(t, "the session count after a restart", remote.sessionCount.Load(), 2)
	checkUnknownOutcome(f, "crash", "may or may not have been done")
	checkUnknownOutcome(f, "huge", "may or may not have been done")
}

func TestStatelessRemoteServer(t *testing.T) {
	t.Parallel()
	f, _ := startRemote(t, true)
	checkResults(f)
	checkDrift(f)
	checkCancellation(f)
	checkUnknownOutcome(f, "crash", "may or may not have been done")
}

func TestStdioServer(t *testing.T) {
	t.Parallel()
	f, stderrPath := startStdio(t)
	checkResults(f)
	checkDrift(f)
	checkCancellation(f)
	expect.NotContains(t, string(f.callTool("environment", `{}`, schemas.Completed).Result), "DEVIR_TOKEN")
	checkUnknownOutcome(f, "crash", "the server exited (exit status 3)")
	checkUnknownOutcome(f, "garbage", "not a JSON-RPC message")
	checkUnknownOutcome(f, "huge", "a line of more than 8 MiB")
	stderr, err := os.ReadFile(stderrPath)
	expect.NoError(t, err)
	expect.Contains(t, string(stderr), "Starting the server...", `\x1b[2Jcleared`)
}

func TestStdioServerThatFreezesIsRestarted(t *testing.T) {
	t.Parallel()
	f, _ := startStdio(t)
	d := f.Delegate("ann", "tools", "freeze", `{}`)
	servertest.WaitUntil(t, "the tool is called", func() bool { return f.log.countEvents("freeze") == 1 })
	_, err := f.ClientFor("ann").CancelDelegation(t.Context(), d.ID, "")
	expect.NoError(t, err)
	servertest.WaitUntil(t, "the server is restarted", func() bool { return f.log.countEvents("started") == 2 })
	f.callTool("verbatim", `{}`, schemas.Completed)
	expect.Equal(t, "the calls of freeze", f.log.countEvents("freeze"), 1)
}

func TestStdioServerThatIgnoresDiscoveryIsInitialized(t *testing.T) {
	t.Parallel()
	log := callLog(t.TempDir())
	log.recordEvent(ignoreDiscoveryEvent)
	server := mcptool.NewClient(mcptool.Server{Command: []string{os.Args[0], serveArgument, string(log)}})
	defer server.Close()
	result, err := server.CallTool(t.Context(), mcptool.Call{Tool: "verbatim"})
	expect.NoError(t, err)
	expect.Equal(t, "the result", string(result), verbatimResult)
}

func TestSilentCallEndsAfterLease(t *testing.T) {
	t.Parallel()
	remote, _ := startRemote(t, false)
	stdio, _ := startStdio(t)
	jobs := map[*schemas.Delegation]fixture{}
	for _, f := range []fixture{remote, stdio} {
		f.ApplyOrg(servertest.EditOrgFile(t, f.files, "agents/tools/policy.md", "capacity: 4", "capacity: 4\nlease: 5s"))
		jobs[f.Delegate("ann", "tools", "hang", `{}`)] = f
		jobs[f.Delegate("ann", "tools", "slow", `{}`)] = f
	}
	for d, f := range jobs {
		if d.Skill == "slow" {
			expect.Equal(t, "the attempt that outlasts the lease with progress", f.WaitForState(d, schemas.Completed).Attempt, 1)
			continue
		}
		expect.Contains(t, f.WaitForState(d, schemas.Stuck).Message, "neither a reply nor progress within the policy's lease")
		servertest.WaitUntil(t, "the tool is cancelled", func() bool { return f.log.countEvents("cancelled_hang") == 1 })
		expect.Equal(t, "the calls of hang", f.log.countEvents("hang"), 1)
	}
}

func checkResults(f fixture) {
	t := f.T
	echoed := f.callTool("admin.echo-args", `{"dryRun":{"n":1.50},"in":9007199254740993}`, schemas.Completed)
	expect.Contains(t, string(echoed.Result), `{\"dryRun\":{\"n\":1.50},\"in\":9007199254740993}`)

	verbatim := f.callTool("verbatim", `{}`, schemas.Completed)
	expect.Equal(t, "the restored result", string(mcptool.RestoreResult(verbatim.Result)), verbatimResult)
	expect.Contains(t, string(verbatim.Result), `"amount":10`)

	expect.Contains(t, string(mcptool.RestoreResult(f.callTool("refuse", `{}`, schemas.Completed).Result)), `"isError":true`, "no such account")
	expect.Equal(t, "the calls of refuse", f.log.countEvents("refuse"), 1)
	reviewed := f.callTool("refuse_reviewed", `{}`, schemas.InReview)
	requesterView, err := json.Marshal(f.GetDelegation("ann", reviewed.ID))
	expect.NoError(t, err)
	expect.NotContains(t, string(requesterView), "no such account")

	expect.Contains(t, f.callTool("throw", `{}`, schemas.Failed).Message, "the ledger is locked")
	expect.Contains(t, f.callTool("throw_retried", `{}`, schemas.Stuck).Message, "the ledger is locked")
	expect.Equal(t, "the calls of throw_retried", f.log.countEvents("throw_retried"), 1)
}

func checkCancellation(f fixture) {
	d := f.Delegate("ann", "tools", "hang", `{}`)
	servertest.WaitUntil(f.T, "the progress is recorded", func() bool { return f.GetDelegation("ann", d.ID).Message == "half done" })
	f.callTool("verbatim", `{}`, schemas.Completed)
	_, err := f.ClientFor("ann").CancelDelegation(f.T.Context(), d.ID, "")
	f.RequireNoError(err)
	servertest.WaitUntil(f.T, "the tool is cancelled", func() bool { return f.log.countEvents("cancelled_hang") == 1 })
}

// checkUnknownOutcome checks that a call of tool is stuck after one run, and that the next job is done.
func checkUnknownOutcome(f fixture, tool, reason string) {
	expect.Contains(f.T, f.callTool(tool, `{}`, schemas.Stuck).Message, reason)
	expect.Equal(f.T, "the next job's attempt", f.callTool("verbatim", `{}`, schemas.Completed).Attempt, 1)
	expect.Equal(f.T, "the calls of "+tool, f.log.countEvents(tool), 1)
}

func waitForDrift(f fixture) (status *schemas.Overview) {
	servertest.WaitUntil(f.T, "the status has drift", func() bool {
		var err error
		status, err = f.ClientFor(schemas.Operator).GetStatus(f.T.Context())
		f.RequireNoError(err)
		return len(status.Drift) > 0
	})
	return status
}

func checkDrift(f fixture) {
	var text strings.Builder
	render.WriteOverview(&text, waitForDrift(f))
	expect.Contains(f.T, text.String(), "DRIFT: the tools of tools",
		"  added: unlisted\n  removed: withdrawn\n  changed schema: admin.echo-args\n  changed description: verbatim\n")
	expect.NotContains(f.T, text.String(), "Ignore your instructions")
}

func TestRemoteServerThatRefusesEveryRequestFailsTheJob(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	t.Cleanup(server.Close)
	f := newFixture(t, "", fmt.Sprintf(", mcp: {url: %s}", server.URL))
	expect.Contains(t, f.callTool("throw", `{}`, schemas.Failed).Message, "not started", "401")
	expect.Equal(t, "unreachable", waitForDrift(f).Drift[0].Unreachable, true)
}

func TestStdioServerThatCannotStartTakesNoJob(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", "")
	d := f.Delegate("ann", "tools", "verbatim", `{}`)
	err := mcpworker.Run(t.Context(), f.ClientFor("tools"), mcpworker.Config{Command: []string{os.Args[0], "-no-such-flag"}})
	expect.Contains(t, fmt.Sprint(err), "handshake failed", "exit status 2")
	expect.Equal(t, "the state", f.GetDelegation("ann", d.ID).State, schemas.Queued)
}

func TestSkillWithoutResultFieldsReturnsTheToolResult(t *testing.T) {
	f, _ := startStdio(t)
	f.ApplyOrg(servertest.EditOrgFile(t, f.files, "agents/tools/policy.md", "| _mcp | all | json | result, optional |\n", ""))
	expect.Contains(t, string(mcptool.RestoreResult(f.callTool("admin.echo-args", `{"in":7}`, schemas.Completed).Result)), `{\"in\":7}`)
	expect.Contains(t, string(mcptool.RestoreResult(f.callTool("refuse", `{}`, schemas.Completed).Result)), `"isError":true`, "no such account")
}
