// Package mcpworker tests MCP servers as workers, remote and over stdio, with servers built on the official Go SDK.
package mcpworker

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/devir-dev/devir/internal/cli/mcpworker"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

const serveArgument = "serve-stdio"

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == serveArgument {
		serveStdio(callLog(os.Args[2]))
		return
	}
	if err := os.Setenv("DEVIR_TOKEN", "tools.secret"); err != nil {
		panic(err)
	}
	m.Run()
}

const toolsPolicy = `---
capacity: 4
---
| Skill | Who may ask | Retries | Description |
|---|---|---|---|
| admin.echo-args | anyone | 2 | |
| verbatim | anyone | 2 | Returns a fixed result |
| refuse | anyone | 2 | |
| refuse_reviewed | anyone | 2 | |
| throw | anyone | 0 | |
| throw_retried | anyone | 2 | |
| elicit | anyone | 2 | |
| huge | anyone | 2 | |
| environment | anyone | 2 | |
| crash | anyone | 2 | |
| garbage | anyone | 2 | |
| hang | anyone | 2 | |
| freeze | anyone | 2 | |
| slow | anyone | 2 | |
| withdrawn | anyone | 0 | |

| Field | Skill | Type | From |
|---|---|---|---|
| _mcp | all | json | result, optional |
| dryRun | admin.echo-args | json | request, optional |
| in | admin.echo-args | number | request, optional |
| amount | verbatim | number | result, optional |

| Rule | Skill | When | Then |
|---|---|---|---|
| Checked | refuse_reviewed | true | review: owner |
`

// fixture is Devir with the agent tools, whose jobs an MCP server does.
type fixture struct {
	*servertest.Env
	log   callLog
	files policy.Files
}

func newOrgFiles(agentSettings string) policy.Files {
	return policy.Files{
		"org.yaml": "people:\n  owner: {}\n  ann: {responsible_id: owner, delegates_to: [tools]}\n" +
			"agents:\n  tools: {responsible_id: owner" + agentSettings + "}\n",
		"agents/tools/policy.md": toolsPolicy,
	}
}

func newFixture(t *testing.T, log callLog, agentSettings string) fixture {
	files := newOrgFiles(agentSettings)
	return fixture{servertest.New(t, files), log, files}
}

// remoteServer serves newToolServer over streamable HTTP.
type remoteServer struct {
	*httptest.Server
	log         callLog
	isStateless bool
	handler     atomic.Pointer[mcp.StreamableHTTPHandler]
	// sessionCount counts the initialize requests, and lastClearance is the header of the latest call.
	sessionCount  atomic.Int32
	lastClearance atomic.Value
}

// restart discards the server's sessions.
func (r *remoteServer) restart() {
	server := newToolServer(r.log, r.CloseClientConnections, nil)
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			switch method {
			case "initialize":
				r.sessionCount.Add(1)
			case "tools/call":
				r.lastClearance.Store(request.GetExtra().Header.Get("Devir-Clearance"))
			}
			return next(ctx, method, request)
		}
	})
	options := &mcp.StreamableHTTPOptions{Stateless: r.isStateless, PropagateRequestCancellation: true}
	r.handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options))
}

func startRemote(t *testing.T, isStateless bool) (fixture, *remoteServer) {
	r := &remoteServer{log: callLog(t.TempDir()), isStateless: isStateless}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) { r.handler.Load().ServeHTTP(w, request) }))
	r.restart()
	// Server.Close would wait for the handlers of tools that never return.
	t.Cleanup(func() { _ = r.Config.Close() })
	return newFixture(t, r.log, ", mcp: {url: "+r.URL+"}"), r
}

// startStdio returns the fixture, and the path of the file that receives the server's stderr.
func startStdio(t *testing.T) (f fixture, stderrPath string) {
	f = newFixture(t, callLog(t.TempDir()), "")
	stderr, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	f.RequireNoError(err)
	agent := f.ClientFor("tools")
	config := mcpworker.Config{Command: []string{os.Args[0], serveArgument, string(f.log)}, Stderr: stderr}
	config.Work.Abort = t.Context().Done()
	var worker sync.WaitGroup
	worker.Go(func() {
		if err := mcpworker.Run(t.Context(), agent, config); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		worker.Wait()
		_ = stderr.Close()
	})
	return f, stderr.Name()
}

// callTool delegates skill, and waits for state. It returns the delegation as the operator sees it.
func (f fixture) callTool(skill, input string, state schemas.State) *schemas.Delegation {
	f.T.Helper()
	d := f.Delegate("ann", "tools", skill, input)
	f.WaitForState(d, state)
	return f.GetDelegation(schemas.Operator, d.ID)
}
