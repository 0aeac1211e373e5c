package gateway

import (
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/query"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

const (
	// One op of a cancel_many examines at most cancelBatchSize delegations, and stops after cancelBatchBytes of their content.
	cancelBatchSize  = 256
	cancelBatchBytes = 4 << 20
)

// bulkCancellation is a cancel_many in progress. It selects from a snapshot off the event loop,
// and cancels in batches. The last batch records the command, so a retry after a crash cancels the rest.
type bulkCancellation struct {
	server    *Server
	validated validatedCommand
	request   *schemas.CancelManyRequest
	query     query.Query
	// cancelledCount counts the cancellations of the batches that are stored.
	cancelledCount int
}

func (g *Server) handleCancelMany(call *Call, command *schemas.CancelManyRequest) error {
	validated, err := newValidatedCommand(call, command)
	if err != nil {
		return err
	}
	b := &bulkCancellation{server: g, validated: validated, request: command, query: query.New(command.Filter)}
	call.submitCommand(engine.Op{Fail: validated.Fail, Run: b.runFirstOp})
	return nil
}

func (b *bulkCancellation) runFirstOp(tx *engine.Tx) func(*engine.ReadTx) {
	cc, done, err := b.validated.beginCommand(tx)
	if err != nil || done {
		return cc.finishCommand(err, presentCancelCount)
	}
	if tx.State.CountLive() <= cancelBatchSize {
		return b.newBatch(b.selectIDs(cc.viewer, tx.State.SnapshotLive())).Run(tx)
	}
	return func(v *engine.ReadTx) {
		snapshot := v.State.SnapshotLive()
		go b.server.runForCall(b.validated.Call, func() { b.validated.submitCommand(b.newBatch(b.selectIDs(cc.viewer, snapshot))) })
	}
}

// selectIDs lists the delegations that match the filter and that viewer may cancel, oldest first.
func (b *bulkCancellation) selectIDs(viewer access.Viewer, snapshot state.LiveSnapshot) (ids []string) {
	selects := b.query.NewSelector()
	for e := range snapshot.OldestFirst {
		if !e.Summary.IsFinal() && selects(e) && mayCancel(viewer, e.Summary) {
			ids = append(ids, e.ID)
		}
	}
	return ids
}

// newBatch returns the op that cancels a prefix of ids, and then submits the batch for the rest.
func (b *bulkCancellation) newBatch(ids []string) engine.Op {
	// runTimes has Tx.Now of each run, to recognise the events of an earlier run whose commit was stored after all.
	var runTimes []time.Time
	return engine.Op{Fail: b.failCall, Run: func(tx *engine.Tx) func(*engine.ReadTx) {
		cc, done, err := b.validated.beginCommand(tx)
		if done {
			return cc.finishCommand(err, presentCancelCount)
		}
		count, rest := 0, ids
		if err == nil {
			count, rest, err = b.cancelPrefix(cc, ids, runTimes)
			runTimes = append(runTimes, tx.Now)
		}
		switch {
		case err != nil:
			return func(*engine.ReadTx) { b.failCall(err) }
		case len(rest) == 0:
			return cc.finishCommand(b.recordCommand(cc, b.cancelledCount+count), presentCancelCount)
		}
		return func(*engine.ReadTx) {
			b.cancelledCount += count
			go b.validated.submitCommand(b.newBatch(rest))
		}
	}}
}

func (b *bulkCancellation) cancelPrefix(cc *commandContext, ids []string, earlierRuns []time.Time) (count int, rest []string, err error) {
	contentBytes := 0
	for i, id := range ids {
		if i == cancelBatchSize || contentBytes >= cancelBatchBytes {
			return count, ids[i:], nil
		}
		d := cc.State.Get(id)
		if d == nil {
			continue
		}
		contentBytes += d.Request.ContentSize()
		switch {
		case d.State() == schemas.Cancelled && slices.ContainsFunc(earlierRuns, d.Outcome.Time.Equal):
			count++
		case !d.IsFinal() && mayCancel(cc.viewer, d) && b.query.Matches(d):
			err = cc.emitEvent(schemas.RequestCancelled, id, newCancellationData(cc.viewer.ID, b.request.Message))
			if err != nil {
				return count, nil, err
			}
			count++
		}
	}
	return count, nil, nil
}

func (b *bulkCancellation) recordCommand(cc *commandContext, count int) error {
	if count == 0 {
		err := cc.viewer.CheckFilterNames(b.request.Filter)
		if err != nil {
			return err
		}
	}
	return cc.recordEvent(schemas.CancelRequested, "", &schemas.BulkCancelData{Filter: b.request.Filter, Count: count})
}

// failCall reports err as unavailable once a batch is stored, because every other code means that nothing was stored.
func (b *bulkCancellation) failCall(err error) {
	if b.cancelledCount > 0 {
		err = schemas.Errorf(schemas.CodeUnavailable, "%d delegations were cancelled before this error: %v", b.cancelledCount, err)
	}
	b.validated.Fail(err)
}

func presentCancelCount(_ access.Viewer, _ *state.State, r *state.Receipt) LazyJSON {
	return NewLazyJSON(schemas.CancelCount{Count: r.Number})
}
