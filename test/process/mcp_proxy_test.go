package process

import (
	"encoding/json/jsontext"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/devir-dev/devir/internal/cli/mcptransport"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestMCPProxyStdioAttachesAcrossProcesses(t *testing.T) {
	t.Parallel()
	server, e := startSingleProcess(t, t.TempDir())
	ctx := proctest.NewWaitContext(t)
	// Each call has a `devir mcp` process of its own.
	callTool := func() string {
		cmd := exec.CommandContext(ctx, filepath.Join(proctest.BinDir, proctest.Devir), "mcp", "--agent", "HR_assistant", "--wait", "2s")
		cmd.Env, cmd.Stderr = append(os.Environ(), "DEVIR_URL="+e.URL, "DEVIR_TOKEN="+e.GetToken("recruitment_scheduler")), t.Output()
		session, err := mcptransport.Open(ctx, &mcp.CommandTransport{Command: cmd})
		e.RequireNoError(err)
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "open_position", Arguments: jsontext.Value(`{"count":5}`)})
		e.RequireNoError(err)
		e.RequireNoError(session.Close())
		return result.Content[0].(*mcp.TextContent).Text
	}
	expect.Contains(t, callTool(), "no result yet", "hr_manager")
	d := &schemas.Delegation{ID: e.ListAsks("hr_manager")[0].Delegation, From: "recruitment_scheduler"}
	e.ApproveAsk("hr_manager", d)
	const postings = `{"postings":["A","B","C","D","E"]}`
	e.CompleteJob(e.TakeJob("HR_assistant"), postings)
	server.Kill()
	server.Restart()
	e.WaitForState(d, schemas.Completed)

	expect.Equal(t, "the retry's result", callTool(), postings)
	expect.Contains(t, callTool(), "no result yet")
}

func TestDevReloadsAnExistingOrganisation(t *testing.T) {
	t.Parallel()
	directory := filepath.Join(t.TempDir(), "org")
	proctest.RunDevir(t, 0, "init", directory)
	expect.Contains(t, proctest.RunDevir(t, 2, "dev", directory, "--http-listen", "0.0.0.0:0"), "not a loopback address")
	server := proctest.StartAndWaitReady(t, proctest.Devir, "dev", directory, "--nats-listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0")
	waitForOutput := func(text string) {
		t.Helper()
		servertest.WaitUntil(t, "the output has "+text, func() bool { return strings.Contains(server.Output(), text) })
	}
	waitForOutput("Sign in to the console as manager")
	configuration := regexp.MustCompile(`(?s)"url": ".*?/agents/purchaser/mcp".*?Bearer assistant\.\w+`).FindString(server.Output())
	expect.Contains(t, configuration, "127.0.0.1")
	ignored, err := os.ReadFile(filepath.Join(directory, ".devir", ".gitignore"))
	expect.NoError(t, err)
	expect.Equal(t, "the .gitignore", string(ignored), "*\n")

	path := filepath.Join(directory, "agents", "assistant", "policy.md")
	saveByRename := func(text string) {
		expect.NoError(t, os.WriteFile(path+".new", []byte(text), 0o600))
		expect.NoError(t, os.Rename(path+".new", path))
	}
	saveByRename("---\ncapacity: 7\n---\n")
	waitForOutput("version 2 is in force")
	saveByRename("---\ncapacity: lots\n---\n")
	waitForOutput("the last valid version stays in force")

	server.Signal(os.Interrupt)
	expect.Equal(t, "the exit code", server.WaitForExitCode(), 0)
	server = server.Restart()
	waitForOutput(configuration)
	expect.Contains(t, server.Output(), "the last valid version stays in force", "capacity")
	self, err := servertest.Attach(t, filepath.Join(directory, ".devir")).ClientFor("assistant").GetSelf(t.Context())
	expect.NoError(t, err)
	expect.Equal(t, "the capacity in force", self.Load.Capacity, 7)
}
