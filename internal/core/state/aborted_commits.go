package state

import (
	"slices"
	"time"

	"github.com/devir-dev/devir/schemas"
)

// The events of one commit share their time, and each was decided on the state that the previous ones produced. If one
// is a no-op, the later ones rely on a state that never existed. Revisions cannot always detect that, since another
// writer's event may have taken the same revision. So the commit's time is recorded, and its later events are no-ops
// too.

// maxAbortedCommits bounds GlobalState.AbortedCommits. It suffices because each writer has one commit in flight at a time.
const maxAbortedCommits = 32

// IsCommitAborted reports whether an event with the time t was a no-op, so that later events with that time are too.
func (g *GlobalState) IsCommitAborted(t time.Time) bool {
	return slices.ContainsFunc(g.AbortedCommits, t.Equal)
}

// checkCommitNotAborted exempts term.started, which depends on no earlier event.
func (s *State) checkCommitNotAborted(e *schemas.Event) NoOpReason {
	if e.Kind != schemas.TermStarted && s.global.IsCommitAborted(e.Time) {
		return NoOpCommitAborted
	}
	return ""
}

// markCommitAborted adds the time of the no-op event e to GlobalState.AbortedCommits.
func (s *State) markCommitAborted(e *schemas.Event) {
	if g := *s.global; !g.IsCommitAborted(e.Time) {
		g.AbortedCommits = appendCopy(g.AbortedCommits[max(0, len(g.AbortedCommits)+1-maxAbortedCommits):], e.Time)
		s.global = &g
	}
}
