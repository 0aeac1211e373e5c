//go:build node

package node

import (
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/proctest"
)

func TestImportPublishedServices(t *testing.T) {
	t.Parallel()
	const servers = "node_modules/@modelcontextprotocol/server-"
	directory := t.TempDir()
	for _, arguments := range [][]string{
		{"mcp", directory, "--agent", "files", "--", "node", servers + "filesystem/dist/index.js", t.TempDir()},
		{"mcp", directory, "--agent", "everything", "--from", "assistant", "--", "node", servers + "everything/dist/index.js"},
		{"openapi", directory, "node_modules/@directus/specs/dist/openapi.json", "--agent", "cms", "--from", "assistant", "--server", "http://127.0.0.1:8055"},
	} {
		command := append([]string{"import"}, arguments...)
		expect.Contains(t, proctest.RunDevir(t, 0, command...), "needs approval", "read-only")
		expect.NotContains(t, proctest.RunDevir(t, 0, command...), "Added:", "Kept", "Wrote")
	}
	proctest.RunDevir(t, 0, "check", directory)
	for _, c := range []struct{ agent, skill, input, verdict string }{
		{"files", "read_text_file", `{"path": "a.txt", "head": 1}`, "allow"},
		{"files", "write_file", `{"path": "a.txt", "content": ""}`, "approve: owner"},
		{"files", "edit_file", `{"path": "a.txt", "edits": [{"oldText": "a", "newText": "b"}], "dryRun": true}`, "approve: owner"},
		{"everything", "get-sum", `{"a": -1, "b": 2.5}`, "allow"},
		{"cms", "getUsers", `{"limit": 1}`, "allow"},
		{"cms", "deleteUser", `{"id": "u1"}`, "approve: owner"},
	} {
		output := proctest.RunDevir(t, 0, "explain", directory, "--from", "assistant", "--to", c.agent, "--skill", c.skill, "--input", c.input)
		expect.Contains(t, output, "Verdict: "+c.verdict)
	}
}
