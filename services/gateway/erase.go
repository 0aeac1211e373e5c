package gateway

import (
	"context"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// eraseBatchSize is the number of delegations in one op of an erasure. Each takes up to two events.
const eraseBatchSize = 128

// erasureRun is an erasure.request in progress. It stores no receipt, since repeating it changes nothing.
type erasureRun struct {
	*erasurePlan
	validated validatedCommand
	request   *schemas.EraseRequest
	// requestedCount is the length of the prefix of targets that have an erasure.requested event.
	requestedCount int
}

func (g *Server) handleErase(call *Call, request *schemas.EraseRequest) error {
	validated, err := newValidatedCommand(call, request)
	if err != nil {
		return err
	}
	run := &erasureRun{erasurePlan: g.newErasurePlan(), validated: validated, request: request}
	go g.runForCall(call, func() { call.Respond(NewReply(run.eraseAll())) })
	return nil
}

// eraseAll requests the erasure of every target, and waits for it until request.Wait has passed. Until its erasure is
// complete, a target can gain a child or a reader. So the plan is extended again afterwards, until it stops growing.
func (r *erasureRun) eraseAll() (schemas.Erasure, error) {
	ctx, cancel := context.WithTimeout(context.Background(), min(time.Duration(r.request.Wait), schemas.MaxWait))
	defer cancel()
	// The empty batch authorises the caller, before any error could reveal whether an id exists.
	r.err = r.commitBatch(nil)
	r.addNamed(r.request.IDs)
	pendingCount, erasedSeq := 0, uint64(0)
	for r.addRelated(); r.err == nil && r.requestedCount < len(r.targets); r.addRelated() {
		r.err = r.requestErasures()
		pendingCount, erasedSeq = r.waitUntilErased(ctx)
	}
	if len(r.targets) == 0 {
		if view, ok := r.readView(nil); ok {
			erasedSeq = view.global.LastErasedSeq
		}
	}
	reply := r.buildReply()
	reply.PendingCount = pendingCount
	if r.err == nil && pendingCount == 0 {
		reply.LaggingProcesses, r.err = r.server.ListLaggingProcesses(ctx, erasedSeq)
		reply.IsComplete = len(reply.LaggingProcesses) == 0
	}
	return reply, r.err
}

// requestErasures emits erasure.requested for the targets from requestedCount on. It goes backwards, because an erased
// delegation no longer names the sources of its facts: after a crash, a retry still reaches every remaining target.
func (r *erasureRun) requestErasures() error {
	remaining := r.targets[r.requestedCount:]
	if index := slices.IndexFunc(remaining, func(target schemas.ErasureTarget) bool { return target.LegalHold != "" }); index >= 0 {
		return newLegalHoldError(remaining[index].ID, remaining[index].LegalHold)
	}
	ids := listTargetIDs(remaining)
	slices.Reverse(ids)
	for batch := range slices.Chunk(ids, eraseBatchSize) {
		if err := r.commitBatch(batch); err != nil {
			return err
		}
	}
	r.requestedCount = len(r.targets)
	return nil
}

// commitBatch runs the op that requests the erasure of ids, and waits for its commit.
func (r *erasureRun) commitBatch(ids []string) error {
	done := make(chan error, 1)
	r.validated.submitCommand(engine.Op{Fail: func(err error) { done <- err }, Run: func(tx *engine.Tx) func(*engine.ReadTx) {
		cc, _, err := r.validated.beginCommand(tx)
		if err == nil {
			err = checkMayErase(cc.viewer)
		}
		for i := 0; i < len(ids) && err == nil; i++ {
			err = requestErasure(cc, cc.State.Get(ids[i]), r.request.Reason)
		}
		return func(*engine.ReadTx) { done <- err }
	}})
	return <-done
}

// requestErasure cancels d if it is open, and emits erasure.requested unless d has one.
func requestErasure(cc *commandContext, d *state.Delegation, reason string) error {
	if d == nil || d.Erasure != nil {
		return nil
	}
	if heldID := cc.State.FindLegalHold(d); heldID != "" {
		return newLegalHoldError(d.ID, heldID)
	}
	if !d.IsFinal() {
		if err := cc.emitEvent(schemas.RequestCancelled, d.ID, newCancellationData(cc.viewer.ID, "Its content is being erased.")); err != nil {
			return err
		}
	}
	return cc.emitEvent(schemas.ErasureRequested, d.ID, new(engine.NewEventBase(reason)))
}

func newLegalHoldError(id, heldID string) error {
	return newWrongStateError("%s cannot be erased while %s is under a legal hold. Release it with `devir legal-hold %s --release`.", id, heldID, heldID)
}

// waitUntilErased waits until every target has a content.erased event, or ctx ends. It returns the number that have none,
// and the highest sequence among the others.
func (r *erasureRun) waitUntilErased(ctx context.Context) (pendingCount int, erasedSeq uint64) {
	subscription, unsubscribe := context.WithCancel(ctx)
	defer unsubscribe()
	erased := make(chan struct{}, 1)
	r.server.Subscribe(subscription, func(_ *engine.ReadTx, event CommittedEvent) {
		if event.Event.Kind == schemas.ContentErased {
			sendOrDrop(erased, struct{}{})
		}
	})
	for pending := listTargetIDs(r.targets); ; {
		var stillPending []string
		r.visitDelegations(pending, func(_ stateView, d *state.Delegation) {
			if d.Erasure == nil || d.IsErasurePending() {
				stillPending = append(stillPending, d.ID)
			} else {
				erasedSeq = max(erasedSeq, d.Erasure.ErasedSeq)
			}
		})
		pending = stillPending
		if len(pending) == 0 || ctx.Err() != nil {
			return len(pending), erasedSeq
		}
		select {
		case <-erased:
		case <-ctx.Done():
		}
	}
}
