package replay

import (
	"fmt"

	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/internal/core/projection"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/schemas"
)

// Settled delegations move from memory to the archive when either threshold is reached.
const (
	archiveEventThreshold = 20_000
	archiveByteThreshold  = 8 << 20
)

const orgFileName = "org.yaml"

// replayer applies events to the server's state machine. It runs no service, so it emits no event.
type replayer struct {
	state   *state.State
	archive *fileArchive
	// hierarchy is the current org.yaml, which names the default deputies. It is nil before the first.
	hierarchy *org.Hierarchy
	// delta has the changes since the last save to archive, and unarchivedBytes the size of their events.
	delta           *state.Delta
	unarchivedBytes int
}

func newReplayer(archive *fileArchive) *replayer {
	return &replayer{state: state.Restore(state.Snapshot{}, archive), archive: archive, delta: state.NewDelta()}
}

func (r *replayer) lastSeq() uint64 { return r.state.Position().Seq }

func (r *replayer) applyEvent(stored *schemas.TrailEvent) (*state.Change, error) {
	expectedSeq := r.lastSeq() + 1
	if stored.Seq != expectedSeq {
		return nil, fmt.Errorf("got event %d, expected event %d", stored.Seq, expectedSeq)
	}
	event, err := schemas.DecodeEvent(stored.Event)
	if err != nil {
		return nil, fmt.Errorf("event %d: %w", expectedSeq, err)
	}
	change := r.state.Apply(event)
	if event.Kind == schemas.OrgApplied && change.NoOp == "" {
		file := source.NewFile(orgFileName, r.state.Global().Org.Files[orgFileName])
		r.hierarchy, _ = org.Parse(file)
		if r.hierarchy == nil {
			return nil, fmt.Errorf("event %d applies an %s that is not valid YAML", expectedSeq, orgFileName)
		}
	}
	r.delta.Add(change)
	r.unarchivedBytes += len(stored.Event)
	if r.delta.EventCount >= archiveEventThreshold || r.unarchivedBytes >= archiveByteThreshold {
		if err := r.archive.saveDelta(r.delta); err != nil {
			return nil, fmt.Errorf("archiving closed delegations: %w", err)
		}
		r.state.EvictArchived(r.delta)
		r.delta, r.unarchivedBytes = state.NewDelta(), 0
	}
	return change, r.state.Err()
}

// projectChange converts c, which must be the latest change, to its public form.
func (r *replayer) projectChange(c *state.Change) *Change {
	change := &Change{Seq: c.Seq, Event: c.Event, Void: string(c.NoOp)}
	if c.After == nil || r.hierarchy == nil {
		return change
	}
	global := r.state.Global()
	deputies := approval.Deputies{Overrides: global.Deputies, Hierarchy: r.hierarchy, Now: c.Event.Time}
	answerers := approval.ListVoters(c.After.ListEligibleVotes(deputies.ActiveDeputyOf))
	change.Delegation = projection.NewUnredacted(global, c.After, answerers)
	return change
}
