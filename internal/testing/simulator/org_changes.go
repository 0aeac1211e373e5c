package simulator

import (
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/approvalrouter"
	"github.com/devir-dev/devir/services/capacitytracker"
	"github.com/devir-dev/devir/services/policychecker"
)

// getEquivalentVariant returns a variant with the current rules but different files.
func (s *simulation) getEquivalentVariant() *orgVariant {
	current := findOrgVariant(s.replay.state.Global().Org.Digest)
	return s.pickWhere(getOrgVariants(), func(v *orgVariant) bool { return v != current && v.Name == current.Name })
}

// applyEquivalent applies a version that must change no verdict.
func (s *simulation) applyEquivalent() {
	s.addCount("equivalent apply")
	s.applyOrg(s.getEquivalentVariant())
}

// previewAndApply compares a preview with its apply. The services must be idle and in one process.
// No fault, timer or waiting take may act during the apply, since a preview predicts none of those.
func (s *simulation) previewAndApply() {
	const timerMargin = 2 * time.Second
	isIdle := s.runSteps(stepsPerAction) && s.isHealthy()
	p := s.pickWhere(s.processes, func(p *process) bool { return p.isUp() && p.hasService(schemas.PolicyChecker) && p.gateway != nil })
	wakeAt := s.nextWakeTime()
	if !isIdle || p == nil || s.hasOpenCalls() || !wakeAt.IsZero() && wakeAt.Before(s.now.Add(timerMargin)) {
		return
	}
	next := s.pickRandom(s.getEquivalentVariant(), s.pickRandom(getOrgVariants()...), s.pickRandom(getOrgVariants()...))
	preview, err := p.gateway.PreviewFiles(s.newOperatorViewer(), p.state, next.files, next.Organisation)
	s.recordError(err)
	checkPreview := s.oracle.ExpectPreview(preview)
	s.faultsEnabled = false
	s.applyOrg(next)
	s.runUntilIdle()
	s.faultsEnabled = true
	s.recordError(checkPreview())
	if len(preview.VerdictChanges) > 0 {
		s.addCount("preview with verdict changes")
	}
}

func (p *process) newForkServices(fork *state.State) []engine.Service {
	return []engine.Service{capacitytracker.New(fork), policychecker.NewForFork(p.disk, fork.Position().Seq), approvalrouter.Router{}}
}
