package state

import (
	"cmp"
	"encoding/json/jsontext"
	"time"

	"github.com/devir-dev/devir/schemas"
)

// enqueueJob keeps Job.QueuedAt if it is set, so that a new verdict does not restart the start_within timeout.
func (d draft) enqueueJob(e *schemas.Event, p *schemas.RequestAssignedData, g *GlobalState) {
	j := d.mutableJob()
	d.Step, j.Admitted, j.Scheduling, j.SchedulingOrgVersion = StepQueued, true, p.SchedulingParams, p.Org
	if j.QueuedAt.IsZero() {
		j.QueuedAt = g.ToQueueTime(d.Request.To, e.Time)
	}
}

func (d draft) startAttempt(e *schemas.Event, p *schemas.RequestAcceptedData, g *GlobalState) {
	d.Step, d.Workers, d.mutablePolicy().Started = StepRunning, appendCopy(d.Workers, d.Request.To), true
	j, now := d.mutableJob(), g.ExcludeDowntime(e.Time)
	j.QueuedAt, j.StartedAt, j.LastHeartbeatAt, j.Token = time.Time{}, now, now, p.JobToken
	j.ReturnKind, j.Message, j.LateResult, j.HasLateResult = "", "", nil, false
	if d.Request.IsInProcess() {
		// One clearance allows one run, so an identical request is a new delegation from now on.
		j.Executor, d.AttachKey = p.GetContent().Executor, ""
	}
	d.Superseded = nil
	j.Remote = schemas.RemoteAttempt{URL: p.SendTo}
}

func (d draft) applyAttemptEvent(e *schemas.Event, p *schemas.AttemptData, g *GlobalState) {
	j, content := d.mutableJob(), p.GetContent()
	switch e.Kind {
	case schemas.ResultProgressed:
		j.LastHeartbeatAt, j.Remote.Task = g.ExcludeDowntime(e.Time), cmp.Or(j.Remote.Task, content.RemoteTask)
		if content.Message != "" {
			j.Message = content.Message
		}
	case schemas.ResultSubmitted:
		d.Step, j.ReturnKind = StepChecking, e.Kind
		d.setResult(content.Result, e.Time)
	case schemas.ResultLate:
		d.addLateResult(e, p)
	case schemas.ResultUsage, schemas.ErasureUsage:
	default:
		d.Step, j.ReturnKind, j.Message = StepReturned, e.Kind, content.Message
	}
}

// setResult replaces Job.Result, and clears the approvals and review state of the previous result.
func (d draft) setResult(result jsontext.Value, arrivedAt time.Time) {
	j := d.mutableJob()
	j.Result, j.Approvals, j.DisputingGroups, j.ReviewedOrgVersion = result, nil, nil, 0
	j.DropUndeclared, j.ResultPosition, j.ResultAt = false, ResultPosition{}, arrivedAt
}

func (d draft) releaseResult(e *schemas.Event, p *schemas.ResultPassedData) {
	content := p.GetContent()
	if content.Result != nil {
		d.mutableJob().Result = content.Result
	}
	d.setFinalState(e, schemas.Completed)
	d.mutableOutcome().ObservedResult = p.Observed.WithMessage(content.ObservedMessage)
	d.mutableOutcome().Notify, d.NotifiedPeople = p.Notify, withItems(d.NotifiedPeople, p.Notify...)
	if d.Job.Approvals != nil {
		d.mutableJob().Approvals = nil
	}
	if p.Sample != nil {
		d.mutableJob().ResultPosition.applyEvent(e)
		d.Approval = ApprovalState{ApprovalRequirement: *p.Sample, OrgVersion: p.Org, EvaluatedValues: content.EvaluatedValues}
	}
}
