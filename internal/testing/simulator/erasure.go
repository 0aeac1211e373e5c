package simulator

import (
	"bytes"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/testing/simulator/oracle"
	"github.com/devir-dev/devir/schemas"
)

// requestErasure emits erasure.requested for a final delegation at a gateway. It does not send erasure.request, whose
// handler runs on a goroutine, and so would not replay from a seed. It skips lookups, which that verb erases only with their parent.
func (s *simulation) requestErasure() {
	p := s.pickGateway()
	target := s.pickDelegation(func(c *oracle.Delegation) bool { return c.FinalState != "" && !c.IsLookup })
	if p == nil || target == nil {
		return
	}
	s.logf("%s → %s: erase %s", admin, p.name, target.ID)
	p.machine.Submit(engine.Op{Fail: func(error) {}, Run: func(tx *engine.Tx) func(*engine.ReadTx) {
		if tx.State.Get(target.ID) != nil {
			tx.Emit(schemas.Gateway, schemas.ErasureRequested, target.ID, &schemas.EventBase{By: admin, Content: &schemas.Content{Message: "Requested"}})
		}
		return func(*engine.ReadTx) {}
	}})
}

// toggleLegalHold places a legal hold on a delegation, or releases the one that it has.
func (s *simulation) toggleLegalHold() {
	target := s.pickDelegation(func(*oracle.Delegation) bool { return true })
	if target == nil {
		return
	}
	verb := schemas.VerbLegalHoldPlace
	if _, isHeld := s.replay.state.Global().LegalHolds[target.ID]; isHeld {
		verb = schemas.VerbLegalHoldRelease
	}
	s.sendCall(admin, verb, schemas.LegalHoldRequest{IDs: []string{target.ID}, Reason: "Case"})
}

// checkErasure compares d, which may be nil, with folded, the same version from events without content.
func checkErasure(d, folded *state.Delegation) error {
	if d == nil {
		return nil
	}
	if !d.Erased {
		d = d.WithoutContent()
	}
	if path := findDifference(d, folded); path != "" {
		return oracle.ContentFree.Violationf("%s without its content differs from the fold of its events without theirs, in %s", d.ID, path)
	}
	if d.Erasure == nil {
		return nil
	}
	encoded, err := schemas.Marshal(d)
	if bytes.Contains(encoded, []byte(oracle.WorkerTextMarker)) {
		return oracle.ContentFree.Violationf("%s holds a worker's text after its erasure: %s", d.ID, encoded)
	}
	return err
}
