package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/internal/server/eventloop"
	"github.com/devir-dev/devir/internal/server/leader"
	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/server/scrubber"
	"github.com/devir-dev/devir/schemas"
)

// checkpointPollInterval is how often a standby's scrubber checks whether the periodic checkpoint has been written.
const checkpointPollInterval = 50 * time.Millisecond

// openScrubber sets a.scrubber, and registers the process. Call it before the trail receives events.
func (a *App) openScrubber(ctx context.Context) (err error) {
	hostname, _ := os.Hostname() // It is informational only.
	config := scrubber.Config{
		ProcessName: a.processName + " on " + hostname, Trail: a.trail, TrailDirectory: a.events.Directory, Source: scrubberSource{a},
		Hooks: []func(context.Context, scrubber.Removal) error{
			func(_ context.Context, r scrubber.Removal) error { return a.removeSubtotals(r.Delegations, r.Expiry) },
		},
		Conn: a.conn, Replicas: a.events.Replicas, Logger: a.Logger,
		IsLeader: func() bool { return a.loop.InstanceState(schemas.AuditWriter) == schemas.InstanceLeading },
	}
	if a.isSingleWriter() {
		config.Embedded = a.embeddedNATS
	} else {
		config.ProcessID, err = a.dir.LoadProcessID(a.processName)
	}
	// Separate connections keep uploads and deletes from delaying appends.
	if err == nil && a.hasService(schemas.AuditWriter) {
		config.StreamConn, err = a.dialer.Connect(natsserver.AuditWriterUser)
	}
	if err == nil && a.hasService(schemas.Gateway) {
		config.MirrorConn, err = a.dialer.Connect(natsserver.MirrorUser)
	}
	if err != nil {
		return err
	}
	a.scrubber, err = retry.DoValue(ctx, eventloop.NewStartPolicy(a.isSingleWriter()), func() (*scrubber.Scrubber, error) { return scrubber.Open(ctx, config) })
	return err
}

// scrubberSource implements scrubber.Source with the event loop and the checkpoint.
type scrubberSource struct{ app *App }

func (s scrubberSource) GetPosition() uint64 { return s.app.loop.Position() }

func (s scrubberSource) GetRepairCount() uint64 { return s.app.events.GetRepairCount() }

func (s scrubberSource) FilterErased(ctx context.Context, ids []string) (erased []string, err error) {
	var lookup state.Lookup
	err = s.readCheckpointed(ctx, func(current *state.State) { lookup = current.PrepareLookup(ids) })
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		d, err := lookup.Get(id)
		if err != nil {
			return nil, err
		}
		if d != nil && d.Erasure != nil && !d.IsErasurePending() {
			erased = append(erased, id)
		}
	}
	return erased, nil
}

func (s scrubberSource) ReadExpiry(ctx context.Context) (state.Expiry, error) {
	var expiry state.Expiry
	err := s.readCheckpointed(ctx, func(current *state.State) { expiry = current.Global().Expiry })
	if err != nil {
		return state.Expiry{}, err
	}
	return expiry, nil
}

// readCheckpointed calls read on the event loop, and returns once the checkpoint covers the state that it saw.
// An older checkpoint would refold a delegation without its content, and also without its residue.
func (s scrubberSource) readCheckpointed(ctx context.Context, read func(*state.State)) error {
	var seq uint64
	err := s.app.loop.RunTx(ctx, func(tx *engine.Tx) error {
		seq = tx.State.Position().Seq
		read(tx.State)
		return nil
	})
	if err == nil {
		err = s.app.loop.Flush(ctx)
	}
	if err != nil && !errors.Is(err, leader.ErrStandby) {
		return err
	}
	return retry.Do(ctx, retry.Policy{Interval: checkpointPollInterval, Timeout: time.Minute}, func() error {
		meta, err := s.app.checkpoints.ReadMeta()
		if err == nil && meta.Seq < seq {
			return fmt.Errorf("the checkpoint is at event %d, and has not reached event %d", meta.Seq, seq)
		}
		return err
	})
}
