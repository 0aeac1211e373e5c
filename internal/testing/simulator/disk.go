package simulator

import (
	"cmp"
	"encoding/json/v2"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/core/query"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// disk is a process's checkpoint. As in package checkpoint, delegations and receipts are records that refer to events.
type disk struct {
	position, globalState []byte
	org                   *state.Org
	events                state.EventReader
	open, closed          map[string][]byte
	receipts              map[string]receiptRecord
	expiry                state.Expiry
	segments              map[string][]policy.SubtotalSegment
}

type receiptRecord struct {
	seq    uint64
	record []byte
}

func newDisk(events state.EventReader) *disk {
	return &disk{
		org: &state.Org{}, open: map[string][]byte{}, closed: map[string][]byte{}, receipts: map[string]receiptRecord{},
		events: events, segments: map[string][]policy.SubtotalSegment{},
	}
}

func (k *disk) saveDelta(delta *state.Delta) (err error) {
	encode := func(value any) []byte {
		data, marshalErr := json.Marshal(value)
		err = cmp.Or(err, marshalErr)
		return data
	}
	k.position = encode(delta.Position)
	if delta.Global != nil {
		k.globalState, k.org, k.expiry = encode(delta.Global), delta.Global.Org, delta.Global.Expiry
	}
	for id, d := range delta.Delegations {
		record, encodeErr := d.EncodeOpenRecord()
		k.open[id], err = record, cmp.Or(err, encodeErr)
		if d.Step == state.StepReported {
			k.closed[id] = d.AppendRecord(nil)
		}
		if d.IsSettled() {
			delete(k.open, id)
		}
	}
	for command, receipt := range delta.Receipts {
		k.receipts[command] = receiptRecord{receipt.Seq, receipt.AppendRecord(nil)}
	}
	return err
}

func (k *disk) restoreState() (*state.State, error) {
	snapshot := state.Snapshot{Global: &state.GlobalState{Org: k.org}, Events: k.events}
	err := cmp.Or(decodeIfPresent(k.position, &snapshot.Position), decodeIfPresent(k.globalState, snapshot.Global))
	state := state.Restore(snapshot, k)
	for _, data := range k.open {
		err = cmp.Or(err, state.LoadDelegation(data))
	}
	return state, err
}

// GetClosed implements state.Archive.
func (k *disk) GetClosed(id string) (*state.Delegation, error) {
	if k.closed[id] == nil {
		return nil, nil
	}
	d, err := state.Refold(k.closed[id], k.events)
	return (&state.GlobalState{Expiry: k.expiry}).ApplyExpiry(d), err
}

// GetReceipt implements state.Archive.
func (k *disk) GetReceipt(command string) (r *state.Receipt, err error) {
	if stored, exists := k.receipts[command]; exists {
		r, _, err = state.ReadReceipt(stored.seq, stored.record, k.events)
	}
	return r, err
}

// VisitWorkedBy implements policychecker.History.
func (k *disk) VisitWorkedBy(agent string, since time.Time, after, through uint64, visit func(*state.Delegation)) error {
	for _, id := range slices.Sorted(maps.Keys(k.closed)) {
		d, err := k.GetClosed(id)
		if err != nil {
			return err
		}
		isInRange := after < d.Outcome.ReportSeq && d.Outcome.ReportSeq <= through && !d.Outcome.Time.Before(since)
		if isInRange && (agent == policy.OrgPolicyFile || d.Request.To == agent || slices.Contains(d.PreviousWorkers, agent)) {
			visit(d)
		}
	}
	return nil
}

// VisitLateSpending implements policychecker.History.
func (k *disk) VisitLateSpending(agent string, visit func(*state.Delegation)) error {
	return k.Search(query.Query{}.And(query.NewTagGroup(agent, query.LateSpender)), math.MaxInt64, func(d *state.Delegation) bool {
		visit(d)
		return true
	})
}

// Search implements query.Archive.
func (k *disk) Search(q query.Query, before uint64, visit func(*state.Delegation) bool) error {
	var matches []*state.Delegation
	for id := range k.closed {
		d, err := k.GetClosed(id)
		if err != nil {
			return err
		}
		if d.Outcome.ReportSeq < before && q.Matches(d) {
			matches = append(matches, d)
		}
	}
	slices.SortFunc(matches, func(a, b *state.Delegation) int { return cmp.Compare(b.Outcome.ReportSeq, a.Outcome.ReportSeq) })
	for _, d := range matches {
		if !visit(d) {
			break
		}
	}
	return nil
}

// ReadOrg implements gateway.Archive. No simulated call reads an earlier version.
func (k *disk) ReadOrg(int) (*state.Org, error) { return nil, errors.ErrUnsupported }

// ReadOrgVersion implements gateway.Archive.
func (k *disk) ReadOrgVersion(int) (schemas.OrgVersion, error) {
	return schemas.OrgVersion{}, errors.ErrUnsupported
}

// ReadSubtotals implements policychecker.History.
func (k *disk) ReadSubtotals(agent string, key policy.SubtotalKey, visit func(*policy.Subtotal)) (through uint64, err error) {
	for _, segment := range k.segments[agent] {
		if !segment.Covers(key) {
			return 0, nil
		}
	}
	for _, segment := range k.segments[agent] {
		through = segment.Through
		if visit != nil && segment.Subtotal != nil {
			visit(segment.Subtotal)
		}
	}
	return through, nil
}

// FindSubtotalGapEnd implements policychecker.History. Its subtotals have no gaps.
func (k *disk) FindSubtotalGapEnd(string, policy.SubtotalKey, uint64) uint64 { return math.MaxUint64 }

// AppendSubtotals implements policychecker.History.
func (k *disk) AppendSubtotals(segments []policy.SubtotalSegment) error {
	data, err := json.Marshal(segments)
	segments = nil
	err = cmp.Or(err, decodeIfPresent(data, &segments))
	for _, segment := range segments {
		if segment.After == 0 {
			delete(k.segments, segment.Agent)
		}
		k.segments[segment.Agent] = append(k.segments[segment.Agent], segment)
	}
	return err
}

// decodeIfPresent unmarshals data into target, unless data is nil.
func decodeIfPresent[T any](data []byte, target *T) error {
	if data == nil {
		return nil
	}
	return json.Unmarshal(data, target)
}
