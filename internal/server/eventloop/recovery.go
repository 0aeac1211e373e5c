package eventloop

import (
	"context"
	"errors"
	"time"

	"github.com/devir-dev/devir/internal/core/commit"
	"github.com/devir-dev/devir/internal/server/leader"
	"github.com/devir-dev/devir/schemas"
)

const (
	// retryInterval is the time between attempts to begin terms after a failure, and standbyRetryInterval after leader.ErrStandby.
	retryInterval        = 250 * time.Millisecond
	standbyRetryInterval = 50 * time.Millisecond
	// switchServerDelay is how long recovery may fail before the Loop calls SwitchServer.
	switchServerDelay = 3 * time.Second
)

// acquireLease performs commit.AcquireLease: it returns the reason why this instance must not begin terms now, or nil.
func (l *Loop) acquireLease(ctx context.Context, useReserve bool) error {
	if l.isSingleWriter() && l.Lease != nil {
		// The holder serves the services' queries. No other instance can, so this one does even while it cannot write.
		err := l.Lease.Acquire()
		if err != nil {
			return err
		}
	}
	err := l.checkDiskSpaceToResume(useReserve)
	if err == nil && l.isSingleWriter() && !useReserve {
		err = l.Publisher.CheckLag()
	}
	if err == nil && !l.isSingleWriter() {
		// A standby keeps reading, so that it has few events to read when it takes over.
		err = l.readReceived(ctx)
	}
	if err == nil && l.Lease != nil {
		err = l.Lease.Acquire()
	}
	return err
}

func (l *Loop) releaseLease() {
	if l.Lease != nil && !l.isSingleWriter() {
		l.Lease.Release()
	}
}

func (l *Loop) handleFault(fault commit.Faulted) {
	if fault.PreviousErr == nil {
		l.Logger.Warn("writes are stopped until new terms begin", "cause", fault.Err)
	}
	l.status.instanceState.Store(schemas.InstanceFaulted)
	l.closeReader()
}

// handleRecoveryEnd publishes the outcome of an attempt to begin terms, and sets retryAt.
func (l *Loop) handleRecoveryEnd(outcome commit.RecoveryEnded) {
	instanceState, delay := schemas.InstanceFaulted, retryInterval
	switch {
	case outcome.Err == nil:
		instanceState = schemas.InstanceLeading
		if l.started {
			l.Logger.Info("writes have resumed")
		}
	case errors.Is(outcome.Err, leader.ErrStandby):
		instanceState, delay = schemas.InstanceStandby, standbyRetryInterval
		if !errors.Is(outcome.PreviousErr, leader.ErrStandby) {
			l.Logger.Info("standing by")
		}
	}
	l.switchServerIfFailing(instanceState == schemas.InstanceFaulted, outcome.Err)
	l.retryAt = time.Now().Add(delay)
	l.status.position.Store(l.State.Position().Seq)
	l.status.instanceState.Store(instanceState)
}

// switchServerIfFailing leaves a NATS server that keeps its client connections but may be partitioned from its cluster.
func (l *Loop) switchServerIfFailing(isFailing bool, cause error) {
	switch now := time.Now(); {
	case !isFailing || l.SwitchServer == nil:
		l.switchServerAt = time.Time{}
	case l.switchServerAt.IsZero():
		l.switchServerAt = now.Add(switchServerDelay)
	case now.After(l.switchServerAt):
		l.Logger.Warn("switching to another NATS server", "cause", cause)
		l.SwitchServer()
		l.switchServerAt = now.Add(switchServerDelay)
	}
}
