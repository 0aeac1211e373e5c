package auditwriter

import (
	"context"
	"slices"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/storage/trail"
	"github.com/devir-dev/devir/schemas"
)

// GetHistory returns all steps of one delegation, from the trail. The timeline in memory is truncated, and this is not.
func (s *Service) GetHistory(ctx context.Context, caller string, request schemas.HistoryRequest) (*schemas.History, error) {
	snapshot, err := s.takeDelegationSnapshot(ctx, caller, request.ID)
	if err == nil {
		err = snapshot.viewer.CheckReadHistory(request.ID, snapshot.delegation)
	}
	if err == nil {
		err = s.Loop.Flush(ctx)
	}
	if err != nil {
		return nil, err
	}
	var h historyBuilder
	d := snapshot.delegation
	err = s.visitDelegationEvents(snapshot.viewer, d.ID, int64(d.Seq), snapshot.seq, func(e storedEvent) error { return h.addEvent(e, d.Erased) })
	if err != nil {
		return nil, err
	}
	return snapshot.viewer.ProjectHistory(d, h.buildSteps(d.EffectiveRevision)), nil
}

type historyBuilder struct {
	steps []schemas.HistoryStep
	// revisions[n-1] refers to the first event with revision n.
	revisions []revisionRef
}

// revisionRef holds an event's index in steps, and the revision that it builds on.
type revisionRef struct{ stepIndex, after int }

// addEvent adds the step of stored. isErased is set if its delegation's content is erased, which the trail may still hold.
func (h *historyBuilder) addEvent(stored storedEvent, isErased bool) error {
	if isErased && trail.FindErasableOwner(stored.data) != "" {
		stored.removeContent()
	}
	e, err := schemas.DecodeEvent(slices.Clone(stored.data))
	if err != nil {
		return err
	}
	if e.Revision == len(h.revisions)+1 {
		h.revisions = append(h.revisions, revisionRef{len(h.steps), e.After})
	}
	h.steps = append(h.steps, newStep(stored.seq, e))
	return nil
}

// buildSteps clears NoOp on the steps that took effect, by following after back from effectiveRevision, and sets Elapsed.
func (h *historyBuilder) buildSteps(effectiveRevision int) []schemas.HistoryStep {
	for n := min(effectiveRevision, len(h.revisions)); n > 0; n = min(n-1, h.revisions[n-1].after) {
		h.steps[h.revisions[n-1].stepIndex].NoOp = false
	}
	steps := slices.DeleteFunc(h.steps, func(s schemas.HistoryStep) bool {
		return s.Event == schemas.ResultProgressed || s.Event == schemas.ResultCounted
	})
	for i := 1; i < len(steps); i++ {
		steps[i].Elapsed = schemas.Duration(max(0, steps[i].Time.Sub(steps[i-1].Time)))
	}
	return steps
}

func newStep(seq int64, e *schemas.Event) schemas.HistoryStep {
	step := schemas.HistoryStep{TimelineEntry: state.NewTimelineEntry(e), Seq: seq, NoOp: e.Kind.HasRevision()}
	var judgement *schemas.Judgement
	switch data := e.Data.(type) {
	case *schemas.RequestAllowedData:
		judgement = &data.Judgement
	case *schemas.ApprovalNeededData:
		judgement = data.Judgement
	case *schemas.TerminalData:
		judgement, step.Rules = data.Judgement, data.Rules
	case *schemas.ResultPassedData:
		step.Rules = data.Rules
	case *schemas.ApprovalAskedData:
		step.Rules, step.Eligible = data.Group.Rules, (&state.Ask{Group: data.Group}).Recipients()
	case *schemas.ApprovalEscalatedData:
		step.Eligible = []string{data.Assignee}
	}
	if e.Kind == schemas.LegalHoldPlaced || e.Kind == schemas.LegalHoldReleased {
		step.Note = e.Data.Base().GetContent().Message
	}
	if judgement != nil {
		step.Rules = judgement.Rules
	}
	return step
}
