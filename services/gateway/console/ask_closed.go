package console

import (
	"net/http"
	"slices"

	"github.com/devir-dev/devir/schemas"
)

type closedAskPage struct {
	*schemas.Delegation
	// Steps are the answers to this ask, and the event that closed it if no answer did.
	Steps []schemas.TimelineEntry
	// Open is set if others can still answer this ask. SuccessorID is the viewer's newer ask for the same delegation, if any.
	Open        bool
	SuccessorID string
	// Unsent is set if the posted answer was refused, and Resent if it had already been recorded under the form's key.
	Unsent, Resent bool
	// UnsentReason is the reason in the posted form, unless that was recorded.
	UnsentReason string
}

// showClosedAsk shows an ask that the viewer cannot answer.
func (rc *requestContext) showClosedAsk() error {
	id := rc.r.PathValue("id")
	d, err := rc.api.GetDetail(rc.ctx, schemas.DelegationIDFromAsk(id))
	if err != nil {
		return err
	}
	steps, existed, err := rc.queries.FindAskSteps(id)
	if err != nil {
		return err
	}
	if !existed {
		return errPageNotFound
	}
	p := closedAskPage{Delegation: d}
	for _, m := range d.Timeline {
		// d.Timeline is filtered for this person, and steps is not.
		if slices.ContainsFunc(steps, func(step schemas.TimelineEntry) bool {
			return step.Event == m.Event && step.By == m.By && step.Time.Equal(m.Time)
		}) {
			p.Steps = append(p.Steps, m)
		}
	}
	if rc.r.Method == http.MethodPost {
		p.Resent, err = rc.queries.HasReceipt(rc.getFormValue("key"))
		if err != nil {
			return err
		}
		p.Unsent = !p.Resent && rc.getFormValue("show") == ""
	}
	if !p.Resent {
		p.UnsentReason = rc.getFormValue("reason")
	}
	if d.Waiting != nil {
		p.Open = d.Waiting.Ask == id
		if !p.Open && slices.Contains(d.WaitingFor, rc.queries.ID) {
			p.SuccessorID = d.Waiting.Ask
		}
	}
	successor := rc.queries.FindAsk(p.SuccessorID)
	answered := slices.ContainsFunc(p.Steps, func(m schemas.TimelineEntry) bool { return m.Decision != "" })
	if successor != nil && successor.Kind == schemas.AskStuck && !answered && !p.Resent {
		return rc.showReplacementAsk(successor.Ask)
	}
	return rc.renderPage(pageMeta{Name: "closed", Title: rc.translate("This ask no longer waits for you"), Section: "inbox", Live: true}, p)
}

// showReplacementAsk shows a stuck job's ask instead of the unanswered one that it replaced, when a late result arrived or a child ended.
func (rc *requestContext) showReplacementAsk(ask *schemas.Ask) error {
	switch {
	case rc.r.Method == http.MethodPost:
		rc.reportProblem(http.StatusConflict, "Your answer was not taken, because the ask changed in the meantime. Read it again before you answer.")
	case ask.LateResult != nil:
		rc.reportProblem(http.StatusOK, "A result has arrived since you were asked. Read it before you answer.")
	default:
		rc.reportProblem(http.StatusOK, "It has changed since you were asked. Read it again before you answer.")
	}
	rc.r.SetPathValue("id", ask.ID)
	return showAsk(rc)
}
