package migration

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"os"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/storage/stream"
)

// closedSubject replaces the subjects of the old stream. Nothing publishes to it.
const closedSubject = "devir.migration.closed"

// replacement replaces the stream or the mirror, its target, with a copy that has another configuration.
type replacement struct {
	process *Process
	// name is "stream" or "mirror".
	name string
	// canReplace is false for a process that only waits.
	canReplace bool
	// prepare is called with the lock held, before the old target is changed.
	prepare       func(context.Context) error
	convertConfig func(old jetstream.StreamConfig) jetstream.StreamConfig

	js jetstream.JetStream
}

func (r *replacement) replaceOrWait(ctx context.Context, conn *nats.Conn) (err error) {
	r.js, err = jetstream.New(conn)
	if err != nil {
		return err
	}
	state, err := r.waitForLock(ctx)
	if err == nil && state.isPending() {
		err = r.replaceTarget(ctx, state)
	}
	if err != nil || !r.canReplace {
		return err
	}
	if state.staging != nil {
		r.process.startStep("deleting the staged "+r.name, 0)
		err = r.js.DeleteStream(ctx, stagingStream)
		if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return fmt.Errorf("deleting %s: %w", stagingStream, err)
		}
	}
	return os.RemoveAll(r.process.Dir.FilePath(r.getTokenFile()))
}

func (r *replacement) replaceTarget(ctx context.Context, state remoteState) error {
	staged, err := parseStagedSnapshot(state.staging.Config)
	switch {
	case err != nil:
		return err
	case staged == nil && !state.isTargetFormat1():
		return fmt.Errorf("%w: the old %s was deleted before %s had a copy of it", stream.ErrDamaged, r.name, stagingStream)
	case staged == nil:
		staged, err = r.copyToStaging(ctx, state)
		if err != nil {
			return err
		}
	}
	return stream.Rebuild(ctx, r.js.Conn(), stream.RebuildPlan{
		Config: staged.Config, LastSeq: staged.LastSeq, ConsumerCount: staged.ConsumerCount, ReplaceExisting: true,
		Records: r.trackStep("writing the new "+r.name, staged.LastSeq, r.readStagedRecords(ctx, staged)),
		BeforeActivate: func() error {
			return r.verifyCopy("the new "+r.name, staged, func(visit func(stream.Record) error) error {
				return stream.ScanSnapshot(ctx, r.js.Conn(), false, visit)
			})
		},
	})
}

// copyToStaging closes the old target to appends, and returns once staging has a verified snapshot of it.
func (r *replacement) copyToStaging(ctx context.Context, state remoteState) (*stagedSnapshot, error) {
	old := state.target.Config
	err := r.prepare(ctx)
	if err == nil && old.Mirror == nil {
		r.process.startStep("closing the old "+r.name, 0)
		old.Subjects = []string{closedSubject}
		_, err = r.js.UpdateStream(ctx, old)
	}
	if err != nil {
		return nil, err
	}
	staged, digest := &stagedSnapshot{Config: r.convertConfig(old)}, sha256.New()
	records := func(visit func(stream.Record) error) error {
		// The stream's consumers belong to stopped services, and the mirror's to auditors.
		return stream.ScanSnapshot(ctx, r.js.Conn(), old.Mirror != nil, func(record stream.Record) error {
			if record.Seq() == 0 {
				staged.ConsumerCount++
			} else {
				staged.LastSeq = record.Seq()
				hashRecord(digest, record)
			}
			return visit(record)
		})
	}
	err = r.writeStagedRecords(ctx, staged, r.trackStep("staging the old "+r.name, state.target.State.LastSeq, records))
	if err != nil {
		return nil, err
	}
	staged.Digest = digest.Sum(nil)
	err = r.verifyCopy("the staged "+r.name, staged, r.readStagedRecords(ctx, staged))
	if err != nil {
		return nil, err
	}
	return staged, r.markStagingComplete(ctx, state.staging.Config, staged)
}

// verifyCopy returns stream.ErrDamaged unless records, up to staged.LastSeq, match staged.Digest.
func (r *replacement) verifyCopy(copyName string, staged *stagedSnapshot, records stream.RecordSource) error {
	digest := sha256.New()
	err := r.trackStep("verifying "+copyName, staged.LastSeq, records)(func(record stream.Record) error {
		if record.Seq() != 0 && record.Seq() <= staged.LastSeq {
			hashRecord(digest, record)
		}
		return nil
	})
	if err == nil && string(digest.Sum(nil)) != string(staged.Digest) {
		return fmt.Errorf("%w: %s differs from the old one", stream.ErrDamaged, copyName)
	}
	return err
}

func hashRecord(digest hash.Hash, record stream.Record) {
	digest.Write(fmt.Appendln(nil, record.Seq(), record.Time().UnixNano(), record.Subject(), len(record.Payload())))
	digest.Write(record.Payload())
}

// trackStep returns records, and logs the progress through them.
func (r *replacement) trackStep(step string, lastSeq uint64, records stream.RecordSource) stream.RecordSource {
	return func(visit func(stream.Record) error) error {
		reportProgress := r.process.startStep(step, lastSeq)
		return records(func(record stream.Record) error {
			reportProgress(record.Seq())
			return visit(record)
		})
	}
}
