package mcpapi

import (
	"encoding/json/jsontext"
	"fmt"
	"strings"

	"github.com/devir-dev/devir/schemas"
)

// maxRepeatedInputBytes is the size above which an input is omitted from replies to a model that has already seen it.
const maxRepeatedInputBytes = 4 << 10

// howToReadDelegation completes the notice for an omitted member of a delegation.
const howToReadDelegation = "get_delegation with this id"

// delegationResult is the result of a tool that returns a delegation. Next tells the model what to do.
type delegationResult struct {
	Next string `json:"next"`
	*schemas.Delegation
	InputOmitted string `json:"input_omitted,omitzero"`
}

func (c *caller) newResult(d *schemas.Delegation) *delegationResult {
	if worker, _ := schemas.SplitCaller(c.ID()); d.To == worker && d.From != worker {
		return &delegationResult{Next: adviseWorker(d), Delegation: d}
	}
	return &delegationResult{Next: adviseRequester(d), Delegation: d}
}

func (r *delegationResult) omitLongInput() *delegationResult {
	if len(r.Input) > maxRepeatedInputBytes {
		r.Input, r.InputOmitted = nil, fmt.Sprintf("The input has %d bytes. get_delegation shows it.", len(r.Input))
	}
	return r
}

func (c *caller) encodeFullResult(d *schemas.Delegation, err error) (jsontext.Value, error) {
	if err != nil {
		return nil, err
	}
	return encodeWithin(c.newResult(d), maxReplyBytes, howToReadDelegation)
}

func (c *caller) encodeShortResult(d *schemas.Delegation, err error) (jsontext.Value, error) {
	if err != nil {
		return nil, err
	}
	return encodeWithin(c.newResult(d).omitLongInput(), maxReplyBytes, howToReadDelegation)
}

// adviseRequester and adviseWorker quote no text from another agent, since a model treats their result as an instruction.

func adviseRequester(d *schemas.Delegation) string {
	switch {
	case d.State == schemas.Completed && d.Erased:
		return "It has completed, but its result has been erased. The work was done, so do not send it again. Tell your user."
	case d.State == schemas.Completed:
		return "It has completed, and result holds the outcome."
	case d.State == schemas.Denied && d.Attempt > 0:
		return "It was denied after a worker had taken it, so the work may have been done. Do not send it again, but tell your user. See reason."
	case d.State == schemas.Denied:
		return "It was denied, and reason says why. Correct the input if that was invalid; otherwise do not work around this, but tell your user."
	case d.State.IsFinal():
		return fmt.Sprintf("It has ended as %s, without a result. See reason.", d.State)
	case len(d.WaitingFor) > 0:
		return fmt.Sprintf("It is waiting for %s, which is normal and can take hours. Do not send it again. "+
			"Tell your user, do something else, and call wait_for later.", joinApprovers(d))
	}
	return fmt.Sprintf("It is %s, and has no result yet. Call wait_for.", d.State)
}

func adviseWorker(d *schemas.Delegation) string {
	switch {
	case d.Late:
		return "Your attempt had already ended, so the result is on record but was not accepted. Do no more on this job."
	case d.State == schemas.Running:
		return fmt.Sprintf("This job is running. If attempt %d is yours, do the work, call report_progress more often than every %s, "+
			"and end with finish_job. To pass a part on, give this id as delegate's parent.", d.Attempt, d.Lease)
	case d.State.IsFinal():
		return fmt.Sprintf("This job has ended as %s. Do no more on it.", d.State)
	case len(d.WaitingFor) > 0:
		return fmt.Sprintf("This job is waiting for %s. Do no more on it unless take_job gives it to you.", joinApprovers(d))
	}
	return fmt.Sprintf("This job is %s. Do nothing on it unless take_job gives it to you.", d.State)
}

func joinApprovers(d *schemas.Delegation) string { return strings.Join(d.WaitingFor, " or ") }
