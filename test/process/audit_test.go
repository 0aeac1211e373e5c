package process

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/schemas"
)

func TestCheckpointCoversWhatAnotherProcessAcknowledged(t *testing.T) {
	t.Parallel()
	processes, e := startSeparateProcesses(t)
	operator := e.ClientFor(schemas.Operator)
	key, err := operator.GetSigningKey(t.Context())
	e.RequireNoError(err)
	var checkpoint *schemas.Checkpoint
	for round := range 10 {
		if round == 5 {
			processes[schemas.AuditWriter].Kill()
			processes[schemas.AuditWriter].Restart()
		}
		e.WaitForAsk("hr_manager", requestPositions(e, "9"))
		stored := len(e.ReadEvents())
		checkpoint, err = operator.GetCheckpoint(t.Context(), schemas.CheckpointRequest{})
		e.RequireNoError(err)
		if checkpoint.Size < int64(stored) {
			t.Fatalf("the checkpoint covers %d of %d events", checkpoint.Size, stored)
		}
	}

	kept, export := filepath.Join(t.TempDir(), "checkpoint"), filepath.Join(t.TempDir(), "export")
	e.RequireNoError(os.WriteFile(kept, []byte(checkpoint.Text), 0o600))
	next := strings.TrimSpace(proctest.RunDevir(t, 0, "audit", "key", "--rotate", "--data", e.DataDir))
	proctest.RunDevir(t, 0, "audit", "export", export, "--data", e.DataDir)
	expect.Contains(t, proctest.RunDevir(t, 0, "audit", "verify", export, "--checkpoint", kept, "--key", next), "Verified")
	expect.Contains(t, proctest.RunDevir(t, 0, "audit", "verify", export, "--checkpoint", kept, "--key", key.Key), "handed over")
}
