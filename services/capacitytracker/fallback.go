package capacitytracker

import (
	"cmp"
	"slices"

	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// applyFallback carries out choice, which is a policy's when_full or when_declined.
func applyFallback(v *engine.ReadTx, d *state.Delegation, cause schemas.ApprovalCause, choice policy.Fallback, reason schemas.Reason) engine.Decision {
	spec := approval.GetSpec(cause)
	if d.Request.IsLookup {
		return emitTerminal(spec.RefusedState, reason)
	}
	switch choice.Action {
	case policy.Ask:
		limit, exceeded := engine.CheckAskLimits(v.State, d.Request, true)
		if exceeded {
			reason.Message += " " + limit.Message
			return emitTerminal(spec.RefusedState, reason)
		}
		return requestApproval(v, d, cause, reason)
	case policy.Redirect:
		return engine.EmitRedirect(d, choice.To, reason)
	}
	if spec.RefusalHint != "" {
		reason.Message += " " + spec.RefusalHint
	}
	return emitTerminal(spec.RefusedState, reason)
}

// requestApproval emits approval.needed for cause, whose subject is approval.SubjectJob. It ends d if nobody is
// eligible to answer, or if d is a lookup.
func requestApproval(v *engine.ReadTx, d *state.Delegation, cause schemas.ApprovalCause, reason schemas.Reason) engine.Decision {
	r, spec := d.Request, approval.GetSpec(cause)
	if r.IsLookup {
		return emitTerminal(schemas.Failed, reason)
	}
	groups := findApproverGroups(v, d, cause)
	if len(groups) == 0 {
		reason.Message += " Nobody is eligible to decide what happens next."
		return emitTerminal(spec.RefusedState, reason)
	}
	needed := &schemas.ApprovalNeededData{
		EventBase:           engine.NewEventBase(reason.Message),
		ApprovalRequirement: v.NewApprovalRequirement(r.To, cause, reason.Code, groups...),
	}
	needed.Children, needed.ChildCount = summarizeChildren(v, d)
	// A child's outcome can change the answer, so an ask that showed the child as open is replaced.
	needed.Replaces = slices.ContainsFunc(needed.Children, func(child schemas.Descendant) bool {
		wasOpen := func(shown schemas.Descendant) bool { return shown.ID == child.ID && !shown.State.IsFinal() }
		return child.State.IsFinal() && slices.ContainsFunc(d.Approval.Children, wasOpen)
	})
	return engine.Emit(schemas.ApprovalNeeded, needed)
}

// findApproverGroups returns who decides on the job d for cause, or nil if too few people are eligible.
func findApproverGroups(v *engine.ReadTx, d *state.Delegation, cause schemas.ApprovalCause) []schemas.ApproverGroup {
	spec := approval.GetSpec(cause)
	if spec.Kind == schemas.AskException && v.Org.Policy(d.Request.To).HasExceptionApprover() {
		return v.Org.ResolveExceptionApprovers(engine.BuildVerdictRequest(d, v.Now), d.Policy.Excluded)
	}
	group, ok := v.NewSingleApproverGroup(spec.Kind, findApprover(v, d, spec.Routing), d.Policy.Excluded)
	if !ok {
		return nil
	}
	return []schemas.ApproverGroup{group}
}

// findApprover returns the person whom routing selects for a decision on the job d, or "" if there is none.
func findApprover(v *engine.ReadTx, d *state.Delegation, routing approval.Routing) string {
	switch routing {
	case approval.RouteToCommonManager:
		return v.Org.FindCommonManager(d.Request.From, d.Request.To)
	case approval.RouteToResponsible:
		return cmp.Or(v.ResponsiblePerson(d.Workers[d.Attempt()-1]), v.ResponsiblePerson(d.Request.To))
	case approval.RouteByPolicy:
		// A policy has no rules about jobs.
	}
	return ""
}

// maxListedChildren bounds the children that an ask lists.
const maxListedChildren = 20

// summarizeChildren returns the latest maxListedChildren children of d with their current states, and the number of all
// its children. It reads the archive for an evicted child that d.Approval does not yet list as final, and for an
// evicted root.
func summarizeChildren(v *engine.ReadTx, d *state.Delegation) (latest []schemas.Descendant, count int) {
	refs := v.State.ListChildRefs(d)
	for _, ref := range refs[max(0, len(refs)-maxListedChildren):] {
		// A final state never changes, so a child that the ask already lists as final is not read from the archive again.
		index := slices.IndexFunc(d.Approval.Children, func(listed schemas.Descendant) bool { return listed.ID == ref.ID })
		if index >= 0 && d.Approval.Children[index].State.IsFinal() {
			latest = append(latest, d.Approval.Children[index])
		} else if child := v.State.Get(ref.ID); child != nil {
			latest = append(latest, schemas.Descendant{ID: child.ID, To: child.Request.To, Skill: child.Request.Skill, State: child.State()})
		}
	}
	return latest, len(refs)
}

// hasStaleChildren reports whether the children that d's ask lists differ from the current ones.
func hasStaleChildren(v *engine.ReadTx, d *state.Delegation) bool {
	q := &d.Approval
	if q.Reply != nil || !q.IsAbout(approval.SubjectJob) {
		return false
	}
	latest, count := summarizeChildren(v, d)
	return count != q.ChildCount || !slices.EqualFunc(latest, q.Children, func(a, b schemas.Descendant) bool {
		return a.ID == b.ID && a.To == b.To && a.State == b.State
	})
}
