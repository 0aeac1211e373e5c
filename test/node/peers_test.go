//go:build node

package node

import (
	"path/filepath"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestA2ALinksJavaScriptClientToJavaScriptServer(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ client, server, binding string }{
		"JSONRPC":    {"a2a_client.ts", "a2a_server.ts", "JSONRPC"},
		"HTTP+JSON":  {"a2a_client.ts", "a2a_server.ts", "HTTP+JSON"},
		"0.3 to 1.0": {"a2a_v03_client.ts", "a2a_server.ts", "JSONRPC"},
		"1.0 to 0.3": {"a2a_client.ts", "a2a_v03_server.ts", "JSONRPC"},
	} {
		t.Run(name, func(t *testing.T) {
			e := startServer(t)
			server := startProgram(t, buildNodeCommand(c.server, c.binding))
			files := servertest.EditOrgFile(t, servertest.LoadExampleOrg(t, "hiring"), "org.yaml", "  HR_assistant:\n", "  HR_assistant:\n    a2a: {url: "+server.readLine()+"}\n")
			e.ApplyOrg(servertest.EditOrgFile(t, files, "agents/HR_assistant/policy.md", "capacity: 3", "capacity: 3\nplain_text: query_salary.title"))

			client := startProgram(t, buildNodeCommand(c.client, c.binding), "HTTP_URL="+e.HTTPURL, "REQUESTER="+e.GetToken(requester))
			approveFirst(e)
			client.waitForOutput()
			expect.Equal(t, "the server's output", server.readLine(), "cancelled")
		})
	}
}

func TestTypeScriptMCPClients(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"v1", "v2"} {
		t.Run(version, func(t *testing.T) {
			e := startServer(t)
			client := startProgram(t, buildNodeCommand("mcp_client.ts", version, filepath.Join(proctest.BinDir, proctest.Devir)),
				"HTTP_URL="+e.HTTPURL, "NATS_URL="+e.URL, "REQUESTER="+e.GetToken(requester), "WORKER="+e.GetToken(worker))
			d := approveFirst(e)
			client.waitForOutput()
			e.WaitForState(d, schemas.Completed)
		})
	}
}
