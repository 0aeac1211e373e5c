package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/devir-dev/devir/schemas"
)

// WorkConfig configures Work. Its zero value suits most workers.
type WorkConfig struct {
	// Parallel is the maximum number of jobs that this call of Work runs at once. The default, 0, leaves only the capacity in the
	// agent's policy, which Devir enforces across all its workers.
	Parallel int
	// JobTokens gives each Job a Token, for code that should not hold the agent's own.
	JobTokens bool
	// Abort, once closed, ends Work without a drain: the handlers' contexts end
	// with the cause ErrAborted, and those that return an error fail their attempts.
	Abort <-chan struct{}
	// Logger receives each attempt's outcome, and the errors that Work retries. It defaults to none.
	Logger *slog.Logger
}

// ErrAborted is the cause of a Handler's context after WorkConfig.Abort is closed.
var ErrAborted = errors.New("the worker was stopped")

// Work takes the caller's jobs, runs handler on each in its own goroutine, and renews their leases. It retries across restarts of
// Devir.
//
// When ctx ends it drains: it takes no more jobs, waits for the running handlers, and returns nil. It drains and returns an error
// if a take fails permanently, as after a revoked token.
func (c *Client) Work(ctx context.Context, handler Handler, config WorkConfig) error {
	w := &worker{client: c, handler: handler, config: config, activeJobs: map[*Job]bool{}}
	w.log = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	w.takeCtx, w.drain = context.WithCancel(ctx)
	defer w.drain()
	w.runCtx, w.abort = context.WithCancelCause(context.WithoutCancel(ctx))
	defer w.abort(nil)

	listenCtx, stop := c.lifetime.bindContext(w.runCtx)
	defer stop()
	if err := c.transport.Listen(listenCtx, w.handlePush); err != nil {
		return fmt.Errorf("subscribing to the inbox: %w", err)
	}
	go w.waitForAbort()

	w.idleLoopCount = 1
	w.loops.Go(w.runLoop)
	w.loops.Wait()
	return w.err
}

// worker is one call of Work: a pool of loops, each of which takes a job and runs it.
// The pool grows with the work, so that a large capacity costs nothing while idle.
type worker struct {
	client  *Client
	handler Handler
	config  WorkConfig
	log     *slog.Logger

	// takeCtx ends with drain, and stops the takes. runCtx ends with abort, and is the parent of the handlers' contexts.
	takeCtx, runCtx context.Context
	drain           context.CancelFunc
	abort           context.CancelCauseFunc
	loops           sync.WaitGroup

	mu sync.Mutex
	// idleLoopCount counts the loops that hold no job.
	idleLoopCount int
	activeJobs    map[*Job]bool
	// stopSignalCount counts the PushStopped pushes and reconnections, each of which may have ended an attempt.
	stopSignalCount int
	// err is the permanent error that started the drain.
	err error
}

func (w *worker) runLoop() {
	for {
		signalCount := w.getStopSignalCount()
		job, err := w.takeJob()
		if job == nil {
			if w.exitLoopIfSurplus(err) {
				return
			}
			continue
		}
		// A job's PushStopped can arrive before the reply to its take.
		if w.registerJob(job) != signalCount {
			go job.checkAttempt()
		}
		_, _ = w.runAttempt(job) // runAttempt has logged the outcome.
		w.unregisterJob(job)
	}
}

// takeJob returns the next job, or nil if none came in time.
func (w *worker) takeJob() (*Job, error) {
	take, secret := schemas.Take{Wait: longPollTimeout}, ""
	if w.config.JobTokens {
		secret = schemas.NewSecret()
		take.JobToken = schemas.HashSecret(secret)
	}
	d, err := w.retryUntilDrain(func(key Option) (*schemas.Delegation, error) { return w.client.Take(w.takeCtx, take, key) })
	// A resent take can find that the attempt it started has ended meanwhile.
	if CodeOf(err) == schemas.CodeStaleAttempt {
		return nil, nil
	}
	if d == nil || d.State != schemas.Running {
		return nil, err
	}
	job := &Job{Delegation: d, client: w.client}
	if secret != "" {
		job.Token = schemas.JobCaller(w.client.id, d.ID) + "." + secret
	}
	job.ctx, job.stop = context.WithCancelCause(context.WithValue(w.runCtx, jobKey{}, job))
	return job, nil
}

// retryUntilDrain repeats a command under one key while its error is retryable, until the drain starts.
func (w *worker) retryUntilDrain(send func(key Option) (*schemas.Delegation, error)) (*schemas.Delegation, error) {
	key := Key(resolveKey(nil))
	for {
		d, err := send(key)
		if !isRetryable(err) || w.takeCtx.Err() != nil {
			return d, err
		}
		w.log.Warn("retrying", "error", err)
	}
}

// registerJob adds job to activeJobs, starts another loop if fewer are idle than active, and returns stopSignalCount.
func (w *worker) registerJob(job *Job) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.activeJobs[job] = true
	w.idleLoopCount--
	if w.idleLoopCount < len(w.activeJobs) && (w.config.Parallel <= 0 || w.idleLoopCount+len(w.activeJobs) < w.config.Parallel) {
		w.idleLoopCount++
		w.loops.Go(w.runLoop)
	}
	return w.stopSignalCount
}

func (w *worker) unregisterJob(job *Job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.activeJobs, job)
	w.idleLoopCount++
}

// exitLoopIfSurplus reports whether a loop that got no job should exit. The last idle loop continues, unless err is not nil.
func (w *worker) exitLoopIfSurplus(err error) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil && w.takeCtx.Err() == nil {
		w.err = err
		w.drain()
	}
	if err == nil && w.idleLoopCount == 1 {
		return false
	}
	w.idleLoopCount--
	return true
}

func (w *worker) getStopSignalCount() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stopSignalCount
}

// checkActiveJobs calls checkAttempt for the active jobs with this id, or for all if id is empty.
func (w *worker) checkActiveJobs(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopSignalCount++
	for job := range w.activeJobs {
		if id == "" || job.ID == id {
			go job.checkAttempt()
		}
	}
}

// handlePush decodes only an event that could be a PushStopped, since every job causes a PushOffered.
func (w *worker) handlePush(event []byte) {
	if event == nil {
		w.checkActiveJobs("")
	} else if bytes.Contains(event, []byte(schemas.PushStopped)) {
		if push := decodePush(event); push.Type == schemas.PushStopped {
			w.checkActiveJobs(push.Delegation.ID)
		}
	}
}

// waitForAbort cancels runCtx when WorkConfig.Abort or the Client is closed.
func (w *worker) waitForAbort() {
	select {
	case <-w.config.Abort:
		w.drain()
		w.abort(ErrAborted)
	case <-w.client.lifetime.ctx.Done():
		w.abort(ErrClosed)
	case <-w.runCtx.Done():
	}
}
