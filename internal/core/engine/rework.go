package engine

import (
	"strings"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// MayRework reports whether the decision revise would return the held result of d to its worker. review_rounds does not
// limit the review of an invalid result, since its reviewer is also the person who decides after the last round.
func MayRework(v *ReadTx, d *state.Delegation) bool {
	p := v.Org.Policy(d.Request.To)
	return d.Approval.IsAboutInvalidResult() || p != nil && d.Job.ReworkCount < p.ReviewRounds
}

// DecideRework acts on a d.Approval.Reply of revise. It returns the held result to its worker, or marks it as disputed
// once review_rounds is reached.
func DecideRework(v *ReadTx, d *state.Delegation) Decision {
	q := &d.Approval
	author := &schemas.EventBase{By: q.Reply.By}
	if !MayRework(v, d) {
		return Emit(schemas.ResultDisputed, author)
	}
	if q.IsAboutInvalidResult() {
		author.Content = &schemas.Content{Message: strings.TrimSpace(q.Message + " " + q.Reply.Reason)}
	}
	return Emit(schemas.ResultReturned, author)
}
