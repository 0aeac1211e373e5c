package connector

import (
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/connector/clearance"
	"github.com/devir-dev/devir/services/gateway/inprocess"
)

const (
	// retryInterval is the delay before a failed call to the gateway, or a retryable Transport.Send, is repeated.
	retryInterval = 500 * time.Millisecond
	// lateResultWindow is how long after its attempt ended a task is still cancelled and polled for a late result.
	lateResultWindow = time.Hour
)

// agentWorker takes and dispatches the jobs of one remote agent, for one org.Remote and one term.
// The gateway enforces the agent's capacity on its takes, as for any other worker.
type agentWorker struct {
	// gateway is a client that acts as the agent.
	gateway *client.Client
	// instance identifies the connector's term in each take.
	instance  string
	remote    org.Remote
	transport Transport
	// getPolicy returns the agent's current policy, or nil if the agent has just been removed.
	getPolicy func() *policy.Policy
	log       *slog.Logger
	recoverer *recovery.Recoverer

	// stop cancels the context of run. goroutines counts run and all that it starts.
	stop       context.CancelCauseFunc
	goroutines sync.WaitGroup
	// idleLoops counts the takeJobs goroutines that have no job, and busyLoops those that have one.
	idleLoops, busyLoops atomic.Int32
}

// run resumes the jobs of earlier terms, and then takes new ones until ctx is done.
func (w *agentWorker) run(ctx context.Context) {
	for _, job := range w.listDispatchedJobs(ctx, schemas.Filter{State: schemas.Running}) {
		a := &attempt{agentWorker: w, job: job}
		w.goroutines.Go(func() { a.runRecovered(ctx, func() { a.resumeTask(ctx) }) })
	}
	w.goroutines.Go(func() { w.cancelOrphanedTasks(ctx) })
	w.idleLoops.Store(1)
	w.takeJobs(ctx)
}

// takeJobs takes one job at a time and runs it to its outcome. It starts another loop while idleLoops < busyLoops,
// so that concurrent takes share commits. A loop whose take returns nothing exits, unless it is the last idle one.
func (w *agentWorker) takeJobs(ctx context.Context) {
	for ctx.Err() == nil {
		// A change of routes does not stop the worker, whose calls may be in progress. The gateway refuses a take that names earlier routes.
		take := schemas.Take{Wait: inprocess.LongPollTimeout, Sender: w.instance, Remote: w.remote.FormatSettings(w.getPolicy().RoutesDigest())}
		job, err := callGateway(ctx, func(key client.Option) (*schemas.Delegation, error) { return w.gateway.Take(ctx, take, key) })
		idleCount := w.idleLoops.Add(-1)
		switch {
		case job != nil && job.State == schemas.Running:
			busyCount := w.busyLoops.Add(1)
			if idleCount < busyCount {
				w.idleLoops.Add(1)
				w.goroutines.Go(func() { w.takeJobs(ctx) })
			}
			a := &attempt{agentWorker: w, job: job}
			a.runRecovered(ctx, func() { a.dispatchJob(ctx) })
			w.busyLoops.Add(-1)
		case idleCount > 0:
			return
		case err != nil:
			// The term or the organisation has changed, and the Connector is about to stop this worker or update its policy.
			retry.Sleep(ctx, retryInterval)
		}
		w.idleLoops.Add(1)
	}
}

// listDispatchedJobs returns the agent's jobs that match filter and were taken by a connector.
func (w *agentWorker) listDispatchedJobs(ctx context.Context, filter schemas.Filter) []*schemas.Delegation {
	filter.To = w.gateway.ID()
	jobs, _ := callGateway(ctx, func(client.Option) ([]*schemas.Delegation, error) { // It fails only when ctx is done.
		return client.Collect(w.gateway.ListDelegations(ctx, schemas.ListRequest{Filter: filter}), 0)
	})
	return slices.DeleteFunc(jobs, func(job *schemas.Delegation) bool { return job.Remote == nil || job.To != filter.To })
}

// cancelOrphanedTasks cancels the tasks of jobs that were cancelled or expired within lateResultWindow, since
// the previous leader may not have. It collects the results of those that complete anyway.
func (w *agentWorker) cancelOrphanedTasks(ctx context.Context) {
	for _, state := range []schemas.State{schemas.Cancelled, schemas.Expired} {
		for _, job := range w.listDispatchedJobs(ctx, schemas.Filter{State: state, Since: time.Now().Add(-lateResultWindow)}) {
			if job.Remote.Task == "" || job.Remote.URL != w.remote.URL {
				continue
			}
			a, ctx := &attempt{agentWorker: w, job: job}, clearance.WithJob(ctx, job)
			a.runRecovered(ctx, func() { a.cancelTask(ctx, job.Remote.Task) })
			w.goroutines.Go(func() { a.runRecovered(ctx, func() { a.collectLateResult(ctx, job.Remote.Task) }) })
		}
	}
}

// callGateway repeats call, with one idempotency key, while the gateway is unavailable or overloaded and ctx is not done.
func callGateway[T any](ctx context.Context, call func(key client.Option) (T, error)) (T, error) {
	key := client.Key(rand.Text())
	isRetryable := func(err error) bool {
		return client.CodeOf(err) == schemas.CodeUnavailable || client.CodeOf(err) == schemas.CodeSlowDown
	}
	return retry.DoValue(ctx, retry.Policy{Interval: retryInterval, IsRetryable: isRetryable}, func() (T, error) { return call(key) })
}
