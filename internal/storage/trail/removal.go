package trail

import (
	"bytes"
	"fmt"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// ExpiryProof holds the latest content.expired event of an export's tree, with its inclusion proof. The manifest has it
// because the event comes after the events that it covers, and is not among the events of one delegation.
type ExpiryProof struct {
	Seq int64 `json:"seq"`
	// Event is the event's leaf.
	Event string           `json:"event"`
	Proof tlog.RecordProof `json:"proof"`
}

// ParseExpiry returns what the content.expired event at seq covers.
func ParseExpiry(seq int64, event []byte) (state.Expiry, error) {
	decoded, err := schemas.DecodeEvent(event)
	if err != nil {
		return state.Expiry{}, err
	}
	data, isExpiry := decoded.Data.(*schemas.ContentExpiredData)
	if !isExpiry || data.Through >= uint64(seq) {
		return state.Expiry{}, fmt.Errorf("event %d is not a %s event about earlier events", seq, schemas.ContentExpired)
	}
	return state.Expiry{Seq: uint64(seq), Through: data.Through, Except: data.Except}, nil
}

// ExtractKind returns the kind of a stored event.
func ExtractKind(event []byte) schemas.Kind {
	start := findMember(event, 0, `"type":`)
	eventType := string(bytes.Trim(event[start:skipValue(event, start)], `"`))
	return schemas.Kind(strings.TrimSuffix(strings.TrimPrefix(eventType, "devir."), ".v1"))
}

// FindErasableOwner returns the id of a stored event's delegation, or "" if erasure and retention keep the event's content.
func FindErasableOwner(event []byte) string {
	if !ExtractKind(event).HasErasableContent() {
		return ""
	}
	return string(ExtractSubject(event))
}

// ErasureIndex maps events to the first content.erased event that covers them. The zero value is empty.
type ErasureIndex struct {
	byDelegation map[string]int64
	byVoidSeq    map[int64]int64
}

// AddEvent indexes the event at seq if it is a content.erased event. Calls must come in ascending order of seq.
func (x *ErasureIndex) AddEvent(seq int64, event []byte) error {
	if ExtractKind(event) != schemas.ContentErased {
		return nil
	}
	decoded, err := schemas.DecodeEvent(event)
	if err != nil {
		return fmt.Errorf("event %d: %w", seq, err)
	}
	data, isErasure := decoded.Data.(*schemas.ContentErasedData)
	if !isErasure {
		return fmt.Errorf("event %d is not a %s event", seq, schemas.ContentErased)
	}
	if x.byDelegation == nil {
		x.byDelegation, x.byVoidSeq = map[string]int64{}, map[int64]int64{}
	}
	if x.byDelegation[decoded.Delegation] == 0 {
		x.byDelegation[decoded.Delegation] = seq
	}
	for _, voidSeq := range data.VoidSeqs {
		if x.byVoidSeq[int64(voidSeq)] == 0 {
			x.byVoidSeq[int64(voidSeq)] = seq
		}
	}
	return nil
}

// FindErasure returns the sequence of the content.erased event that covers the event at seq, or 0.
// owner is the event's FindErasableOwner, which must not be "".
func (x *ErasureIndex) FindErasure(seq int64, owner string) int64 {
	if erasureSeq := x.byVoidSeq[seq]; erasureSeq != 0 {
		return erasureSeq
	}
	return x.byDelegation[owner]
}
