// Package eventloop drives a commit.Machine against JetStream or, under `devir up`, against the trail.
// A process has one Loop, and so one reader, one appender and one checkpoint, whichever services it runs.
//
// One goroutine owns the state. It feeds ops and stream events to the Machine, performs the Machine's effects,
// and writes checkpoints between cycles. Appends and checkpoint writes run on other goroutines.
// Package commit specifies the protocol; this package adds the I/O and the timers for retries and probes.
package eventloop

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/devir-dev/devir/internal/clock"
	"github.com/devir-dev/devir/internal/core/commit"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/internal/server/leader"
	"github.com/devir-dev/devir/internal/storage/checkpoint"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/storage/eventlog"
	"github.com/devir-dev/devir/internal/storage/stream"
)

const (
	// maxQueuedOps bounds the ops in Loop.ops, and separately those in the Machine. Past it, Submit blocks.
	maxQueuedOps = 2048
	// startTimeout is how long Start retries while an external NATS cluster elects its leaders.
	startTimeout = time.Minute
)

// ErrStopped is the error of every op that a stopping Loop does not run.
var ErrStopped = errors.New("the server is stopping")

// GatewayHooks is what the Loop calls on the gateway, always on the goroutine that owns the state.
type GatewayHooks interface {
	commit.LongPolls
	engine.Observer
	// OnCommitted receives events once they are durable, except those that Start replays.
	OnCommitted(read *engine.ReadTx, events []engine.EncodedChange)
}

// Config holds the parameters of a Loop.
type Config struct {
	// Events is the event log. Its trail must hold the events of State, and the Loop keeps it up to date.
	Events *eventlog.Log
	// Publisher is nil unless this process embeds the NATS server, and is therefore
	// the single writer. Start starts it, and the caller runs it after that.
	Publisher *eventlog.Publisher

	// Store receives the checkpoints. State is what it held at startup.
	Store *checkpoint.Store
	State *state.State
	// Watermark records each committed event before any caller is told of it.
	Watermark *datadir.Watermark
	// Disk is nil unless Publisher is set.
	Disk Disk

	// Services and Orgs are passed to the engine.
	Services []engine.Service
	Orgs     *engine.OrgCache
	// Lease is nil if Services is empty.
	Lease *leader.Lease
	// Gateway is nil unless the gateway runs in this process.
	Gateway GatewayHooks
	// Unreachable is the initial answer to whether callers cannot reach a gateway. SetReachable changes it.
	Unreachable bool

	// SwitchServer, if set, reconnects the process to another server of the NATS cluster.
	SwitchServer func()
	// Clock gives the time of decisions and events. It is nil except in tests.
	Clock *clock.Clock
	// Monitor may be nil.
	Monitor Monitor
	Logger  *slog.Logger
	// Recoverer handles a panic in an op or a service.
	Recoverer *recovery.Recoverer
}

// Loop is the event loop of one process. It is safe for concurrent use.
type Loop struct {
	Config
	instanceID   string
	ops          chan engine.Op
	reachability chan bool
	stopped      chan struct{}
	// submitMu lets Run wait for the calls of Submit that are in progress when it stops, so that every op is answered.
	submitMu sync.RWMutex
	status   status

	// The remaining fields belong to the goroutine that calls Start, and then to the one that calls Run.
	engine      *engine.Engine
	machine     *commit.Machine
	checkpoints *checkpointWriter
	// log and reader are nil for a single writer, and reader also after a fault.
	log    *stream.Log
	reader *stream.Reader
	// removed is nil unless the current read has met an event that the stream no longer holds.
	removed *eventlog.RemovedReader
	// publishing is set once Publisher has started.
	publishing bool
	// appendResults carries the result of the outstanding commit.Append.
	appendResults chan commit.Result
	// started is set once Start has succeeded.
	started bool
	// retryAt is the time of the next attempt to begin terms, while writes are stopped.
	retryAt time.Time
	// probeAt is the time at which to ask a replicated stream for its last sequence. It is zero for an unreplicated one.
	probeAt time.Time
	// switchServerAt is the time at which to call SwitchServer. It is zero unless recovery is failing.
	switchServerAt time.Time
	// watermarkFailing is set while writes to Watermark fail, so that only the first failure is logged.
	watermarkFailing bool
}

// New returns a Loop. The caller must call Start, and then Run.
func New(config Config) *Loop {
	var seed [32]byte
	_, _ = cryptorand.Read(seed[:]) // It never fails.
	engineConfig := engine.Config{
		State: config.State, Services: config.Services, Orgs: config.Orgs, Rand: rand.New(rand.NewChaCha8(seed)), Recoverer: config.Recoverer,
	}
	if config.Gateway != nil {
		engineConfig.Observers = []engine.Observer{config.Gateway}
	}
	l := &Loop{
		Config: config, instanceID: cryptorand.Text(), engine: engine.New(engineConfig), checkpoints: newCheckpointWriter(config),
		ops: make(chan engine.Op, maxQueuedOps), reachability: make(chan bool), stopped: make(chan struct{}),
		appendResults: make(chan commit.Result, 1),
	}
	l.engine.SetUnreachable(config.Unreachable)
	l.machine = commit.New(commit.Config{
		Engine: l.engine, InstanceID: l.instanceID, LongPolls: config.Gateway, SingleWriter: l.isSingleWriter(),
	})
	return l
}

func (l *Loop) isSingleWriter() bool { return l.Publisher != nil }

// NewStartPolicy returns how to retry a step of the startup. Only outside servers make failures transient.
func NewStartPolicy(isSingleWriter bool) retry.Policy {
	return retry.Policy{Interval: retryInterval, Timeout: startTimeout, IsRetryable: func(err error) bool {
		return !isSingleWriter && !isFatal(err) && !errors.Is(err, stream.ErrUnsafe)
	}}
}

// Start applies the events after the checkpoint, and for a single writer repairs the stream from the trail.
// It then begins the services' terms, or becomes a standby. It retries as NewStartPolicy says.
func (l *Loop) Start(ctx context.Context) error {
	policy := NewStartPolicy(l.isSingleWriter())
	isTransient := policy.IsRetryable
	policy.IsRetryable = func(err error) bool { return isTransient(err) && l.State.Err() == nil }
	err := retry.Do(ctx, policy, func() error {
		err := l.tryStart(ctx)
		if err != nil {
			l.closeReader()
			l.releaseLease()
		}
		return err
	})
	l.started = err == nil
	if err != nil {
		l.checkpoints.waitForWrite()
	}
	return err
}

func (l *Loop) tryStart(ctx context.Context) error {
	err := l.readTrail(ctx)
	switch {
	case err != nil:
	case l.isSingleWriter():
		err = l.Publisher.Start(ctx, l.State.Position().Seq, l.State.Global().Expiry.Through)
		l.publishing = err == nil
	default:
		l.log, err = stream.Open(ctx, l.Events.Conn, l.Events.Replicas)
	}
	if err != nil {
		return err
	}
	l.machine.ScheduleRecovery()
	err = l.runCycle(ctx)
	if err != nil {
		return err
	}
	err = l.machine.WriteErr()
	switch {
	case errors.Is(err, leader.ErrStandby):
		return nil
	case commit.IsDiskFull(err):
		l.Logger.Warn("starting with writes stopped, because the disk is full", "cause", err)
		return nil
	}
	return err
}

// Submit queues op for a coming cycle. It blocks while maxQueuedOps are queued, and fails op with ErrStopped once the Loop has stopped.
func (l *Loop) Submit(op engine.Op) {
	l.submitMu.RLock()
	defer l.submitMu.RUnlock()
	select {
	case <-l.stopped:
	default:
		select {
		case l.ops <- op:
			return
		case <-l.stopped:
		}
	}
	op.Fail(ErrStopped)
}

// RunTx submits run as an op, and waits until all that it read and emitted is durable.
// After a rollback run is called again, and only the error of its last call is returned.
func (l *Loop) RunTx(ctx context.Context, run func(*engine.Tx) error) error {
	done := make(chan error, 1)
	l.Submit(engine.Op{
		Run: func(tx *engine.Tx) func(*engine.ReadTx) {
			err := run(tx)
			return func(*engine.ReadTx) { done <- err }
		},
		Fail: func(err error) { done <- err },
	})
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// CheckReady returns the reason why writes are stopped, which may be leader.ErrStandby, or nil.
func (l *Loop) CheckReady(ctx context.Context) error {
	return l.RunTx(ctx, func(*engine.Tx) error { return l.machine.WriteErr() })
}

// SetReachable reports whether callers can reach a gateway. See commit.Machine.SetReachable.
func (l *Loop) SetReachable(reachable bool) {
	select {
	case l.reachability <- reachable:
	case <-l.stopped:
	}
}
