package gateway

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

const (
	// maxConcurrentScans bounds the Followers that scan the stream at once, and maxEventsPerScan the length of one scan.
	maxConcurrentScans = 2
	maxEventsPerScan   = 8192
	// maxLookupsPerOp bounds the delegations that one op of a Follower or of ReplayEvents looks up.
	maxLookupsPerOp = 256
)

// Follower gives one caller every event that its access level permits, in stream order.
// Its position is a stream sequence number, so it can resume at any gateway.
type Follower struct {
	server  *Server
	session *Session
	// position is the last seq processed. Entries up to scanUntil are scanned from the stream, and later ones come from the feed.
	position, scanUntil uint64
	pending             []feedEntry
	// lastRead caches the latest result of resolveDelegation for the current pending entries.
	lastRead *state.Delegation
}

// NewFollower starts after the seq *after, or at the end of the stream if after is nil. It counts toward Limits.Connections until ctx ends.
func (g *Server) NewFollower(ctx context.Context, session *Session, after *uint64) (*Follower, error) {
	id, _ := schemas.SplitCaller(session.For)
	if !g.feed.addFollower(id, g.Limits.Connections) {
		return nil, g.newStreamLimitError()
	}
	context.AfterFunc(ctx, func() { g.feed.removeFollower(id) })
	f := &Follower{server: g, session: session}
	var apiErr error
	err := g.ReadState(func(v *engine.ReadTx) { f.scanUntil, apiErr = v.State.Position().Seq, session.checkToken(v) })
	if err = cmp.Or(err, apiErr); err != nil {
		return nil, err
	}
	f.position = f.scanUntil
	if after != nil {
		f.position = *after
	}
	if f.position > f.scanUntil {
		return nil, newBadRequestError("There is no event %d. Give the id of the last event that you got from this Devir.", f.position)
	}
	return f, nil
}

// Position returns the seq after which a new Follower would resume this one.
func (f *Follower) Position() uint64 { return f.position }

// Next returns the next change as a CloudEvent. If there is none yet, it returns a channel that closes when there may be one.
func (f *Follower) Next(ctx context.Context) (event []byte, more <-chan struct{}, err error) {
	if err := context.Cause(f.session.Context); err != nil {
		return nil, nil, err
	}
	for ; len(f.pending) > 0; f.pending = f.pending[1:] {
		entry := f.pending[0]
		entry.delegation, err = f.resolveDelegation(entry)
		if err != nil {
			return nil, nil, err
		}
		f.position, event = entry.seq, f.encodeEntry(entry)
		if event != nil {
			f.pending = f.pending[1:]
			return event, nil, nil
		}
	}
	f.lastRead = nil
	if f.position < f.scanUntil {
		f.pending, err = f.server.scanEntries(ctx, f.position+1, min(f.scanUntil, f.position+maxEventsPerScan))
		return nil, closedChannel, err
	}
	f.pending, f.scanUntil, more = f.server.feed.readAfter(f.position)
	if len(f.pending) > 0 || f.scanUntil > f.position {
		more = closedChannel
	}
	return nil, more, nil
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// resolveDelegation reads a scanned entry's delegation on demand, so that a Follower holds only one in memory.
func (f *Follower) resolveDelegation(entry feedEntry) (_ *state.Delegation, err error) {
	if entry.id == "" {
		return entry.delegation, nil
	}
	if f.lastRead == nil || f.lastRead.ID != entry.id {
		f.lastRead, err = entry.lookup.Get(entry.id)
	}
	if f.lastRead == nil || f.lastRead.WasNoOp(entry.kind, entry.time) {
		return nil, err
	}
	return f.lastRead, nil
}

func (f *Follower) encodeEntry(entry feedEntry) []byte {
	viewer := access.Viewer{GlobalSnapshot: entry.global}
	viewer.ID, viewer.Job = schemas.SplitCaller(f.session.For)
	change := viewer.ProjectChange(entry.kind, entry.delegation)
	if change == nil {
		return nil
	}
	return NewLazyJSON(schemas.Envelope[*schemas.Change]{
		SpecVersion: schemas.SpecVersion, ID: strconv.FormatUint(entry.seq, 10), Source: schemas.Gateway.Source(),
		Type: schemas.ChangeType, Subject: entry.delegation.ID, Time: entry.time, Data: change,
	})()
}

// scanEntries reads the entries in [from, to] from the stream, each with a lookup for its delegation's current state.
func (g *Server) scanEntries(ctx context.Context, from, to uint64) (entries []feedEntry, err error) {
	select {
	case g.scanSlots <- struct{}{}:
		defer func() { <-g.scanSlots }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	err = g.ScanStream(ctx, from, to, func(seq uint64, e *schemas.Event) {
		entries = append(entries, feedEntry{seq: seq, kind: e.Kind, time: e.Time, id: e.Delegation})
	})
	for chunk := range slices.Chunk(entries, maxLookupsPerOp) {
		if err == nil {
			err = g.ReadState(func(v *engine.ReadTx) { attachLookups(v, chunk) })
		}
	}
	if err != nil {
		return nil, err
	}
	return entries, nil
}

func attachLookups(v *engine.ReadTx, entries []feedEntry) {
	ids := make([]string, len(entries))
	for i, entry := range entries {
		ids[i] = entry.id
	}
	lookup := v.State.PrepareLookup(ids)
	for i := range entries {
		entries[i].lookup, entries[i].global = &lookup, v.GlobalSnapshot
	}
}
