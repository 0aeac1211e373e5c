package client_test

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestWorkMapsHandlerReturnToOutcome(t *testing.T) {
	f := newFixture(t, "capacity: 1")
	cases := map[string]struct {
		result any
		err    error
		state  schemas.State
		text   string
	}{
		"nothing":      {state: schemas.Completed, text: "{}"},
		"exact number": {result: jsontext.Value(`{"built":9007199254740993}`), state: schemas.Completed, text: "9007199254740993"},
		"map":          {result: map[string]int{"built": 2}, state: schemas.Completed, text: `"built":2`},
		"decline":      {err: client.Decline("not today"), state: schemas.Declined, text: "not today"},
		"escalate":     {err: client.Escalate("which site?"), state: schemas.Stuck, text: "which site?"},
		"error":        {err: errors.New("no bricks \xff" + strings.Repeat("é", schemas.MaxTextBytes)), state: schemas.Failed, text: "no bricks"},
		"panic":        {state: schemas.Failed, text: "panicked"},
		"not JSON":     {result: func() {}, state: schemas.Stuck, text: "cannot be encoded as JSON"},
		"too large":    {result: map[string]string{"built": strings.Repeat("x", schemas.MaxCommandBytes)}, state: schemas.Stuck, text: "rejected"},
		"too nested":   {result: jsontext.Value(strings.Repeat(`{"a":`, 50) + "1" + strings.Repeat("}", 50)), state: schemas.Stuck, text: "rejected"},
	}
	f.startWorker(client.WorkConfig{}, func(_ context.Context, job *client.Job) (any, error) {
		if job.Task == "panic" {
			panic("out of mortar")
		}
		return cases[job.Task].result, cases[job.Task].err
	})
	for name, expected := range cases {
		request := newBuildRequest("builder", `{}`)
		request.Task = name
		d := f.WaitForState(mustSucceed(f.planner.Delegate(t.Context(), request)), expected.state)
		if got := string(d.Result) + d.Message; !strings.Contains(got, expected.text) {
			t.Errorf("%s: got %.200q, expected it to contain %q", name, got, expected.text)
		}
	}
}

func TestWorkRunsInParallelUpToItsLimit(t *testing.T) {
	for name, c := range map[string]struct{ parallel, expected int }{"capacity": {0, 5}, "own limit": {2, 2}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "capacity: 5")
			var running atomic.Int64
			release := make(chan struct{})
			f.startWorker(client.WorkConfig{Parallel: c.parallel}, func(context.Context, *client.Job) (any, error) {
				defer running.Add(-1)
				if n := running.Add(1); n > int64(c.expected) {
					t.Errorf("%d jobs ran at once", n)
				}
				<-release
				return nil, nil
			})
			var all []*schemas.Delegation
			for range 12 {
				all = append(all, f.delegateBuild(`{}`))
			}
			servertest.WaitUntil(t, "every slot is full", func() bool { return running.Load() >= int64(c.expected) })
			close(release)
			for _, d := range all {
				f.WaitForState(d, schemas.Completed)
			}
		})
	}
}

func TestWorkStopsHandlerOnCancellation(t *testing.T) {
	f := newFixture(t, "capacity: 1")
	causes := make(chan error)
	f.startWorker(client.WorkConfig{}, func(ctx context.Context, _ *client.Job) (any, error) {
		<-ctx.Done()
		causes <- context.Cause(ctx)
		return nil, ctx.Err()
	})
	for range 10 {
		d := f.WaitForState(f.delegateBuild(`{}`), schemas.Running)
		mustSucceed(f.planner.CancelDelegation(t.Context(), d.ID, ""))
		if cause := <-causes; !errors.Is(cause, client.ErrStopped) {
			t.Fatalf("the cause is %v", cause)
		}
	}
}

func TestWorkDrainFinishesRunningJobsOnly(t *testing.T) {
	f := newFixture(t, "capacity: 1")
	started, release := make(chan struct{}), make(chan struct{})
	drain, wait := f.startWorker(client.WorkConfig{Parallel: 1}, func(ctx context.Context, _ *client.Job) (any, error) {
		close(started)
		<-release
		return nil, ctx.Err()
	})
	first, second := f.delegateBuild(`{}`), f.delegateBuild(`{}`)
	<-started
	drain()
	close(release)
	if err := wait(); err != nil {
		t.Fatal(err)
	}
	f.WaitForState(first, schemas.Completed)
	f.WaitForState(second, schemas.Queued)
}

func TestWorkAbortFailsRunningJobs(t *testing.T) {
	f := newFixture(t, "capacity: 1")
	abort := make(chan struct{})
	_, wait := f.startWorker(client.WorkConfig{Abort: abort}, func(ctx context.Context, _ *client.Job) (any, error) {
		close(abort)
		<-ctx.Done()
		return nil, ctx.Err()
	})
	d := f.delegateBuild(`{}`)
	if err := wait(); err != nil {
		t.Fatal(err)
	}
	d = f.WaitForState(d, schemas.Failed)
	if d.Message != client.ErrAborted.Error() {
		t.Errorf("the message is %q", d.Message)
	}
}

func TestWorkSurvivesServerRestart(t *testing.T) {
	f := newFixture(t, "capacity: 1")
	var runs atomic.Int64
	serverStopped := make(chan struct{})
	f.startWorker(client.WorkConfig{}, func(context.Context, *client.Job) (any, error) {
		runs.Add(1)
		<-serverStopped
		return nil, nil
	})
	d := f.WaitForState(f.delegateBuild(`{}`), schemas.Running)
	f.Stop()
	close(serverStopped)
	f.Start()
	f.WaitForState(d, schemas.Completed)
	f.WaitForState(f.delegateBuild(`{}`), schemas.Completed)
	if runs.Load() != 2 {
		t.Errorf("two jobs took %d runs", runs.Load())
	}
}

func TestWorkEndsWhenItsTokenIsRevoked(t *testing.T) {
	f := newFixture(t, "capacity: 1")
	f.builder = f.connectClient(client.Config{Token: f.GetToken("builder"), Patience: 200 * time.Millisecond})
	_, wait := f.startWorker(client.WorkConfig{}, func(context.Context, *client.Job) (any, error) { return nil, nil })
	f.WaitForState(f.delegateBuild(`{}`), schemas.Completed)
	mustSucceed(f.ClientFor(schemas.Operator).RevokeToken(t.Context(), "builder"))
	f.RequireErrorCode(wait(), schemas.CodeUnauthenticated)
}

func TestDelegateInHandlerSetsParent(t *testing.T) {
	f, ctx := newFixture(t, "capacity: 1"), t.Context()
	type handlerCall struct {
		ctx context.Context
		job *client.Job
	}
	jobs := make(chan handlerCall)
	f.startWorker(client.WorkConfig{JobTokens: true}, func(jobCtx context.Context, job *client.Job) (any, error) {
		jobs <- handlerCall{jobCtx, job}
		<-ctx.Done()
		return nil, nil
	})
	d := f.delegateBuild(`{}`)
	call := <-jobs

	_, err := f.builder.Delegate(ctx, newBuildRequest("helper", `{}`))
	f.RequireErrorCode(err, schemas.CodeParentRequired)
	jobClient := f.connectClient(client.Config{Token: call.job.Token})
	for _, child := range []*schemas.Delegation{
		mustSucceed(f.builder.Delegate(call.ctx, newBuildRequest("helper", `{}`))),
		mustSucceed(jobClient.Delegate(ctx, newBuildRequest("helper", `{}`))),
	} {
		expect.Equal(t, "child's parent", child.Parent, d.ID)
		expect.Equal(t, "child's requester", child.From, "builder")
	}
	_, err = jobClient.Take(ctx, schemas.Take{})
	f.RequireErrorCode(err, schemas.CodeForbidden)
}

func TestWorkReportsUsage(t *testing.T) {
	f := newFixture(t, "capacity: 1")
	release := make(chan struct{})
	f.startWorker(client.WorkConfig{}, func(ctx context.Context, job *client.Job) (any, error) {
		err := job.ReportUsage(ctx, schemas.Usage{Tokens: 10})
		select {
		case <-release:
		case <-ctx.Done():
		}
		return nil, errors.Join(err, job.SetUsage(schemas.Usage{Tokens: 5, Cost: "0.25", Currency: "usd"}))
	})
	d := mustSucceed(f.planner.Delegate(t.Context(), newBuildRequest("builder", `{}`)))
	servertest.WaitUntil(t, "the running job has usage", func() bool { return f.GetDelegation(d.From, d.ID).Usage != nil })
	close(release)
	expect.Equal(t, "usage", *f.WaitForState(d, schemas.Completed).Usage, schemas.Usage{Tokens: 10, Cost: "0.25", Currency: "USD"})
}
