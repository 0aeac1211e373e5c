package gateway

import (
	"cmp"
	"slices"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/query"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

const (
	// previewClosedCount is how many of the latest closed delegations a preview evaluates, in addition to all open ones.
	previewClosedCount = 1000
	// maxPreviewListLength bounds each list of a preview, so that it fits one reply.
	maxPreviewListLength = 1000
)

func (g *Server) handlePreview(viewer access.Viewer, s *state.State, call *Call, a *schemas.ApplyRequest) LazyJSON {
	compile, err := g.prepareCompile(viewer, a)
	if err != nil {
		return NewErrorReply(err)
	}
	compute := g.preparePreview(viewer, s)
	go g.runForCall(call, func() {
		compiled, err := compile()
		if err != nil {
			call.Fail(err)
			return
		}
		call.Respond(NewReply(compute(compiled)))
	})
	return nil
}

// PreviewFiles returns the preview of files, which compile to o. It blocks the event loop.
func (g *Server) PreviewFiles(viewer access.Viewer, s *state.State, files policy.Files, o *policy.Organisation) (schemas.Preview, error) {
	return g.preparePreview(viewer, s)(compiledOrg{files, schemas.OrgDigest(files), o})
}

// preparePreview captures s in constant time. Any goroutine may call the function that it returns.
func (g *Server) preparePreview(viewer access.Viewer, s *state.State) func(compiledOrg) (schemas.Preview, error) {
	snapshot, buildFork := query.NewSnapshot(s, g.Archive), s.PrepareFork()
	return func(compiled compiledOrg) (schemas.Preview, error) {
		fork := buildFork()
		err := g.applyToFork(fork, viewer, compiled)
		if err != nil {
			return schemas.Preview{}, err
		}
		return buildPreview(viewer, snapshot, compiled, fork)
	}
}

func buildPreview(viewer access.Viewer, snapshot query.Snapshot, compiled compiledOrg, applied *state.State) (schemas.Preview, error) {
	var sample []*state.Delegation
	snapshot.VisitOpen(query.Query{}, query.Cursor{}, func(d *state.Delegation) bool { sample = append(sample, d); return true })
	limit := len(sample) + previewClosedCount
	err := snapshot.VisitReported(query.Query{}, query.Cursor{}, func(d *state.Delegation) bool {
		sample = append(sample, d)
		return len(sample) < limit
	})
	// Proposed rules could reveal an input, so only delegations that the caller may read are evaluated.
	found := len(sample)
	sample = slices.DeleteFunc(sample, func(d *state.Delegation) bool {
		accessLevel := viewer.AccessLevel(d)
		return accessLevel < access.LevelReleased || accessLevel < access.LevelFull && d.State() == schemas.InReview ||
			d.Erased || !viewer.MayReadFacts(d) ||
			!d.IsFinal() && (revealsTotals(viewer, compiled.org, d.Request.To) || revealsTotals(viewer, compiled.org, applied.Get(d.ID).Request.To))
	})
	// A dry run makes no lookup, so the verdict on a request that needs a new one is unknown.
	sample = slices.DeleteFunc(sample, func(d *state.Delegation) bool {
		isEndedByApply := !d.IsFinal() && applied.Get(d.ID).IsFinal()
		return !isEndedByApply && compiled.org.Evaluate(engine.BuildPolicyRequest(d, d.Request.CreatedAt), nil).Reason.Code == schemas.ReasonFactPending
	})
	uncounted, errUncounted := listUncounted(viewer.Org, compiled.org, snapshot, viewer.Global.Expiry, viewer.Now)
	differences, changes := slices.Insert(policy.Diff(viewer.Org, compiled.org), 0, uncounted...), listVerdictChanges(viewer, sample, compiled.org, applied)
	slices.Reverse(changes)
	preview := schemas.Preview{
		Version: viewer.OrgVersion(), Checked: len(sample), Unchecked: found - len(sample),
		Differences: differences[:min(len(differences), maxPreviewListLength)], VerdictChanges: changes[:min(len(changes), maxPreviewListLength)],
	}
	preview.Omitted = len(differences) + len(changes) - len(preview.Differences) - len(preview.VerdictChanges)
	return preview, cmp.Or(err, errUncounted)
}

// revealsTotals reports whether a verdict under proposed could tell the caller about inputs at worker that it may not read.
func revealsTotals(viewer access.Viewer, proposed *policy.Organisation, worker string) bool {
	workerPolicy := proposed.Policy(worker)
	return workerPolicy != nil && !viewer.IsAuditor() && !viewer.IsOverseerOf(worker) && !workerPolicy.HasSameTotalRules(viewer.Org.Policy(worker))
}

// listVerdictChanges lists, oldest first, the delegations whose verdict differs under proposed. For one that an apply
// re-evaluates or ends, the new verdict comes from applied. The others are replayed in order under both organisations.
func listVerdictChanges(viewer access.Viewer, requests []*state.Delegation, proposed *policy.Organisation, applied *state.State) (changes []schemas.VerdictChange) {
	slices.SortFunc(requests, func(a, b *state.Delegation) int { return cmp.Compare(a.Seq, b.Seq) })
	before, after := newVerdictReplay(viewer.Org), newVerdictReplay(proposed)
	for _, d := range requests {
		next := d
		if !d.IsFinal() {
			next = applied.Get(d.ID)
		}
		change := buildAppliedChange(d, next)
		replayedBefore, replayedAfter := before.evaluateRequest(d), after.evaluateRequest(d)
		if d.Policy.OrgVersion == 0 && !d.IsFinal() || !d.AwaitsVerdict(viewer.OrgVersion()+1) {
			change.Before, change.After = replayedBefore, replayedAfter
		}
		if viewer.Org.IsSuspended(d.Request.To) {
			// A suspended policy denies every replay, so the recorded verdict is the one to compare.
			change.Before = d.Policy.Verdict
		}
		if change.FinalState != "" || change.Before.Kind != change.After.Kind || change.Before.Redirect != change.After.Redirect ||
			!slices.Equal(change.Before.Approvals, change.After.Approvals) || (len(change.Before.Holds) == 0) != (len(change.After.Holds) == 0) {
			changes = append(changes, change)
		}
	}
	return changes
}

// verdictReplay is an organisation, with the running totals of the requests that it has allowed so far.
type verdictReplay struct {
	org    *policy.Organisation
	totals *policy.Totals
}

func newVerdictReplay(o *policy.Organisation) verdictReplay {
	replay := verdictReplay{o, policy.NewTotals()}
	replay.totals.SetOrganisation(o)
	return replay
}

func (replay verdictReplay) evaluateRequest(d *state.Delegation) schemas.Verdict {
	r := engine.BuildPolicyRequest(d, d.Request.CreatedAt)
	r.StartAt = d.Policy.StartAt
	evaluation := replay.org.Evaluate(r, replay.totals)
	if evaluation.Input != nil && !d.Policy.Provisional && (!d.IsFinal() || d.Policy.Started) {
		r.To, r.Skill, r.Input, r.Facts = evaluation.To, evaluation.Skill, evaluation.Input, evaluation.Facts
		status := policy.EntryOpen
		switch {
		case d.State() == schemas.Completed:
			status = policy.EntryCompleted
		case d.IsFinal():
			status = policy.EntryClosed
		}
		replay.totals.Add(r, status)
		for attempt := range d.Attempt() {
			replay.totals.AddSpending(engine.BuildSpending(d, attempt+1, true))
		}
	}
	return evaluation.Verdict
}
