package gateway

import (
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// CompileOrgVersion compiles a stored version of the organisation. It waits for FlushArchive.
// It returns nil and no error for files that an earlier release accepted and this one does not.
func (g *Server) CompileOrgVersion(version int) (*policy.Organisation, error) {
	err := g.FlushArchive()
	if err != nil {
		return nil, err
	}
	stored, err := g.Archive.ReadOrg(version)
	if err != nil {
		return nil, err
	}
	g.compileMu.Lock()
	defer g.compileMu.Unlock()
	compiled, _ := policy.Compile(stored.Files) // compiled is nil on an error.
	return compiled, nil
}

// FindAskSteps returns the answers to an ask, and the event that closed it if no answer did.
// existed is false if there never was such an ask, or the person may not see its delegation.
// The caller must show only those steps that the person's view of the timeline has.
func (q *ConsoleQueries) FindAskSteps(ask string) (steps []schemas.TimelineEntry, existed bool, err error) {
	err = q.server.ReadState(func(v *engine.ReadTx) {
		d := v.State.Get(schemas.DelegationIDFromAsk(ask))
		existed = q.AccessLevel(d) != access.LevelNone && d.HadAsk(ask)
		if !existed {
			return
		}
		var askIndexes []int
		for i, entry := range d.Timeline {
			if entry.Event == schemas.ApprovalAsked {
				askIndexes = append(askIndexes, i)
			}
		}
		// A timeline that has dropped an ask cannot be matched with ask numbers.
		if len(askIndexes) != d.AskCount {
			return
		}
		for i, index := range askIndexes {
			if schemas.AskID(d.ID, i+1) == ask {
				steps = selectAskSteps(d.Timeline[index+1:])
			}
		}
	})
	return steps, existed, err
}

// eventsDuringAsk are the events that can occur while an ask is open, and do not say how it closed.
var eventsDuringAsk = []schemas.Kind{
	schemas.ApprovalNeeded, schemas.ApprovalReminded, schemas.ApprovalEscalated, schemas.ResultLate, schemas.ReportAdded, schemas.RequestRepeated,
	schemas.ReportAcknowledged,
}

// selectAskSteps selects from the timeline entries that follow an approval.asked event.
func selectAskSteps(following []schemas.TimelineEntry) (steps []schemas.TimelineEntry) {
	for i, entry := range following {
		switch {
		case entry.Event == schemas.ApprovalAnswered:
			steps = append(steps, entry)
		case entry.Event == schemas.ApprovalReopened:
			steps = append(steps, entry)
		case slices.Contains(eventsDuringAsk, entry.Event):
		case entry.Event == schemas.ApprovalAsked, i > 0 && following[i-1].Event == schemas.ApprovalAnswered:
			return steps
		default:
			return append(steps, entry)
		}
	}
	return steps
}

// sumAskDurations is how long asks were open before d ended. A review after the end delays nothing.
func sumAskDurations(d *state.Delegation) (total time.Duration) {
	for _, ask := range d.GetAudit().Asks {
		total += ask.Duration(d.Outcome.Time)
	}
	return total
}
