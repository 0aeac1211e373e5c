// Package scrubber removes erased and expired content from disk. Every process runs one Scrubber.
//
// It follows the process's trail, and acts on a content.erased or content.expired event once the checkpoint covers it.
// It first rewrites the trail and calls Config.Hooks. It then passes the removal to each remote copy for which the
// process is responsible: the stream and the uploaded segments for an audit-writer, and the mirror for a gateway.
// Erasure and retention, and each copy, have their own goroutine, so none waits for another's backlog.
//
// # Invariants
//
//   - Every step is idempotent, and PositionFile records it only afterwards, so a crash repeats it.
//   - With outside servers, a message leaves the stream only if an uploaded segment covers it.
//   - A message with content leaves a JetStream stream by a secure delete, or together with its whole block file.
//     After a plain delete or a purge, the server keeps the bytes and can no longer overwrite them. A later secure delete
//     in the same block writes them back, so deletes cannot be batched.
//   - No delete is sent while a replica is down, because a replica that catches up from a snapshot applies it as a plain one.
//   - The stream's last message is never removed.
package scrubber

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/storage/segment"
)

const (
	// pollInterval is the delay between two steps of a worker.
	pollInterval = 50 * time.Millisecond
	// maxRetryDelay bounds the backoff after a failed step.
	maxRetryDelay = time.Second
	// requestTimeout bounds each request to NATS.
	requestTimeout = 5 * time.Second
)

// Source is the process's committed state. FilterErased and ReadExpiry return once the checkpoint covers what they read.
type Source interface {
	// GetPosition returns the sequence of the last committed event. It must not block.
	GetPosition() uint64
	// GetRepairCount returns the number of repairs of the trail since it was opened. A repair can restore removed content.
	GetRepairCount() uint64
	// FilterErased returns those of ids to which a content.erased event has been applied.
	FilterErased(ctx context.Context, ids []string) ([]string, error)
	ReadExpiry(ctx context.Context) (state.Expiry, error)
}

// Removal describes one erasure or expiry to a hook. Exactly one field is set.
type Removal struct {
	Delegations []string
	Expiry      *state.Expiry
}

// Config holds the parameters of a Scrubber.
type Config struct {
	// ProcessID identifies the process's data across restarts, and ProcessName describes it to people.
	ProcessID, ProcessName string
	Trail                  *segment.Log
	// TrailDirectory is the directory of Trail, which also holds PositionFile.
	TrailDirectory string
	Source         Source
	// Hooks remove the content from the process's other files. They must be idempotent, and safe for concurrent use.
	Hooks []func(context.Context, Removal) error

	// Conn is a connection to the stream's account.
	Conn *nats.Conn
	// StreamConn has the audit-writer's credential, and MirrorConn is in the mirror's account.
	// Each is nil unless the process removes content from that copy.
	StreamConn, MirrorConn *nats.Conn
	// Replicas is the stream's number of replicas, or stream.Embedded.
	Replicas int
	// IsLeader reports whether this audit-writer uploads new segments. It is unused with the embedded server.
	IsLeader func() bool
	// Embedded is the server of `devir up`. It is nil with outside servers.
	Embedded *natsserver.Server
	Logger   *slog.Logger
}

// remoteCopy is a copy of the events that NATS stores.
type remoteCopy interface {
	// eraseEvents removes the content of the events at seqs, which is ascending and not empty.
	eraseEvents(ctx context.Context, seqs []uint64) error
	// purgeThrough removes every event up to lastSeq.
	purgeThrough(ctx context.Context, lastSeq uint64) error
}

// Scrubber removes content from the files for which one process is responsible. It is safe for concurrent use.
type Scrubber struct {
	Config
	progress *progressFile
	copies   map[string]remoteCopy
	// registry and uploader are nil with the embedded server. Only an audit-writer has uploader.
	registry *Registry
	uploader *uploader
	// registeredRecord is what Open stored in registry.
	registeredRecord Record
	// failures maps the name of each worker whose last step failed to the error's text.
	failures sync.Map

	// scannedSeq and recentErasures belong to the worker that calls eraseFromTrail. They may be ahead of progress.
	scannedSeq     uint64
	recentErasures map[string]time.Time
	// checkedExpirySeq is the LastExpirySeq that expireFromTrail last handled. It belongs to that worker.
	checkedExpirySeq uint64
}

// Open loads the position in config.TrailDirectory. With outside servers it registers the
// process, so call it before the trail receives events. The caller must then call Run.
func Open(ctx context.Context, config Config) (s *Scrubber, err error) {
	s = &Scrubber{Config: config, copies: map[string]remoteCopy{}}
	s.progress, err = loadProgress(config.TrailDirectory)
	if err != nil {
		return nil, err
	}
	if s.progress.getSaved().ScannedSeq > config.Trail.LastSeq() {
		// The trail has lost events, and the copy that refills it may still have removed content.
		err = s.progress.saveUpdate(func(p *progress) { *p = progress{} })
		if err != nil {
			return nil, err
		}
	}
	saved := s.progress.getSaved()
	s.scannedSeq, s.recentErasures = saved.ScannedSeq, saved.cloneForUpdate().RecentErasures
	if config.Replicas > 0 {
		s.registry, err = OpenRegistry(ctx, config.Conn, config.Replicas)
		if err != nil {
			return nil, err
		}
	}
	err = s.addCopies()
	if err == nil && s.registry != nil {
		s.registeredRecord = s.buildRecord()
		err = s.registry.putRecord(ctx, s.registeredRecord)
	}
	return s, err
}

func (s *Scrubber) addCopies() error {
	if s.StreamConn != nil {
		js, err := newJetStream(s.StreamConn)
		if err != nil {
			return err
		}
		if s.registry != nil {
			s.uploader = &uploader{Config: &s.Config, js: js, registry: s.registry}
		}
		s.copies["stream"] = &streamCopy{js: js, account: natsserver.ServicesAccount, uploader: s.uploader, embedded: s.Embedded}
	}
	if s.MirrorConn == nil {
		return nil
	}
	source, err := newJetStream(s.Conn)
	if err != nil {
		return err
	}
	js, err := newJetStream(s.MirrorConn)
	s.copies["mirror"] = &mirrorCopy{mirror: streamCopy{js: js, account: natsserver.ReplayAccount, embedded: s.Embedded}, source: source}
	return err
}

func newJetStream(conn *nats.Conn) (jetstream.JetStream, error) {
	return jetstream.New(conn, jetstream.WithDefaultTimeout(requestTimeout))
}

// Run removes content until ctx is done.
func (s *Scrubber) Run(ctx context.Context) {
	var workers sync.WaitGroup
	startWorker := func(name string, runStep func(context.Context) error) {
		workers.Go(func() { s.runWorker(ctx, name, runStep) })
	}
	startWorker("erasure in the trail", s.resetAfterRepair(s.resetErasures, s.eraseFromTrail))
	startWorker("retention in the trail", s.resetAfterRepair(s.resetExpiry, s.expireFromTrail))
	for name := range s.copies {
		startWorker("erasure in the "+name, func(ctx context.Context) error { return s.eraseFromCopy(ctx, name) })
		startWorker("retention in the "+name, func(ctx context.Context) error { return s.expireFromCopy(ctx, name) })
	}
	if s.uploader != nil {
		startWorker("upload of segments", s.uploader.syncIfDue)
	}
	if s.registry != nil {
		startWorker("compliance report", s.newRecordPublisher())
	}
	workers.Wait()
}

// runWorker calls runStep repeatedly until ctx is done. It logs only the first of consecutive failures.
func (s *Scrubber) runWorker(ctx context.Context, name string, runStep func(context.Context) error) {
	for failureCount := 0; ; {
		err, delay := runStep(ctx), pollInterval
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			failureCount = 0
			s.failures.Delete(name)
		default:
			if failureCount == 0 {
				s.Logger.Warn("a step of content removal failed, and will be retried", "step", name, "cause", err)
			}
			failureCount++
			s.failures.Store(name, err.Error())
			delay = retry.Backoff(pollInterval, maxRetryDelay, failureCount)
		}
		if !retry.Sleep(ctx, delay) {
			return
		}
	}
}

// resetAfterRepair returns a step that calls runStep, and before that reset if the trail has been repaired since the last call.
func (s *Scrubber) resetAfterRepair(reset func() error, runStep func(context.Context) error) func(context.Context) error {
	var handledCount uint64
	return func(ctx context.Context) error {
		if repairCount := s.Source.GetRepairCount(); repairCount != handledCount {
			err := reset()
			if err != nil {
				return err
			}
			handledCount = repairCount
		}
		return runStep(ctx)
	}
}

func (s *Scrubber) runHooks(ctx context.Context, removal Removal) error {
	for _, hook := range s.Hooks {
		err := hook(ctx, removal)
		if err != nil {
			return err
		}
	}
	return nil
}
