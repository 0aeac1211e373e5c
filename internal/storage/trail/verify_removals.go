package trail

import (
	"fmt"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// missingContent is an event without its content that Manifest.Expiry does not cover. The export
// must have its content.erased event, or a LateExpiry that covers it.
type missingContent struct {
	lineNumber, seq int64
	owner           string
}

// verifyExpiry verifies Manifest.Expiry, and sets v.expiry.
func (v *verifier) verifyExpiry() (err error) {
	if m := &v.manifest; m.Expiry != nil {
		v.expiry, err = v.verifyExpiryProof(*m.Expiry, tlog.Tree{N: m.Size, Hash: m.Root})
	}
	return err
}

// verifyExpiryProof checks that tree holds the event of announced, and returns what that covers.
func (v *verifier) verifyExpiryProof(announced ExpiryProof, tree tlog.Tree) (state.Expiry, error) {
	hash, _ := v.hasher.HashEvent([]byte(announced.Event))
	if tlog.CheckRecord(announced.Proof, tree.N, tree.Hash, announced.Seq-1, hash) != nil {
		return state.Expiry{}, v.errorf("this %s event is not event %d of the trail: its proof does not lead to the signed root", schemas.ContentExpired, announced.Seq)
	}
	expiry, err := ParseExpiry(announced.Seq, []byte(announced.Event))
	if err != nil {
		return state.Expiry{}, v.errorf("this expiry is invalid: %v", err)
	}
	return expiry, nil
}

// checkContent checks that the form of the content of the event at seq agrees with the manifest, or leaves that to checkMissingContent.
func (v *verifier) checkContent(seq int64, event []byte, form ContentForm) error {
	if !v.manifest.HasContent {
		if form == PlainContent {
			return v.errorf("event %d was edited: it has content, in an export without", seq)
		}
		return nil
	}
	err := v.erasures.AddEvent(seq, event)
	if err != nil {
		return v.errorf("%v", err)
	}
	if form != SealedContent {
		return nil
	}
	switch owner := FindErasableOwner(event); {
	case owner == "":
		return v.errorf("event %d was edited: its content was taken out, which neither erasure nor retention does to such an event", seq)
	case v.expiry.Covers(owner, uint64(seq)):
		v.result.Expired++
	default:
		v.missing = append(v.missing, missingContent{v.lineNumber, seq, owner})
	}
	return nil
}

// checkMissingContent runs after the last event, and requires a content.erased event for each of v.missing.
func (v *verifier) checkMissingContent() error {
	for _, m := range v.missing {
		if v.erasures.FindErasure(m.seq, m.owner) == 0 {
			return &VerificationError{m.lineNumber, fmt.Sprintf("event %d was edited: its content was taken out, and no %s or %s event covers it",
				m.seq, schemas.ContentErased, schemas.ContentExpired)}
		}
		v.result.Erased++
	}
	return nil
}
