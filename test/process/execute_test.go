package process

import (
	"context"
	"encoding/json/jsontext"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestExecute(t *testing.T) {
	t.Parallel()
	files := servertest.EditOrgFile(t, servertest.LoadExampleOrg(t, "coding"), "agents/shell/policy.md", "capacity: 50", "capacity: 1")
	t.Run("one process", func(t *testing.T) { checkExecute(servertest.New(t, files)) })
	t.Run("separate processes", func(t *testing.T) {
		_, e := startSeparateProcesses(t)
		e.ApplyOrg(files)
		checkExecute(e)
	})
}

func checkExecute(e *servertest.Env) {
	checkExecuteRunsOnce(e)
	checkExecuteWaitsForSlot(e)
	checkExecuteStopsOnCancel(e)
}

func newBashRequest(command string) schemas.Request {
	return schemas.Request{To: "shell", Skill: "Bash", Input: jsontext.Value(`{"command":"` + command + `"}`), Execute: true}
}

// startExecute calls Execute on another goroutine, and returns a function that waits for its delegation.
func startExecute(e *servertest.Env, command string, handler client.Handler) (wait func() *schemas.Delegation) {
	ctx, coder, errs := proctest.NewWaitContext(e.T), e.ClientFor("coder"), make(chan error, 1)
	var final *schemas.Delegation
	go func() {
		var err error
		final, err = coder.Execute(ctx, newBashRequest(command), handler, client.Key(command))
		errs <- err
	}()
	return func() *schemas.Delegation {
		e.RequireNoError(<-errs)
		return final
	}
}

// checkExecuteRunsOnce has two callers with one key wait for an approval with an edit.
func checkExecuteRunsOnce(e *servertest.Env) {
	const command, editedInput = "git push -f", `{"command":"git push"}`
	var runCount atomic.Int32
	handler := func(_ context.Context, job *client.Job) (any, error) {
		runCount.Add(1)
		return map[string]any{"ran": job.Input}, nil
	}
	waitFirst, waitSecond := startExecute(e, command, handler), startExecute(e, command, handler)
	d := &schemas.Delegation{ID: schemas.CommandID("coder", command)}
	e.AnswerAsk("dev_lead", d, schemas.Reply{Decision: schemas.Approve, Input: jsontext.Value(editedInput)})
	expect.Equal(e.T, "first result", string(waitFirst().Result), `{"ran":`+editedInput+`}`)
	expect.Equal(e.T, "second state", waitSecond().State, schemas.Completed)
	expect.Equal(e.T, "runs", runCount.Load(), 1)
}

// checkExecuteWaitsForSlot uses plain long polls, and an absent requester's job at the head of the queue.
func checkExecuteWaitsForSlot(e *servertest.Env) {
	ctx, coder := proctest.NewWaitContext(e.T), e.ClientFor("coder")
	request := newBashRequest("first")
	request.Wait = schemas.Duration(time.Minute)
	first, err := coder.Delegate(ctx, request)
	e.RequireNoError(err)
	expect.Equal(e.T, "first started", first.Started, true)
	absent, err := coder.Delegate(ctx, newBashRequest("absent"))
	e.RequireNoError(err)

	request.Input = newBashRequest("second").Input
	replies := make(chan *schemas.Delegation, 1)
	go func() {
		second, _ := coder.Delegate(ctx, request, client.Key("second")) // After an error, second is nil.
		replies <- second
	}()
	servertest.WaitUntil(e.T, "the second request is queued", func() bool {
		second, err := e.ClientFor("it_lead").GetDelegation(ctx, schemas.CommandID("coder", "second"))
		return err == nil && second.State == schemas.Queued
	})
	_, err = coder.Complete(ctx, first, nil)
	e.RequireNoError(err)
	second := <-replies
	expect.Equal(e.T, "second has a reply", second != nil, true)
	expect.Equal(e.T, "second started", second.Started, true)
	_, err = coder.Complete(ctx, second, nil)
	e.RequireNoError(err)
	expect.Equal(e.T, "state of the absent requester's job", e.GetDelegation("it_lead", absent.ID).State, schemas.Queued)
}

func checkExecuteStopsOnCancel(e *servertest.Env) {
	manager := e.ClientFor("it_lead")
	var cause error
	final := startExecute(e, "cancelled", func(ctx context.Context, job *client.Job) (any, error) {
		_, _ = manager.CancelDelegation(ctx, job.ID, "") // The cancellation may end ctx before its own reply.
		<-ctx.Done()
		cause = context.Cause(ctx)
		return nil, ctx.Err()
	})()
	expect.Equal(e.T, "state", final.State, schemas.Cancelled)
	expect.Equal(e.T, "cause", cause, client.ErrStopped)
}

func TestExecuteCommand(t *testing.T) {
	t.Parallel()
	e := servertest.New(t, servertest.LoadExampleOrg(t, "coding"))
	for command, expected := range map[string]struct {
		exitCode int
		output   string
	}{"make": {0, `"started": true`}, "sudo make": {1, "No root access"}} {
		// cat returns the job as its result.
		cmd := exec.CommandContext(proctest.NewWaitContext(t), filepath.Join(proctest.BinDir, proctest.Devir),
			"execute", "shell", "Bash", "--json", "--input", string(newBashRequest(command).Input), "--", "cat")
		cmd.Env = append(os.Environ(), "DEVIR_URL="+e.URL, "DEVIR_TOKEN="+e.GetToken("coder"))
		output, _ := cmd.CombinedOutput() // The exit code is checked below.
		expect.Contains(t, string(output), expected.output)
		expect.Equal(t, "exit code for "+command, cmd.ProcessState.ExitCode(), expected.exitCode)
	}
}
