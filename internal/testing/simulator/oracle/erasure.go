package oracle

import "github.com/devir-dev/devir/schemas"

// Erasures is the invariant on erasure and legal holds.
const Erasures Invariant = "an erasure respects legal holds, completes, and is followed by no content"

// trackErasure checks and records what e means for the erasure of d.
func (o *Oracle) trackErasure(d *Delegation, e *schemas.Event) error {
	switch {
	case d.isErasureRequested && e.Kind.HasErasableContent() && e.Data.Base().Content != nil:
		return Erasures.Violationf("%s stored content in %s after its erasure was requested", d.ID, e.Kind)
	case e.Kind == schemas.LegalHoldPlaced, e.Kind == schemas.LegalHoldReleased:
		d.hasLegalHold = e.Kind == schemas.LegalHoldPlaced
	case e.Kind == schemas.ContentErased:
		d.isErased = true
	case e.Kind == schemas.ErasureRequested:
		d.isErasureRequested = true
		for ancestor := d; ancestor != nil; ancestor = o.byID[ancestor.parent] {
			if ancestor.hasLegalHold {
				return Erasures.Violationf("%s was erased under the legal hold on %s", d.ID, ancestor.ID)
			}
		}
	}
	if d.isErasureRequested {
		// Nobody can review an erased result.
		d.unreviewed = nil
	}
	return nil
}
