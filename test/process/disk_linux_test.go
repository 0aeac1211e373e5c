package process

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// tryRequestPositions sends the same request each time.
func tryRequestPositions(ctx context.Context, e *servertest.Env) (*schemas.Delegation, error) {
	request := schemas.Request{To: "HR_assistant", Skill: "open_position", Input: jsontext.Value(`{"count":1}`), Task: strings.Repeat("x", 8<<10)}
	return e.ClientFor("recruitment_scheduler").Delegate(ctx, request, client.Key("retried"))
}

// requireRecovery checks that work goes on by itself, and that a job from before the failure was kept.
func requireRecovery(e *servertest.Env, job *schemas.Delegation) {
	e.T.Helper()
	servertest.WaitUntil(e.T, "requests are accepted again", func() bool {
		_, err := tryRequestPositions(e.T.Context(), e)
		return err == nil
	})
	e.WaitForState(e.CompleteJob(job, onePosting), schemas.Completed)
	e.CompleteJob(e.TakeJob("HR_assistant"), onePosting)
	e.RequireNoJob("HR_assistant")
	requireNoRepeatedEvents(e)
}

func TestFullDiskRefusesWorkAndRecovers(t *testing.T) {
	t.Parallel()
	disk := mountSmallDisk(t)
	_, e := startSingleProcess(t, filepath.Join(disk, "data"))
	d, job := requestPositions(e, "1"), e.TakeJob("HR_assistant")

	ballast := fillDisk(t, disk)
	_, err := tryRequestPositions(t.Context(), e)
	e.RequireErrorCode(err, schemas.CodeDiskFull)
	e.WaitForState(d, schemas.Running)
	e.RequireNoError(os.Remove(ballast))
	requireRecovery(e, job)
}

// A limit on file size makes the server's writes fail, as when a disk fills between the check and the write.
func TestFailedWriteLosesNothingAndRecovers(t *testing.T) {
	t.Parallel()
	server, e := startSingleProcess(t, t.TempDir())
	requestPositions(e, "1")
	job := e.TakeJob("HR_assistant")
	block, err := os.Stat(filepath.Join(e.DataDir, "jetstream/DEVIR/streams/DELEGATION/msgs/1.blk"))
	e.RequireNoError(err)
	limit := func(bytes uint64) {
		e.RequireNoError(unix.Prlimit(server.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
	}

	limit(uint64(block.Size()) + 100)
	trying, giveUp := context.WithCancel(t.Context())
	failed := make(chan error, 1)
	go func() {
		_, err := tryRequestPositions(trying, e)
		failed <- err
	}()
	servertest.WaitUntil(t, "a write fails", func() bool { return strings.Contains(server.Output(), "file too large") })
	giveUp()
	if <-failed == nil {
		t.Fatal("the request was acknowledged, though it could not be written")
	}
	limit(unix.RLIM_INFINITY)
	requireRecovery(e, job)
}

func TestControlCommandsAndReadsWorkOnAFullDisk(t *testing.T) {
	t.Parallel()
	disk := mountSmallDisk(t)
	server, e := startSingleProcess(t, filepath.Join(disk, "data"))
	ctx, operator := t.Context(), e.ClientFor(schemas.Operator)
	requestPositions(e, "1")
	job, waiting := e.TakeJob("HR_assistant"), requestPositions(e, "5")
	approver := waiting.WaitingFor[0]
	ask := e.WaitForAsk(approver, waiting)
	ballast := fillDisk(t, disk)

	checkReads := func() {
		t.Helper()
		_, err := operator.GetHistory(ctx, waiting.ID)
		e.RequireNoError(err)
		_, err = client.Collect(operator.ListAuditRecords(ctx, schemas.ListRequest{}), 0)
		e.RequireNoError(err)
		_, err = client.Collect(operator.ListOrgVersions(ctx), 0)
		e.RequireNoError(err)
		_, err = operator.GetCheckpoint(ctx, schemas.CheckpointRequest{})
		e.RequireNoError(err)
		e.RequireNoError(operator.ExportTrail(ctx, io.Discard, schemas.ExportRequest{}, func(int64, int64) {}))
	}
	_, err := e.ClientFor(approver).Reply(ctx, schemas.Reply{Ask: ask.ID, Decision: schemas.Approve})
	e.RequireNoError(err)
	e.WaitForState(waiting, schemas.Queued)
	_, err = tryRequestPositions(ctx, e)
	e.RequireErrorCode(err, schemas.CodeDiskFull)
	_, err = operator.PauseAgents(ctx, schemas.PauseRequest{All: true})
	e.RequireNoError(err)
	_, err = operator.RevokeToken(ctx, approver)
	e.RequireNoError(err)
	checkReads()

	server.Signal(os.Kill)
	server.WaitForExitCode()
	fillDisk(t, disk)
	server.Restart()
	e.CloseClients()
	operator = e.ClientFor(schemas.Operator)
	checkReads()
	_, err = operator.ResumeAgents(ctx, schemas.PauseRequest{All: true})
	e.RequireNoError(err)

	e.RequireNoError(os.Remove(ballast))
	e.WaitForState(e.CompleteJob(job, onePosting), schemas.Completed)
	requireNoRepeatedEvents(e)
}

func mountSmallDisk(t *testing.T) (directory string) {
	t.Helper()
	directory = t.TempDir()
	err := unix.Mount("tmpfs", directory, "tmpfs", 0, "size=48m")
	if err != nil {
		t.Skipf("NOT RUN: filling a real disk needs the right to mount a small one: %v", err)
	}
	t.Cleanup(func() { _ = unix.Unmount(directory, unix.MNT_DETACH) })
	return directory
}

// fillDisk leaves no free block in a directory from mountSmallDisk, and returns the file that took them.
func fillDisk(t *testing.T, directory string) (ballast string) {
	t.Helper()
	ballast = filepath.Join(directory, "ballast")
	err := os.WriteFile(ballast, make([]byte, 48<<20), 0o600)
	if !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("writing the ballast returned %v, expected ENOSPC", err)
	}
	return ballast
}
