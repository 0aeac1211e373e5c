package process

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
)

func TestCommandIsStoppedWhenItsWorkerIsKilled(t *testing.T) {
	t.Parallel()
	_, e := startSingleProcess(t, t.TempDir())
	said := filepath.Join(t.TempDir(), "said")
	says := func(word string) func() bool {
		return func() bool { text, _ := os.ReadFile(said); return string(text) == word+"\n" }
	}
	const script = `trap 'echo stopped > "$0"; kill $!' TERM; sleep 300 & echo started > "$0"; wait`
	worker := exec.CommandContext(t.Context(), filepath.Join(proctest.BinDir, proctest.Devir), "work", "--", "sh", "-c", script, said)
	worker.Env = append(os.Environ(), "DEVIR_URL="+e.URL, "DEVIR_TOKEN="+e.GetToken("HR_assistant"))
	e.RequireNoError(worker.Start())
	t.Cleanup(func() { _ = worker.Wait() })
	requestPositions(e, "1")
	servertest.WaitUntil(t, "the command runs", says("started"))
	e.RequireNoError(worker.Process.Kill())
	servertest.WaitUntil(t, "the command is stopped", says("stopped"))
}
