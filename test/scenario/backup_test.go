package scenario

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"testing"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/server/app"
	"github.com/devir-dev/devir/internal/server/backup"
	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/internal/testing/subprocess"
	"github.com/devir-dev/devir/schemas"
)

func ignoreProgress(int64, int64) {}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	expect.NoError(t, err)
	return content
}

func writeBackup(t *testing.T, dataDir string) (file string) {
	t.Helper()
	var content bytes.Buffer
	_, err := backup.Write(t.Context(), dataDir, &content, ignoreProgress)
	expect.NoError(t, err)
	file = filepath.Join(t.TempDir(), "backup")
	expect.NoError(t, os.WriteFile(file, content.Bytes(), 0o600))
	return file
}

func getBackupError(t *testing.T, dataDir string) string {
	_, err := backup.Write(t.Context(), dataDir, io.Discard, ignoreProgress)
	return fmt.Sprint(err)
}

func restoreBackup(t *testing.T, file string) (dataDir string, summary backup.Summary) {
	t.Helper()
	dataDir = t.TempDir()
	summary, err := backup.Restore(t.Context(), file, dataDir, ignoreProgress)
	expect.NoError(t, err)
	return dataDir, summary
}

// startWithTwoBlocks stores 10 MB of incompressible results, which exceeds one block and the window of a snapshot.
func startWithTwoBlocks(t *testing.T) *servertest.Env {
	// NATS ends a snapshot that its shutdown interrupts only after a timeout, which the check for leaks would report.
	t.Cleanup(func() { waitForSnapshotsToEnd(t) })
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	random := make([]byte, 300_000)
	for range 25 {
		_, _ = rand.Read(random) // It never fails.
		submitRequest(e, "1")
		e.CompleteJob(e.TakeJob("b"), `{"out":"`+base64.StdEncoding.EncodeToString(random)+`"}`)
	}
	return e
}

func waitForSnapshotsToEnd(t *testing.T) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), servertest.WaitTimeout)
	defer cancel()
	expect.NoError(t, subprocess.WaitUntil(ctx, "no snapshot is running", func() bool {
		var stacks bytes.Buffer
		expect.NoError(t, pprof.Lookup("goroutine").WriteTo(&stacks, 1))
		return !bytes.Contains(stacks.Bytes(), []byte("streamSnapshot"))
	}))
}

func TestBackupFailsOnADamagedSealedBlock(t *testing.T) {
	e := startWithTwoBlocks(t)
	path := globDataDir(e, streamBlocks)[0]
	original := readFile(t, path)
	// A start would detect the damage, so each case writes it while a NATS server runs without services.
	e.Stop()
	dir, err := datadir.Open(e.DataDir)
	e.RequireNoError(err)
	for name, offset := range map[string]int{"record length": 2, "payload": len(original) / 2, "last checksum": len(original) - 1} {
		t.Run(name, func(t *testing.T) {
			copied := t.TempDir()
			expect.NoError(t, os.CopyFS(copied, os.DirFS(dir.Path)))
			relative, err := filepath.Rel(dir.Path, path)
			expect.NoError(t, err)
			serveStreamOnly(t, copied, 0)
			damaged := bytes.Clone(original)
			damaged[offset] ^= 1
			expect.NoError(t, os.WriteFile(filepath.Join(copied, relative), damaged, 0o600))
			// At startup NATS reads the events in the duplicate window, and may keep their intact block behind
			// a weak pointer. A backup from that cache is valid, so the cache is collected first.
			runtime.GC()
			// The first read changes the server's cache, and may truncate the block.
			for range 2 {
				expect.Contains(t, getBackupError(t, copied), "no backup was written", "the stream is damaged")
			}
		})
	}
}

// serveStreamOnly runs a NATS server without services on dataDir. With replicas > 0 it acts as an external server.
func serveStreamOnly(t *testing.T, dataDir string, replicas int) {
	t.Helper()
	dir, err := datadir.Create(dataDir)
	expect.NoError(t, err)
	server, err := natsserver.StartEmbedded(dir, "127.0.0.1:0", natsserver.TLS{}, slog.New(slog.DiscardHandler))
	expect.NoError(t, err)
	t.Cleanup(server.Close)
	url, err := server.Listen()
	expect.NoError(t, err)
	expect.NoError(t, dir.WriteServerFile(datadir.ServerInfo{NATSURL: url, Replicas: replicas}))
}

func TestBackupEndsWhenItsServerStops(t *testing.T) {
	e := startWithTwoBlocks(t)
	_, err := backup.Write(t.Context(), e.DataDir, io.Discard, func(done, _ int64) {
		if done == 1 {
			e.Stop()
		}
	})
	expect.Contains(t, fmt.Sprint(err), "no backup was written")
	expect.NotContains(t, err.Error(), "deadline exceeded", "damaged")
}

func TestBackupNeedsTheCurrentSigningKey(t *testing.T) {
	e, _ := startInFlightWork(t)
	path := filepath.Join(e.DataDir, datadir.TrailKeyFile)
	retired := readFile(t, path)
	_, err := e.ClientFor(schemas.Operator).RotateKey(t.Context(), "")
	e.RequireNoError(err)
	writeBackup(t, e.DataDir)
	e.RequireNoError(os.WriteFile(path, retired, 0o600))
	expect.Contains(t, getBackupError(t, e.DataDir), "has been retired")
	e.RequireNoError(os.WriteFile(path, retired[:len(retired)/2], 0o600))
	expect.Contains(t, getBackupError(t, e.DataDir), "is damaged")
	e.RequireNoError(os.Remove(path))
	expect.Contains(t, getBackupError(t, e.DataDir), "is missing")
}

func TestRestorePausesAllUntilOperatorResumes(t *testing.T) {
	e, work := startInFlightWork(t)
	adminToken := e.GetToken("chief")
	_, err := e.ClientFor(schemas.Operator).IssueSignInLink(t.Context(), "legal", schemas.Duration(time.Hour))
	e.RequireNoError(err)
	tokens, err := e.ClientFor(schemas.Operator).ListTokens(t.Context())
	e.RequireNoError(err)
	dataDir, summary := restoreBackup(t, writeBackup(t, e.DataDir))
	expect.Equal(t, "queued jobs", summary.QueuedJobs, 1)
	expect.Equal(t, "running jobs", summary.RunningJobs, 1)
	expect.Equal(t, "open asks", summary.OpenAsks, 1)
	expect.Equal(t, "tokens", summary.Tokens, len(tokens)-1)

	e = servertest.Open(t, nil, dataDir)
	e.Restart()
	tokens, err = e.ClientFor(schemas.Operator).ListTokens(t.Context())
	e.RequireNoError(err)
	expect.Equal(t, "tokens without the link", len(tokens), summary.Tokens)
	status, err := e.ClientFor(schemas.Operator).GetStatus(t.Context())
	e.RequireNoError(err)
	expect.Equal(t, "restored_to", status.Paused.RestoredTo, summary.LastEventTime)
	e.CompleteJob(work.running, `{}`)
	e.RequireNoJob("b")
	requireFinalState(e, submitRequest(e, "0"), schemas.Denied, schemas.ReasonPaused)

	admin, err := client.Connect(client.Config{URL: e.URL, Token: adminToken})
	e.RequireNoError(err)
	defer admin.Close()
	_, err = admin.PauseAgents(t.Context(), schemas.PauseRequest{All: true})
	e.RequireNoError(err)
	_, err = admin.ResumeAgents(t.Context(), schemas.PauseRequest{All: true})
	e.RequireErrorCode(err, schemas.CodeForbidden)
	resumeAll(e)
	expect.Equal(t, "the next job", e.TakeJob("b").ID, work.queued.ID)
	_, err = admin.ResumeAgents(t.Context(), schemas.PauseRequest{All: true})
	e.RequireNoError(err)
}

func TestRestoreCanBeRepeatedAfterInterruption(t *testing.T) {
	e, _ := startInFlightWork(t)
	file, dataDir := writeBackup(t, e.DataDir), t.TempDir()
	serveStreamOnly(t, dataDir, 1)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := backup.Restore(ctx, file, dataDir, func(done, total int64) {
		if done == total-1 {
			cancel()
		}
	})
	expect.Contains(t, fmt.Sprint(err), "could not be restored")
	_, err = app.StartService(t.Context(), app.Config{DataDir: dataDir}, schemas.PolicyChecker, "")
	expect.Contains(t, fmt.Sprint(err), "has not finished")

	_, err = backup.Restore(t.Context(), file, dataDir, ignoreProgress)
	e.RequireNoError(err)
	service, err := app.StartService(t.Context(), app.Config{DataDir: dataDir}, schemas.PolicyChecker, "")
	e.RequireNoError(err)
	e.RequireNoError(service.Close())
}

// format1.backup was written by the release with format 1, from the data in format1.zip. Never regenerate it.
func TestFormat1BackupRestoresAsFormat2(t *testing.T) {
	t.Parallel()
	const file = "testdata/format1.backup"
	archive, err := zip.OpenReader(file)
	expect.NoError(t, err)
	defer archive.Close()
	format, err := fs.ReadFile(archive, datadir.FormatFile)
	expect.NoError(t, err)
	expect.Equal(t, "the backup's format", string(format), "1\n")

	dataDir, _ := restoreBackup(t, file)
	expect.Equal(t, "the restored format", string(readFile(t, filepath.Join(dataDir, datadir.FormatFile))), "2\n")
	e := servertest.Open(t, nil, dataDir)
	resumeAll(e)
	requireFinalState(e, submitRequest(e, "6"), schemas.Denied, schemas.ReasonRule)
	requireExtendsFormat1(e)
}
