package auditwriter

import (
	"context"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/storage/trail"
)

// writeManifest fixes the export's tree at the current head, and writes the first line.
func (w *exportWriter) writeManifest(ctx context.Context) error {
	head, err := w.service.readAcknowledgedHead(ctx)
	if err != nil {
		return err
	}
	w.size = head.seq
	tree, err := w.service.getTree(w.size)
	if err != nil {
		return err
	}
	manifest := trail.Manifest{Size: tree.N, Root: tree.Hash, HasContent: !w.NoContent, Delegation: w.Delegation}
	if w.needsExpiry(head.expiry) {
		w.expirySeq = int64(head.expiry.Seq)
		manifest.Expiry, err = w.proveExpiry(w.expirySeq, w.size)
	}
	if err == nil && w.Delegation != "" {
		err = w.describeDelegation(&manifest)
	}
	if err != nil {
		return err
	}
	w.lines, err = w.signer.AppendManifest(w.lines, manifest)
	return err
}

// needsExpiry reports whether expiry removes any content that the export would have.
func (w *exportWriter) needsExpiry(expiry state.Expiry) bool {
	return !w.NoContent && expiry.Seq > 0 && (w.Delegation == "" || expiry.Covers(w.Delegation, w.snapshot.delegation.Seq))
}

// proveExpiry proves the content.expired event at seq in the tree of treeSize events.
func (w *exportWriter) proveExpiry(seq, treeSize int64) (*trail.ExpiryProof, error) {
	event, err := w.service.Trail.ReadEvent(uint64(seq))
	if err != nil {
		return nil, err
	}
	leaf, _ := w.hasher.SealContent(event)
	proof, err := tlog.ProveRecord(treeSize, seq-1, w.service.Trail)
	return &trail.ExpiryProof{Seq: seq, Event: string(leaf), Proof: proof}, err
}

// writeLateExpiry writes the latest content.expired event, which covers all that the earlier ones do.
func (w *exportWriter) writeLateExpiry(ctx context.Context) error {
	head, err := w.service.readAcknowledgedHead(ctx)
	if err != nil {
		return err
	}
	tree, err := w.service.getTree(head.seq)
	if err != nil {
		return err
	}
	expiry, err := w.proveExpiry(int64(head.expiry.Seq), tree.N)
	if err != nil {
		return err
	}
	proof, err := tlog.ProveTree(tree.N, w.size, w.service.Trail)
	if err != nil {
		return err
	}
	w.lines, err = w.signer.AppendLateExpiry(w.lines, trail.LateExpiry{Size: tree.N, Root: tree.Hash, ConsistencyProof: proof, Expiry: *expiry})
	return err
}

// describeDelegation sets the members of manifest that only the export of one delegation has.
func (w *exportWriter) describeDelegation(manifest *trail.Manifest) error {
	err := w.visitDelegationEvents(func(e storedEvent) error {
		manifest.Sequences = append(manifest.Sequences, e.seq)
		return nil
	})
	if err != nil {
		return err
	}
	issuedSizes, err := w.service.IssuedSizes.readSizes()
	if err != nil {
		return err
	}
	for _, size := range slices.Compact(slices.Sorted(slices.Values(append(issuedSizes, w.Extends...)))) {
		if size < 1 || size >= w.size {
			continue
		}
		proof, err := tlog.ProveTree(w.size, size, w.service.Trail)
		if err != nil {
			return err
		}
		manifest.ConsistencyProofs = append(manifest.ConsistencyProofs, trail.ConsistencyProof{Size: size, Proof: proof})
	}
	return nil
}
