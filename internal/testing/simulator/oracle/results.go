package oracle

import (
	"bytes"
	"encoding/json/jsontext"
	"slices"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// sentResult is a result, late or not, that no review has shown yet.
type sentResult struct {
	attempt int
	value   jsontext.Value
}

// attemptRequest is the request that one attempt ran, and the rules that it had matched.
type attemptRequest struct {
	request policy.Request
	matched []schemas.Rule
	// sentInput is the input as it was written. request.Input also has the defaults of that time.
	sentInput jsontext.Value
}

// trackResults tracks each result until a review shows it, or until policy requires no review of it.
func (o *Oracle) trackResults(d *Delegation, e *schemas.Event) error {
	switch p := e.Data.(type) {
	case *schemas.RequestAcceptedData:
		request := d.Request
		request.Input = d.effectiveInput
		d.attempts = append(d.attempts, attemptRequest{request, d.matchedRules, d.Input})
	case *schemas.AttemptData:
		d.trackSentResult(e.Kind, p)
	case *schemas.ApprovalAskedData:
		d.latestAsk = p.Ask
	case *schemas.ApprovalAnsweredData:
		if p.Ask == d.outdatedAsk {
			return BoundAnswers.Violationf("%s was answered, though a late result arrived after it was asked", p.Ask)
		}
	case *schemas.ApprovalNeededData:
		d.resultInvalid = p.Reason == schemas.ReasonInvalidResult
	case *schemas.ResultPassedData:
		o.dropExemptResults(d, e)
	case *schemas.ResultInspectedData:
		o.dropExemptResults(d, e)
		d.AskID, d.cause = "", schemas.CauseUnreleased
		if p.Review != nil {
			d.AskID = d.latestAsk
		}
	case *schemas.EventBase:
		if e.Kind == schemas.ApprovalGranted && d.resultInvalid {
			d.resultInvalid, d.dropUndeclared, d.reviewApprovals = false, true, nil
		}
	}
	return nil
}

func (d *Delegation) trackSentResult(kind schemas.Kind, p *schemas.AttemptData) {
	value := p.GetContent().Result
	isDuplicate := slices.ContainsFunc(d.sentValues, func(earlier jsontext.Value) bool { return bytes.Equal(earlier, value) })
	if kind != schemas.ResultSubmitted && kind != schemas.ResultLate || isDuplicate {
		return
	}
	if d.IsLookup {
		return // Nobody reviews it. checkRelease checks that it is not used if it needs a review.
	}
	d.sentValues, d.unreviewed = append(d.sentValues, value), append(d.unreviewed, sentResult{p.Attempt, value})
	if kind == schemas.ResultLate && d.FinalState == "" {
		d.outdatedAsk = d.latestAsk
	}
}

// dropExemptResults removes from unreviewed the results for which the current policy requires no review.
func (o *Oracle) dropExemptResults(d *Delegation, e *schemas.Event) {
	d.unreviewed = slices.DeleteFunc(d.unreviewed, func(sent sentResult) bool {
		ran := d.attempts[sent.attempt-1]
		subject := policy.Result{Request: ran.request, Value: sent.value, MatchedRules: ran.matched, OrgChanged: true, Now: e.Time}
		return len(o.rules.InspectResult(subject, nil).Reviews) == 0
	})
}

// RecordAsk records an ask as one of the people who can answer it sees it.
func (o *Oracle) RecordAsk(ask *schemas.Ask) {
	if d := o.byID[ask.Delegation]; ask.Kind == schemas.AskReview {
		d.unreviewed = slices.DeleteFunc(d.unreviewed, func(sent sentResult) bool { return bytes.Equal(sent.value, ask.Result) })
	}
}

// CheckAllReviewed checks, at the end of a run in which RecordAsk got every ask, that no result escaped its review.
func (o *Oracle) CheckAllReviewed() error {
	for _, d := range o.Delegations {
		if len(d.unreviewed) > 0 {
			sent := d.unreviewed[0]
			return ResultsReviewed.Violationf("%s ended as %s, and the result %s of attempt %d was neither shown in a review nor found to need none",
				d.ID, d.FinalState, sent.value, sent.attempt)
		}
	}
	return nil
}
