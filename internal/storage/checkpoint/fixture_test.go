package checkpoint

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

// secret is in every content field of a fixture's events.
const secret = "s3cr3t"

func openTestStore(t testing.TB) *Store {
	s, err := Open(filepath.Join(t.TempDir(), "checkpoint.db"))
	expect.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

// fixture applies events to a state whose archive is its Store, and whose trail is in memory.
type fixture struct {
	*Store
	t     testing.TB
	now   time.Time
	state *state.State
	delta *state.Delta
	trail [][]byte
	// readCount counts the calls of ReadEvent, which fails with readErr if that is set.
	readCount int
	readErr   error
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{Store: openTestStore(t), t: t, now: time.Unix(1_800_000_000, 0), delta: state.NewDelta()}
	f.AttachTrail(f)
	f.reloadState()
	return f
}

func (f *fixture) ReadEvent(seq uint64) ([]byte, error) {
	f.readCount++
	return f.trail[seq-1], f.readErr
}

func (f *fixture) reloadState() {
	var err error
	f.state, _, err = f.Load()
	expect.NoError(f.t, err)
}

func (f *fixture) saveDelta() {
	expect.NoError(f.t, f.Save(f.delta, []byte("hash")))
	f.state.EvictArchived(f.delta)
	f.delta = state.NewDelta()
}

func (f *fixture) applyEvent(kind schemas.Kind, id string, data schemas.Payload) {
	e := &schemas.Event{Source: schemas.Gateway, Kind: kind, Time: f.now.UTC(), Delegation: id, Data: data}
	data.Base().Org = f.state.Global().Org.Version
	switch {
	case kind == schemas.RequestSubmitted:
		e.Revision = 1
	case id != "" && kind.HasRevision():
		e.After = f.state.Get(id).Revision
		e.Revision = e.After + 1
	}
	encoded, err := e.Encode()
	expect.NoError(f.t, err)
	change := f.state.Apply(e)
	expect.Equal(f.t, "no-op reason of "+string(kind), change.NoOp, "")
	f.trail = append(f.trail, encoded)
	f.delta.Add(change)
}

// submitRequest applies a request.submitted whose command has the id of its delegation.
func (f *fixture) submitRequest(id string, options ...func(*schemas.RequestSubmittedData)) {
	data := &schemas.RequestSubmittedData{From: "requester", To: "worker", Skill: "skill", Chain: []string{"requester"}, Command: id}
	data.Content = &schemas.Content{Task: secret + strings.Repeat(".", 600), Fingerprint: secret, RequestDigest: secret}
	for _, option := range options {
		option(data)
	}
	f.applyEvent(schemas.RequestSubmitted, id, data)
}

func (f *fixture) denyAndReport(id string) {
	f.applyEvent(schemas.RequestDenied, id, &schemas.TerminalData{State: schemas.Denied, Content: &schemas.Content{Message: secret}})
	f.applyEvent(schemas.ReportFiled, id, &schemas.ReportFiledData{ReportTo: "owner"})
}

func (f *fixture) addDenied(id string, options ...func(*schemas.RequestSubmittedData)) {
	f.submitRequest(id, options...)
	f.denyAndReport(id)
}

func (f *fixture) openAsk(id string) {
	group := schemas.ApproverGroup{Who: "boss", QuorumSlots: [][]string{{"boss"}}}
	requirement := schemas.ApprovalRequirement{Cause: schemas.CausePolicy, Groups: []schemas.ApproverGroup{group}}
	f.applyEvent(schemas.ApprovalNeeded, id, &schemas.ApprovalNeededData{ApprovalRequirement: requirement, Content: &schemas.Content{Message: secret}})
	f.applyEvent(schemas.ApprovalAsked, id, &schemas.ApprovalAskedData{Ask: schemas.AskID(id, 1), Group: group, Deadline: f.now.Add(time.Hour).UTC()})
}

func (f *fixture) startJob(id string) {
	f.submitRequest(id)
	f.applyEvent(schemas.RequestAllowed, id, &schemas.RequestAllowedData{})
	f.applyEvent(schemas.RequestAssigned, id, &schemas.RequestAssignedData{Slots: 1})
	f.applyEvent(schemas.RequestAccepted, id, &schemas.RequestAcceptedData{Attempt: 1, Command: id + "-take"})
}

func (f *fixture) encodeDelegation(id string) string {
	encoded, err := schemas.Marshal(f.state.Get(id))
	expect.NoError(f.t, err)
	return string(encoded)
}
