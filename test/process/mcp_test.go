package process

import (
	"encoding/json/jsontext"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/devir-dev/devir/internal/cli/mcptransport"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/schemas"
)

func TestMCPStdioSurvivesAServerKill(t *testing.T) {
	t.Parallel()
	server, e := startSingleProcess(t, t.TempDir())
	ctx := proctest.NewWaitContext(t)
	cmd := exec.CommandContext(ctx, filepath.Join(proctest.BinDir, proctest.Devir), "mcp")
	cmd.Env, cmd.Stderr = append(os.Environ(), "DEVIR_URL="+e.URL, "DEVIR_TOKEN="+e.GetToken("HR_assistant")), t.Output()
	session, err := mcptransport.Open(ctx, &mcp.CommandTransport{Command: cmd})
	e.RequireNoError(err)
	worker := mcptransport.NewClient(session, "HR_assistant")

	d := requestPositions(e, "1")
	job, err := worker.Take(ctx, schemas.Take{})
	e.RequireNoError(err)
	server.Kill()
	server.Restart()
	_, err = worker.Complete(ctx, job, jsontext.Value(onePosting))
	e.RequireNoError(err)
	e.WaitForState(d, schemas.Completed)
	// Close reports the exit status of a process whose input has ended.
	e.RequireNoError(session.Close())
}
