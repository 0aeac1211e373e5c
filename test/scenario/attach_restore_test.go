package scenario

import (
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func submitWithAttach(e *servertest.Env) *schemas.Delegation {
	e.T.Helper()
	return submitRequest(e, "1", func(r *schemas.Request) { r.Attach = true })
}

func TestRequestAttachesAfterRestore(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	original := submitWithAttach(e)
	completeNextJob(e)
	e.WaitForState(original, schemas.Completed)
	dataDir, _ := restoreBackup(t, writeBackup(t, e.DataDir))

	restored := servertest.Open(t, nil, dataDir)
	resumeAll(restored)
	expect.Equal(t, "id after the restore", submitWithAttach(restored).ID, original.ID)
	restored.Restart()
	expect.Equal(t, "id after a start from the checkpoint", submitWithAttach(restored).ID, original.ID)
	restored.RequireNoJob("b")
}

func TestExportWithoutContentOmitsAttachSecret(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	submitWithAttach(e)
	var secret string
	e.RequireNoError(e.App.Gateway().ReadState(func(v *engine.ReadTx) { secret = v.Global.AttachSecret }))
	expect.Equal(t, "length of 128 bits in base64", len(secret), 22)
	var export strings.Builder
	e.RequireNoError(e.ClientFor(schemas.Operator).ExportTrail(t.Context(), &export, schemas.ExportRequest{NoContent: true}, nil))
	expect.Contains(t, export.String(), "attach_key")
	expect.NotContains(t, export.String(), secret)
}
