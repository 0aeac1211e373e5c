package scenario

import (
	"archive/zip"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/devir-dev/devir/internal/server/backup"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// readBackupEvents returns the decompressed snapshot in a backup.
func readBackupEvents(t *testing.T, file string) string {
	archive, err := zip.OpenReader(file)
	expect.NoError(t, err)
	defer archive.Close()
	snapshot, err := archive.Open("stream.snapshot")
	expect.NoError(t, err)
	defer snapshot.Close()
	content, err := io.ReadAll(s2.NewReader(snapshot))
	expect.NoError(t, err)
	return string(content)
}

func completeWithResult(e *servertest.Env, result string) *schemas.Delegation {
	d := submitRequest(e, "1")
	e.CompleteJob(e.TakeJob("b"), result)
	return e.WaitForState(d, schemas.Completed)
}

func TestBackupHasEventsThatLeftTheStreamWithoutTheirContent(t *testing.T) {
	const expiredResult, keptResult = `{"out":"marker-of-expired-content"}`, `{"out":"kept"}`
	files := newOrgFiles(newWorkerPolicy(""))
	files["org.yaml"] += "retention: {content: 1 day}\n"
	e := startServer(t, files)
	expired := completeWithResult(e, expiredResult)
	keyText, checkpointText := signCheckpoint(e)
	e.AdvanceClock(e.Clock.Now().Add(25 * time.Hour))
	servertest.WaitUntil(t, "the delegation expires", func() bool { return e.GetDelegation(schemas.Operator, expired.ID).Erased })
	kept, erased := completeWithResult(e, keptResult), completeWithResult(e, erasedResult)
	eraseDelegation(e, erased)

	file := writeBackup(t, e.DataDir)
	expect.NotContains(t, readBackupEvents(t, file), erasedResult, expiredResult)
	dataDir, _ := restoreBackup(t, file)
	restored := servertest.Open(t, nil, dataDir)
	expect.Equal(t, "the expired delegation is erased", restored.GetDelegation(schemas.Operator, expired.ID).Erased, true)
	expect.Equal(t, "the erased delegation is erased", restored.GetDelegation(schemas.Operator, erased.ID).Erased, true)
	expect.Equal(t, "the kept result", string(restored.GetDelegation("a", kept.ID).Result), keptResult)
	requireExtendsCheckpoint(restored, keyText, checkpointText)
	eraseDelegation(restored, kept)
	expect.NotContains(t, readBackupEvents(t, writeBackup(t, dataDir)), keptResult)
}

func TestBackupIncludesAnErasureThatHappensDuringIt(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	erased := completeWithResult(e, erasedResult)
	keyText, checkpointText := signCheckpoint(e)
	var content bytes.Buffer
	_, err := backup.Write(t.Context(), e.DataDir, &content, func(done, _ int64) {
		if done == 1 {
			eraseDelegation(e, erased)
		}
	})
	e.RequireNoError(err)
	file := filepath.Join(t.TempDir(), "backup")
	e.RequireNoError(os.WriteFile(file, content.Bytes(), 0o600))
	dataDir, _ := restoreBackup(t, file)
	expect.NotContains(t, requireExtendsCheckpoint(servertest.Open(t, nil, dataDir), keyText, checkpointText), erasedResult)
}
