package eventloop

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/internal/connctx"
	"github.com/devir-dev/devir/internal/core/commit"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/storage/stream"
)

var errReconnected = errors.New("the connection to the NATS server was lost and has been restored")

// Run serves ops until ctx is done, and then writes a final checkpoint. It returns
// early, with an error and without that checkpoint, if the stream or the state is damaged.
func (l *Loop) Run(ctx context.Context) error {
	err := l.runCycles(ctx)
	close(l.stopped)
	l.releaseLease()
	l.closeReader()
	l.submitMu.Lock()
	for len(l.ops) > 0 {
		l.machine.Submit(<-l.ops)
	}
	l.submitMu.Unlock()
	l.machine.Stop(ErrStopped)
	if err != nil {
		l.checkpoints.waitForWrite()
		return err
	}
	return l.checkpoints.writeRemaining()
}

func (l *Loop) runCycles(ctx context.Context) error {
	reconnects := l.Events.Conn.StatusChanged(nats.CONNECTED)
	defer l.Events.Conn.RemoveStatusListener(reconnects)
	timer := time.NewTimer(0)
	defer timer.Stop()
	// ctx does not cancel a cycle, so that a clean stop leaves no append with an unknown outcome. A disconnect does.
	cycleContexts := connctx.New(context.Background())
	if !l.isSingleWriter() {
		stopWatching := cycleContexts.WatchNATS(l.Events.Conn)
		defer stopWatching()
	}
	for {
		err := l.waitForInput(ctx, timer, reconnects)
		if err != nil || ctx.Err() != nil {
			return err
		}
		l.drainOps()
		if !time.Now().Before(l.retryAt) {
			l.machine.ScheduleRecovery()
		}
		err = l.runCycle(cycleContexts.Current())
		if err != nil {
			return err
		}
		if l.State.Err() != nil {
			return l.State.Err()
		}
		l.checkpoints.writeIfDue()
		l.State.CompressWaiting()
	}
}

// nextWakeTime returns the system time at which a cycle is due without further input, or zero if there is none.
func (l *Loop) nextWakeTime() time.Time {
	wakeAt := l.checkpoints.nextWriteTime()
	switch {
	case l.machine.HasWork() || l.State.HasCompressionWork():
		return time.Now()
	case l.machine.WriteErr() != nil:
		return state.EarliestTime(wakeAt, l.retryAt)
	}
	for _, dueAt := range [...]time.Time{l.Clock.ToSystemTime(l.engine.NextWakeTime()), l.machine.NextStallCheck(), l.probeAt} {
		wakeAt = state.EarliestTime(wakeAt, dueAt)
	}
	return wakeAt
}

// waitForInput blocks between cycles until one input has arrived or nextWakeTime has passed. It returns only fatal errors.
func (l *Loop) waitForInput(ctx context.Context, timer *time.Timer, reconnects <-chan nats.Status) error {
	if wakeAt := l.nextWakeTime(); wakeAt.IsZero() {
		timer.Stop()
	} else {
		timer.Reset(time.Until(wakeAt))
	}
	var events <-chan stream.StoredEvent
	if l.reader != nil {
		events = l.reader.C
	}
	select {
	case <-ctx.Done():
	case <-timer.C:
	case op := <-l.ops:
		l.machine.Submit(op)
	case stored, isOpen := <-events:
		err := stream.ErrStalled
		if isOpen {
			err = l.applyReceived(ctx, stored)
		}
		if isFatal(err) {
			return err
		}
		if err != nil {
			l.machine.ReportFault(err)
		}
	case err := <-l.Events.Failures():
		return err
	case err := <-l.checkpoints.writeResults:
		l.checkpoints.handleWriteResult(err)
	case waiter := <-l.checkpoints.flushRequests:
		l.checkpoints.addFlushWaiter(waiter)
	case <-reconnects:
		l.machine.ReportFault(errReconnected)
	case reachable := <-l.reachability:
		l.machine.SetReachable(reachable, l.readClock())
	}
	return nil
}

// runCycle drives the Machine through one cycle. It returns only fatal errors, after which the Machine can only be stopped.
func (l *Loop) runCycle(ctx context.Context) error {
	l.machine.StartCycle()
	for {
		effect := l.machine.Ready(l.readClock())
		switch {
		case effect != nil:
			err := l.performEffect(ctx, effect)
			if err != nil {
				return err
			}
		case l.machine.IsIdle():
			return nil
		default:
			l.waitForAppendOrOp()
		}
	}
}

func (l *Loop) performEffect(ctx context.Context, effect commit.Effect) error {
	switch effect := effect.(type) {
	case commit.AcquireLease:
		return l.completeRequest(l.acquireLease(ctx, effect.UseReserve))
	case commit.Read:
		return l.completeRequest(l.readStream(ctx, effect))
	case commit.Append:
		l.startAppend(ctx, effect)
	case commit.Committed:
		l.publishCommitted(effect.ReadTx, effect.Events)
		effect.FinishOps()
	case commit.RolledBack:
		// The Monitor has seen the append that caused it.
	case commit.Backoff:
		time.Sleep(effect.Delay)
	case commit.ReleaseLease:
		l.releaseLease()
	case commit.Faulted:
		l.handleFault(effect)
	case commit.RecoveryEnded:
		l.handleRecoveryEnd(effect)
	}
	return nil
}

// completeRequest passes the outcome of a synchronous request to the Machine, or returns it if it is fatal.
func (l *Loop) completeRequest(err error) error {
	if isFatal(err) {
		return err
	}
	l.machine.Advance(commit.Result{Err: err})
	return nil
}

// waitForAppendOrOp blocks until the outstanding request completes, or an op arrives that the Machine can run before that.
func (l *Loop) waitForAppendOrOp() {
	var ops <-chan engine.Op
	if l.machine.AcceptsOps() {
		ops = l.ops
	}
	select {
	case result := <-l.appendResults:
		l.machine.Advance(result)
	case op := <-ops:
		l.machine.Submit(op)
		l.drainOps()
	}
}

// drainOps moves the ops that have arrived into the Machine, up to maxQueuedOps.
func (l *Loop) drainOps() {
	for range min(len(l.ops), maxQueuedOps-l.machine.QueuedOpCount()) {
		l.machine.Submit(<-l.ops)
	}
}

func (l *Loop) readClock() commit.Time {
	return commit.Time{System: time.Now(), Offset: l.Clock.Offset()}
}

// isFatal reports whether err must stop the process, because no retry can resolve it.
func isFatal(err error) bool { return errors.Is(err, stream.ErrDamaged) }
