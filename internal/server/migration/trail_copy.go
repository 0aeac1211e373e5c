package migration

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/storage/eventlog"
	"github.com/devir-dev/devir/internal/storage/stream"
	"github.com/devir-dev/devir/internal/storage/trail"
)

// spareBytes is required beyond the copies, for the file system and for the first commits.
const spareBytes = 16 << 20

// copyStreamToTrail appends the events that the trail lacks. It then reads the trail back, and compares its Merkle root with the stream's.
func (p *Process) copyStreamToTrail(ctx context.Context) error {
	state, err := p.getStreamState(ctx)
	if err == nil {
		err = p.checkDiskSpace(state)
	}
	if err != nil || state.LastSeq == 0 {
		return err
	}
	if p.Events.Trail.LastSeq() < state.LastSeq {
		err = p.Events.CopyToTrail(ctx, state.LastSeq, p.startStep("copying the stream to the trail", state.LastSeq))
	}
	if err == nil {
		err = p.Events.Trail.Seal()
	}
	if err != nil {
		return err
	}
	var streamTree, trailTree treeBuilder
	reportProgress := p.startStep("hashing the stream", state.LastSeq)
	err = eventlog.ScanRemote(ctx, p.Events.Conn, 1, state.LastSeq, func(seq uint64, event []byte) error {
		reportProgress(seq)
		streamTree.addEvent(event)
		return nil
	})
	if err != nil {
		return err
	}
	reportProgress = p.startStep("verifying the trail", state.LastSeq)
	err = p.Events.Trail.Scan(1, state.LastSeq, true, func(seq uint64, event []byte) error {
		reportProgress(seq)
		trailTree.addEvent(event)
		return ctx.Err()
	})
	if err == nil && trailTree.Tree() != streamTree.Tree() {
		return fmt.Errorf("the new trail differs from the stream: delete the directory trail-%s, and start again", p.Name)
	}
	return err
}

// getStreamState returns the zero state if there is no stream.
func (p *Process) getStreamState(ctx context.Context) (jetstream.StreamState, error) {
	log, err := stream.OpenExisting(ctx, p.Events.Conn)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return jetstream.StreamState{}, nil
	case err != nil:
		return jetstream.StreamState{}, err
	}
	return log.GetState(ctx)
}

// checkDiskSpace assumes that no event compresses. The new stream takes the space of the old one.
func (p *Process) checkDiskSpace(state jetstream.StreamState) error {
	requiredBytes := uint64(spareBytes)
	if copied := p.Events.Trail.LastSeq(); copied < state.LastSeq {
		requiredBytes += state.Bytes / state.LastSeq * (state.LastSeq - copied)
	}
	if p.Events.Replicas == stream.Embedded {
		// The staged snapshot is on this disk too.
		requiredBytes += state.Bytes
	}
	freeBytes, err := p.GetFreeBytes()
	if err == nil && freeBytes < requiredBytes {
		return fmt.Errorf("that needs %d MiB of free disk space, and there are %d MiB. Nothing was removed: free some space, and start again",
			requiredBytes>>20+1, freeBytes>>20)
	}
	return err
}

// treeBuilder computes the Merkle root of events.
type treeBuilder struct {
	trail.Frontier
	hasher trail.LeafHasher
}

func (b *treeBuilder) addEvent(event []byte) {
	hash, _ := b.hasher.HashEvent(event)
	b.AddLeaf(hash)
}
