package gateway

import (
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/truncate"
	"github.com/devir-dev/devir/schemas"
)

const (
	// Progress is free with a message of up to freeProgressBytes, once in a tenth of the lease or in freeProgressInterval, whichever is shorter.
	freeProgressBytes    = 1 << 10
	freeProgressInterval = time.Second
)

// chargeStorage returns slow_down if the caller's budget does not cover the event that its command is about to record.
// It may truncate a progress message in data.
func (cc *commandContext) chargeStorage(kind schemas.Kind, delegation string, data schemas.Payload) error {
	if cc.Call == nil || cc.server == nil || cc.checkDiskSpace(kind) != nil {
		return nil //nolint:nilerr // An event that a full disk refuses costs no budget. Emitting it returns that error.
	}
	budgets := cc.server.budgets
	if submission, ok := data.(*schemas.RequestSubmittedData); ok {
		return budgets.CheckRequest(cc.buildRequest(submission), cc.predictRefusal)
	}
	if cc.isFreeWrite(kind, delegation, data) {
		return nil
	}
	content := data.Base().Content
	covered := budgets.ChargeAuxiliary(cc.viewer.ID, cc.Now, len(content.Message)+len(content.Result))
	switch {
	case covered:
	case kind == schemas.ResultProgressed && cc.isRenewalDue(delegation):
		// The lease is renewed even past the budget.
		content.Message = truncate.Bytes(content.Message, freeProgressBytes)
	default:
		return budgets.RejectAuxiliary()
	}
	return nil
}

// isFreeWrite reports whether an event is exempt from the auxiliary budget, because a caller cannot repeat it without limit.
func (cc *commandContext) isFreeWrite(kind schemas.Kind, delegation string, data schemas.Payload) bool {
	content := data.Base().GetContent()
	switch kind {
	case schemas.ResultLate, schemas.ResultUsage, schemas.ErasureUsage:
		return isFirstOfAttempt(cc.State.Get(delegation), kind)
	case schemas.ResultProgressed:
		namesRemoteTask := content.RemoteTask != "" && cc.State.Get(delegation).Job.Remote.Task == ""
		return namesRemoteTask || len(content.Message) <= freeProgressBytes && cc.isRenewalDue(delegation)
	case schemas.RequestRepeated:
		return !data.(*schemas.RequestRepeatedData).Attached
	case schemas.ReportAdded:
		return cc.State.Get(delegation).Outcome.Summary == ""
	case schemas.CancelRequested:
		return data.(*schemas.BulkCancelData).Count > 0
	case schemas.PauseStarted:
		// A pause that takes effect is never refused. The resume that must precede the next one is charged.
		return cc.viewer.IsAdmin() || !cc.Global.IsPaused(data.(*schemas.PauseData).Agent)
	case schemas.PauseEnded, schemas.DeputyNamed, schemas.AuditSigned:
		return cc.viewer.IsAdmin()
	}
	return true
}

// isFirstOfAttempt reports whether d is known to have had fewer events of kind than attempts.
func isFirstOfAttempt(d *state.Delegation, kind schemas.Kind) bool {
	if d.TimelineOmitted != nil && slices.Contains(d.TimelineOmitted.Kinds, kind) {
		return false
	}
	count := 0
	for _, entry := range d.Timeline {
		if entry.Event == kind {
			count++
		}
	}
	return count < d.Attempt()
}

func (cc *commandContext) isRenewalDue(delegation string) bool {
	job := cc.State.Get(delegation).Job
	return cc.Global.ExcludeDowntime(cc.Now).Sub(job.LastHeartbeatAt) >= min(freeProgressInterval, time.Duration(job.Scheduling.Lease)/10)
}

// buildRequest returns the request that applying s would create.
func (cc *commandContext) buildRequest(s *schemas.RequestSubmittedData) *state.Request {
	content := s.GetContent()
	var execution state.Execution
	if s.Execute != nil {
		execution.Worker = s.To
	}
	return &state.Request{
		Execution: execution, From: s.From, To: s.To, Skill: s.Skill, Input: content.Input, Task: content.Task, Resources: content.Resources,
		Urgency: s.Urgency, Estimate: s.Estimate, Chain: s.Chain, Inherited: s.Inherited, CreatedAt: cc.Now, Deadline: s.Deadline,
	}
}

// predictVerdict evaluates request without running totals.
func (cc *commandContext) predictVerdict(request *state.Request) policy.Evaluation {
	d := &state.Delegation{Request: request, Policy: &state.PolicyState{}, Job: &state.Job{}, Outcome: &state.Outcome{}}
	return cc.Org.Evaluate(engine.BuildPolicyRequest(d, cc.Now), nil)
}

// predictRefusal returns the reason for which request would be refused, or "". It ignores running totals.
func (cc *commandContext) predictRefusal(request *state.Request) schemas.ReasonCode {
	switch evaluation := cc.predictVerdict(request); {
	case cc.Global.IsPaused(request.From):
		return schemas.ReasonPaused
	case cc.IsDue(request.Deadline):
		return schemas.ReasonDeadline
	case evaluation.Kind == schemas.VerdictAllow:
		if load := cc.AgentLoad(cc.State, request.To); load != nil && load.Running+load.Queued >= load.Capacity+load.Queue {
			return schemas.ReasonQueueFull
		}
	case evaluation.Kind == schemas.VerdictApprove:
		if _, exceeded := engine.CheckAskLimits(cc.State, request, false); exceeded {
			return schemas.ReasonTooManyAsks
		}
	case evaluation.Kind != schemas.VerdictRedirect && evaluation.Reason.Code != schemas.ReasonFactPending:
		return evaluation.Reason.Code
	}
	return ""
}
