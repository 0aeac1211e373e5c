//go:build node

package node

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/protocol/mcptool"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

const (
	filesystemServerScript = "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"
	everythingServerScript = "node_modules/@modelcontextprotocol/server-everything/dist/index.js"
)

const filesystemWorkerPolicy = `---
capacity: 2
---
| Skill | Who may ask |
|---|---|
| write_file | anyone |
| read_text_file | anyone |

| Field | Skill | Type | From |
|---|---|---|---|
| _mcp | all | json | result, optional |
| path | all | text | request |
| content | write_file | text | request |
| content | write_file, read_text_file | text | result, optional |
`

const everythingWorkerPolicy = `---
capacity: 4
extra_fields: keep
---
| Skill | Who may ask |
|---|---|
| get-sum | anyone |
| get-env | anyone |
| get-tiny-image | anyone |
| get-resource-links | anyone |
| get-structured-content | anyone |
| trigger-long-running-operation | anyone |
`

// startToolOrg runs Devir with the agent tools, to which ann may delegate.
func startToolOrg(t *testing.T, agentSettings, toolsPolicy string) *servertest.Env {
	return servertest.New(t, policy.Files{
		"org.yaml": "people:\n  owner: {}\n  ann: {responsible_id: owner, delegates_to: [tools]}\n" +
			"agents:\n  tools: {responsible_id: owner" + agentSettings + "}\n",
		"agents/tools/policy.md": toolsPolicy,
	})
}

func startMCPWorker(t *testing.T, e *servertest.Env, serverArguments ...string) *program {
	command := append([]string{filepath.Join(proctest.BinDir, proctest.Devir), "work", "--mcp", "--", "node"}, serverArguments...)
	return startProgram(t, command, "DEVIR_URL="+e.URL, "DEVIR_TOKEN="+e.GetToken("tools"))
}

// delegateToolCall returns the CallToolResult of a delegation to tools.
func delegateToolCall(e *servertest.Env, skill, input string) string {
	e.T.Helper()
	return string(mcptool.RestoreResult(e.WaitForState(e.Delegate("ann", "tools", skill, input), schemas.Completed).Result))
}

func TestFilesystemServerAsWorker(t *testing.T) {
	t.Parallel()
	e, directory := startToolOrg(t, "", filesystemWorkerPolicy), t.TempDir()
	startMCPWorker(t, e, filesystemServerScript, directory)
	path := filepath.Join(directory, "note.txt")
	expect.Contains(t, delegateToolCall(e, "read_text_file", fmt.Sprintf(`{"path":%q}`, path)), `"isError":true`, "ENOENT")
	expect.Contains(t, delegateToolCall(e, "write_file", fmt.Sprintf(`{"path":%q,"content":"günaydın\n"}`, path)), "Successfully wrote")
	written, err := os.ReadFile(path)
	expect.NoError(t, err)
	expect.Equal(t, "the file", string(written), "günaydın\n")
	expect.Contains(t, delegateToolCall(e, "read_text_file", fmt.Sprintf(`{"path":%q}`, path)), `"structuredContent":{"content":"günaydın\n"}`)
}

func TestImportedPolicyHasNoDrift(t *testing.T) {
	t.Parallel()
	for _, command := range [][]string{buildNodeCommand(filesystemServerScript, t.TempDir()), buildNodeCommand(everythingServerScript, "stdio")} {
		directory := t.TempDir()
		proctest.RunDevir(t, 0, append([]string{"import", "mcp", directory, "--agent", "tools", "--"}, command...)...)
		files, err := policy.ReadDir(directory)
		expect.NoError(t, err)
		skills, err := servertest.New(t, files).ClientFor("tools").ListOwnSkills(t.Context(), schemas.OwnSkillsRequest{})
		expect.NoError(t, err)
		server := mcptool.NewClient(mcptool.Server{Command: command})
		tools, err := server.ListTools(t.Context())
		server.Close()
		expect.NoError(t, err)
		expect.Equal(t, "the drift of "+command[1], fmt.Sprintf("%+v", mcptool.CompareTools(tools, skills)), fmt.Sprintf("%+v", schemas.DriftReport{}))
	}
}

// checkEverythingServer calls tools with each kind of result. It returns a job that is still running.
func checkEverythingServer(e *servertest.Env) *schemas.Delegation {
	expect.Contains(e.T, delegateToolCall(e, "get-sum", `{"a":2,"b":3}`), "is 5")
	expect.Contains(e.T, delegateToolCall(e, "get-sum", `{"a":"two"}`), `"isError":true`)
	expect.Contains(e.T, delegateToolCall(e, "get-tiny-image", `{}`), `"type":"image"`, `"mimeType":"image/png"`)
	expect.Contains(e.T, delegateToolCall(e, "get-resource-links", `{"count":2}`), `"type":"resource_link"`)
	expect.Contains(e.T, delegateToolCall(e, "get-structured-content", `{"location":"Chicago"}`), `"structuredContent":{"temperature":`)
	d := e.Delegate("ann", "tools", "trigger-long-running-operation", `{"duration":4,"steps":8}`)
	servertest.WaitUntil(e.T, "the progress is recorded", func() bool { return e.GetDelegation("ann", d.ID).Message != "" })
	expect.Contains(e.T, e.GetDelegation("ann", d.ID).Message, " of 8")
	return d
}

func TestEverythingServerAsStdioWorker(t *testing.T) {
	t.Parallel()
	e := startToolOrg(t, "", everythingWorkerPolicy)
	work := startMCPWorker(t, e, everythingServerScript, "stdio")
	expect.NotContains(t, delegateToolCall(e, "get-env", `{}`), "DEVIR_TOKEN")
	running := checkEverythingServer(e)
	expect.NoError(t, work.cmd.Process.Signal(syscall.SIGTERM))
	work.waitForOutput()
	e.WaitForState(running, schemas.Completed)
}

func TestEverythingServerAsRemoteWorker(t *testing.T) {
	t.Parallel()
	address := proctest.FindFreeAddress(t)
	_, port, err := net.SplitHostPort(address)
	expect.NoError(t, err)
	startEverything := func() *program {
		server := startProgram(t, buildNodeCommand("--import", "./listen_on_loopback.ts", everythingServerScript, "streamableHttp"), "PORT="+port)
		for line := ""; line != "listening"; {
			line = server.readLine()
		}
		return server
	}
	server := startEverything()
	e := startToolOrg(t, ", mcp: {url: http://"+address+"/mcp}", everythingWorkerPolicy)
	e.WaitForState(checkEverythingServer(e), schemas.Completed)

	expect.NoError(t, server.cmd.Process.Kill())
	_ = server.cmd.Wait() // It reports the signal.
	startEverything()
	expect.Contains(t, delegateToolCall(e, "get-sum", `{"a":1,"b":1}`), "is 2")
}
