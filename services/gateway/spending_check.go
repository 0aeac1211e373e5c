package gateway

import (
	"maps"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// A policy-checker in another process may not have read the latest usage report when a take arrives. So the gateway defers
// each job that has a limit on spending. The verdict that follows request.deferred has read every earlier event.

// spendingCheck is a request.deferred of this gateway, after which no report that the verdict must count has arrived.
type spendingCheck struct {
	worker     string
	deferredAt time.Time
}

// mustDefer reports whether the queued job needs another verdict before it starts.
func (g *Server) mustDefer(tx *engine.Tx, job *state.Delegation) bool {
	if needsStartVerdict(&tx.ReadTx, job) {
		return true
	}
	if !tx.Org.Policy(job.Request.To).LimitsSpending(job.Request.Skill) {
		return false
	}
	if checker := tx.FindStartChecker(); checker != nil {
		return !checker.MayStart(&tx.ReadTx, job)
	}
	check, exists := g.longPolls.spendingChecks[job.ID]
	return !exists || job.Policy.StartAt.Before(check.deferredAt)
}

// deferJob emits request.deferred for job, and reports whether that had effect.
func (g *Server) deferJob(tx *engine.Tx, job *state.Delegation) bool {
	noOpReason := tx.Emit(schemas.Gateway, schemas.RequestDeferred, job.ID, &schemas.EventBase{})
	if noOpReason != "" {
		return false
	}
	g.longPolls.spendingChecks[job.ID] = spendingCheck{worker: job.Request.To, deferredAt: tx.Now}
	// A policy-checker in this process gives its verdict at once, so a job that it allows still goes to this call.
	tx.RunServices()
	return true
}

// invalidateSpendingChecks removes the checks that a change of one delegation outdates. The end of an attempt outdates those of
// its worker. Any other report outdates only those for which no call waits, so that frequent reports cannot prevent every start.
func (polls *longPolls) invalidateSpendingChecks(before, after *state.Delegation) {
	if len(polls.spendingChecks) == 0 || before == nil {
		return
	}
	if after == nil || !isAboutToStart(after) {
		delete(polls.spendingChecks, before.ID)
	}
	if after == nil || after.Attempt() == 0 {
		return
	}
	hasEnded := before.Step == state.StepRunning && after.Step != state.StepRunning
	hasReported := hasEnded || !slices.Equal(before.Usage, after.Usage) || !slices.Equal(before.RetainedUsage, after.RetainedUsage) ||
		len(before.Unreleased) != len(after.Unreleased)
	maps.DeleteFunc(polls.spendingChecks, func(id string, check spendingCheck) bool {
		isAwaited := polls.takesByWorker[check.worker] != nil || polls.getsByDelegation[id] != nil
		return hasEnded && check.worker == before.Request.To || hasReported && !isAwaited
	})
}

// isAboutToStart reports whether d waits only for the services and a slot. An approved job passes StepAsking, with no ask, after each verdict.
func isAboutToStart(d *state.Delegation) bool {
	return d.Step == state.StepQueued || d.Step == state.StepCleared && d.Job.Hold == nil || d.Step == state.StepAsking && d.Approval.Ask == nil
}
