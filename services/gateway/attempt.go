package gateway

import (
	"cmp"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// findAttempt returns job id if the caller took this attempt of it. running reports whether the attempt has not ended.
func findAttempt(cc *commandContext, id string, attempt int) (d *state.Delegation, running bool, err error) {
	if d, err = getVisibleDelegation(cc.viewer, cc.State, id); err != nil {
		return nil, false, err
	}
	if attempt > d.Attempt() || d.GetAttemptHolder(attempt) != cc.viewer.ID {
		return nil, false, newForbiddenError("You did not take attempt %d of %s.", attempt, id)
	}
	return d, attempt == d.Attempt() && access.IsRunningJob(cc.viewer.ID, d), nil
}

func submitResult(cc *commandContext, r *schemas.ResultRequest) error {
	d, running, err := findAttempt(cc, r.ID, r.Attempt)
	if err != nil {
		return err
	}
	work := &schemas.AttemptData{Content: &schemas.Content{Result: r.Result, Usage: r.Usage}, Attempt: r.Attempt}
	if running {
		cc.requestPauseChecks(d, work, true)
		return cc.recordEvent(schemas.ResultSubmitted, d.ID, work)
	}
	resultCount, isDuplicate := d.CountResults(r.Attempt, r.Result)
	switch {
	case r.Attempt == d.Attempt() && d.Job.ReturnKind == schemas.ResultSubmitted:
		return cmp.Or(cc.recordLateUsage(d, r.Attempt, r.Usage), newWrongStateError("Attempt %d of %s already has a result.", r.Attempt, r.ID))
	case resultCount >= schemas.MaxResultsPerAttempt && !isDuplicate:
		return cmp.Or(cc.recordLateUsage(d, r.Attempt, r.Usage),
			newWrongStateError("Attempt %d of %s already has %d different results, which is the limit.", r.Attempt, r.ID, resultCount))
	}
	if d.RefusesContent() {
		// result.late is stored without its content.
		err = cc.recordLateUsage(d, r.Attempt, r.Usage)
		if err != nil {
			return err
		}
	}
	work.Inspect = !isDuplicate
	cc.requestPauseChecks(d, work, work.Inspect)
	return cc.recordEvent(schemas.ResultLate, d.ID, work)
}

func newAttemptUpdateHandler(kind schemas.Kind) func(*commandContext, *schemas.AttemptUpdate) error {
	return func(cc *commandContext, s *schemas.AttemptUpdate) error {
		d, running, err := findAttempt(cc, s.ID, s.Attempt)
		switch {
		case err != nil:
			return err
		case running && s.RemoteTask != "" && d.Job.Remote.URL == "":
			return newBadRequestError("remote_task is only for a job that Devir sent to a remote agent. Leave it out.")
		case running:
			update := &schemas.AttemptData{Content: &schemas.Content{Message: s.Message, RemoteTask: s.RemoteTask, Usage: s.Usage}, Attempt: s.Attempt}
			cc.requestPauseChecks(d, update, false)
			return cc.recordEvent(kind, d.ID, update)
		case kind == schemas.ResultProgressed && d.IsFinal():
			cc.receipt.Subject = d.ID
			return cc.recordLateUsage(d, s.Attempt, s.Usage)
		}
		return cmp.Or(cc.recordLateUsage(d, s.Attempt, s.Usage), newStaleAttemptError(d, s.Attempt))
	}
}

// requestPauseChecks marks data if a pause rule reads its usage, and that is new, or reads its new result.
func (cc *commandContext) requestPauseChecks(d *state.Delegation, data *schemas.AttemptData, hasNewResult bool) {
	version, _ := d.FindVersion(data.Attempt)
	workerPolicy := cc.Org.Policy(version.To)
	data.CheckUsage = d.Usage.IsNewUsage(data.Attempt, data.Content.Usage) && workerPolicy.CanPauseOn(version.Skill, schemas.TriggerUsage)
	data.CheckResult = hasNewResult && workerPolicy.CanPauseOn(version.Skill, schemas.TriggerResult)
}

// recordLateUsage records the usage, which may be nil, of a command that has no other effect because its attempt has ended. It needs
// no receipt, since a repeated report changes nothing.
func (cc *commandContext) recordLateUsage(d *state.Delegation, attempt int, usage *schemas.Usage) error {
	kind, data := schemas.ResultUsage, &schemas.AttemptData{Content: &schemas.Content{Usage: usage}, Attempt: attempt}
	version, _ := d.FindVersion(attempt)
	switch {
	case !d.Usage.IsNewUsage(attempt, usage):
		return nil
	case !d.RefusesContent():
		cc.requestPauseChecks(d, data, false)
	case d.RetainedUsage.IsNewUsage(attempt, usage) && cc.Org.Policy(version.To).CountsUsage(version.Skill):
		// Nothing removes the content of erasure.usage, so it is stored only for a total.
		kind = schemas.ErasureUsage
	default:
		return nil
	}
	if err := cc.chargeStorage(kind, d.ID, data); err != nil {
		return err
	}
	return cc.emitEvent(kind, d.ID, data)
}

func newStaleAttemptError(d *state.Delegation, attempt int) error {
	return schemas.Errorf(schemas.CodeStaleAttempt, "Attempt %d of %s has ended, and the job is now %s. Stop working on it.", attempt, d.ID, d.State())
}
