//go:build node

package node

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

var printedConfiguration = regexp.MustCompile(`(?s)"url": "(.*?)".*?"Bearer (.*?)"`)

// devServer is `devir dev` in front of an official MCP server, whose agent is upstream.
type devServer struct {
	*proctest.Process
	dataDir string
	// variables tells mcp_proxy_client.ts what the server printed.
	variables []string
}

func startDevServer(t *testing.T, serverPackage string, arguments ...string) devServer {
	t.Helper()
	directory, natsAddress := filepath.Join(t.TempDir(), "org"), proctest.FindFreeAddress(t)
	script := "node_modules/@modelcontextprotocol/" + serverPackage + "/dist/index.js"
	process := proctest.StartAndWaitReady(t, proctest.Devir, append([]string{
		"dev", directory, "--nats-listen", natsAddress, "--http-listen", proctest.FindFreeAddress(t), "--agent", "upstream", "--", "node", script,
	}, arguments...)...)
	servertest.WaitUntil(t, "the link is printed", func() bool { return strings.Contains(process.Output(), "Sign in to the console") })
	printed := printedConfiguration.FindStringSubmatch(process.Output())
	return devServer{process, filepath.Join(directory, ".devir"), []string{
		"MCP_URL=" + printed[1], "TOKEN=" + printed[2], "NATS_URL=nats://" + natsAddress, "SERVER=" + script, "DEVIR=" + filepath.Join(proctest.BinDir, proctest.Devir),
	}}
}

func TestStockClientWritesAFileWithAnApprovalAndARestart(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"v1", "v2"} {
		t.Run(version, func(t *testing.T) {
			root, err := filepath.EvalSymlinks(t.TempDir())
			expect.NoError(t, err)
			server, file := startDevServer(t, "server-filesystem", root), filepath.Join(root, "note.txt")
			client := startProgram(t, buildNodeCommand("mcp_proxy_client.ts", "write", version), append(server.variables, "FILE="+file)...)
			expect.Equal(t, "the client's output", client.readLine(), "waiting")

			server.Kill()
			server.Restart()
			e := servertest.Attach(t, server.dataDir)
			asks := e.ListAsks("owner")
			expect.Equal(t, "the number of asks", len(asks), 1)
			e.WaitForState(e.ApproveAsk("owner", &schemas.Delegation{ID: asks[0].Delegation}), schemas.Completed)
			expect.NoError(t, os.WriteFile(file+".done", nil, 0o600))
			client.waitForOutput()

			writeCount := 0
			for d, err := range e.ClientFor("owner").ListDelegations(t.Context(), schemas.ListRequest{Skill: "write_file"}) {
				expect.NoError(t, err)
				writeCount += d.Attempt
			}
			expect.Equal(t, "the number of writes", writeCount, 1)
			expect.Equal(t, "the number of asks", len(e.ListAsks("owner")), 0)
		})
	}
}

func TestGovernedResultsEqualDirectResults(t *testing.T) {
	t.Parallel()
	server := startDevServer(t, "server-everything")
	for _, version := range []string{"v1", "v2"} {
		startProgram(t, buildNodeCommand("mcp_proxy_client.ts", "compare", version), server.variables...).waitForOutput()
	}
}
