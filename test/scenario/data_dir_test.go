package scenario

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/server/app"
	"github.com/devir-dev/devir/internal/server/backup"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// inFlightWork holds a token, an open ask, and a delegation in each main state.
type inFlightWork struct {
	token                             string
	asked, queued, running, completed *schemas.Delegation
	ask                               *schemas.Ask
}

func startInFlightWork(t *testing.T) (*servertest.Env, inFlightWork) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("capacity: 1", "total(n, 30 days) > 10 | deny", "n == 4 | approve: legal")))
	submitRequest(e, "1")
	work := inFlightWork{token: e.GetToken("a"), completed: completeNextJob(e)}
	submitRequest(e, "1")
	work.running, work.queued, work.asked = e.TakeJob("b"), submitRequest(e, "2"), submitRequest(e, "4")
	work.ask = e.WaitForAsk("legal", work.asked)
	return e, work
}

// completeAll checks that all of work is intact, and completes its open delegations.
func (work inFlightWork) completeAll(e *servertest.Env) {
	e.T.Helper()
	requester, err := client.Connect(client.Config{URL: e.URL, Token: work.token})
	e.RequireNoError(err)
	requester.Close()
	expect.Equal(e.T, "headroom", getHeadroom(e), 2)
	expect.Equal(e.T, "the closed delegation", e.GetDelegation("a", work.completed.ID).State, schemas.Completed)
	ask := e.WaitForAsk("legal", work.asked)
	expect.Equal(e.T, "the ask's id", ask.ID, work.ask.ID)
	expect.Equal(e.T, "the ask's deadline", ask.Deadline, work.ask.Deadline)
	e.ApproveAsk("legal", work.asked)
	e.RequireNoJob("b")
	expect.Equal(e.T, "the running job", e.CompleteJob(work.running, `{}`).State, schemas.Completed)
	expect.Equal(e.T, "the first job in the queue", completeNextJob(e).ID, work.queued.ID)
	expect.Equal(e.T, "the second job in the queue", completeNextJob(e).ID, work.asked.ID)
}

func resumeAll(e *servertest.Env) {
	e.T.Helper()
	_, err := e.ClientFor(schemas.Operator).ResumeAgents(e.T.Context(), schemas.PauseRequest{All: true})
	e.RequireNoError(err)
}

func globDataDir(e *servertest.Env, pattern string) []string {
	e.T.Helper()
	paths, err := filepath.Glob(filepath.Join(e.DataDir, pattern))
	e.RequireNoError(err)
	if len(paths) == 0 {
		e.T.Fatalf("no file matches %s", pattern)
	}
	return paths
}

const streamBlocks = "jetstream/DEVIR/streams/DELEGATION/msgs/*.blk"

func getStartError(t *testing.T, data string) string {
	t.Helper()
	n, err := app.StartAll(t.Context(), app.Config{DataDir: data, NATSListen: "127.0.0.1:0"})
	if err == nil {
		t.Fatalf("the server started (and closed with %v)", n.Close())
	}
	return err.Error()
}

func TestStartRebuildsDeletedCheckpoint(t *testing.T) {
	e, work := startInFlightWork(t)
	e.Stop()
	e.RequireNoError(os.Remove(globDataDir(e, "checkpoint-*.db")[0]))
	e.Start()
	work.completeAll(e)
}

func TestBackupOfRunningServerRestores(t *testing.T) {
	e, work := startInFlightWork(t)
	var copied bytes.Buffer
	events, err := backup.Write(t.Context(), e.DataDir, &copied, func(int64, int64) {})
	e.RequireNoError(err)
	expect.Equal(t, "events", int(events), len(e.ReadEvents()))
	restore := func(content []byte, data string) error {
		file := filepath.Join(t.TempDir(), "backup")
		e.RequireNoError(os.WriteFile(file, content, 0o600))
		_, err := backup.Restore(t.Context(), file, data, func(int64, int64) {})
		return err
	}
	expect.Contains(t, fmt.Sprint(restore(copied.Bytes(), e.DataDir)), "not empty")

	data, flipped := t.TempDir(), bytes.Clone(copied.Bytes())
	flipped[500] ^= 1
	expect.Contains(t, fmt.Sprint(restore(flipped, data)), "could not be restored")
	expect.Contains(t, fmt.Sprint(restore(flipped[:len(flipped)/2], data)), "not a whole Devir backup")
	e.RequireNoError(restore(copied.Bytes(), data))
	restored := servertest.Open(t, nil, data)
	resumeAll(restored)
	work.completeAll(restored)
}

func TestStartFailsUntilDamagedCheckpointIsRemoved(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"shortened":   func(data []byte) []byte { return data[:20_000] },
		"overwritten": func(data []byte) []byte { return bytes.Repeat([]byte("x"), len(data)) },
		"wiped":       func(data []byte) []byte { clear(data[2*os.Getpagesize():]); return data },
	} {
		t.Run(name, func(t *testing.T) {
			e, work := startInFlightWork(t)
			e.Stop()
			path := filepath.Join(e.DataDir, "checkpoint-all.db")
			e.RequireNoError(os.WriteFile(path, damage(readFile(t, path)), 0o600))
			expect.Contains(t, getStartError(t, e.DataDir), "checkpoint-all.db is damaged")
			e.RequireNoError(os.Remove(path))
			e.Start()
			work.completeAll(e)
		})
	}
}

func TestStartFailsOnFilesFromAnotherDataDir(t *testing.T) {
	for _, name := range []string{trailDir, "jetstream", "checkpoint-all.db"} {
		t.Run(name, func(t *testing.T) {
			e, _ := startInFlightWork(t)
			other := servertest.New(t, e.Org)
			other.Stop()
			e.Stop()
			e.RequireNoError(os.RemoveAll(filepath.Join(e.DataDir, name)))
			e.RequireNoError(os.Rename(filepath.Join(other.DataDir, name), filepath.Join(e.DataDir, name)))
			expect.Contains(t, getStartError(t, e.DataDir), "differ")
		})
	}
}

func TestStartRejectsNewerFormatWithoutChanges(t *testing.T) {
	e, _ := startInFlightWork(t)
	e.Stop()
	e.RequireNoError(os.WriteFile(filepath.Join(e.DataDir, "FORMAT"), []byte("3\n"), 0o600))
	listFiles := func() (text string) {
		e.RequireNoError(filepath.Walk(e.DataDir, func(path string, info fs.FileInfo, err error) error {
			text += fmt.Sprintln(path, info.Size(), info.ModTime())
			return err
		}))
		return text
	}
	before := listFiles()
	expect.Contains(t, getStartError(t, e.DataDir), "format 3", "newer devir")
	expect.Equal(t, "the data directory", listFiles(), before)
}
