package policy

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/schemas"
)

func (ev *evaluator) findApprovers() bool {
	if !ev.checkPartiesKnown(len(ev.approvalRules) > 0 || ev.MayHoldResult) {
		return false
	}
	if len(ev.approvalRules) == 0 {
		return true
	}
	groups, ok := ev.resolveApproverGroups(ev.approvalRules, schemas.AskApproval)
	if !ok {
		return false
	}
	for _, group := range groups {
		ev.ApproverGroups, ev.Approvals = append(ev.ApproverGroups, group.ApproverGroup), append(ev.Approvals, group.Who)
	}
	if ev.Kind == schemas.VerdictAllow {
		ev.Kind = schemas.VerdictApprove
	}
	if ev.trace != nil {
		ev.trace.Approvers = groups
	}
	return ev.traceCheck("approvers", true, func() string { return "Someone is eligible for each approval." })
}

// resolveApproverGroups resolves the approver expression of each rule. Equal groups are merged into the first, with
// the stricter options. It denies, and returns false, if a group has too few eligible people.
func (ev *evaluator) resolveApproverGroups(rules []*rule, kind schemas.AskKind) ([]schemas.ApproverExplanation, bool) {
	var groups []schemas.ApproverExplanation
	var keys []string
	for r := range ev.expandByOriginator(rules) {
		group, err := ev.resolveApproverGroup(r, kind)
		if err != nil {
			return nil, ev.setDenied("approvers", schemas.ReasonNoApprover, "%q (%s) calls for %s, but %v.", r.Name, formatLocation(r.Rule), r.approvers.text, err)
		}
		key := group.Who
		if !r.approvers.isSinglePerson() {
			key = " " + r.approvers.canonicalKey()
			if r.approvers.dependsOnOriginator() {
				key += fmt.Sprint(group.QuorumSlots)
			}
		}
		i := slices.Index(keys, key)
		if i < 0 {
			groups, keys = append(groups, group), append(keys, key)
			continue
		}
		first := &groups[i]
		if !slices.Contains(first.Rules, r.Rule) {
			first.Rules, first.Reasons = append(first.Rules, group.Rules...), append(first.Reasons, group.Reasons...)
		}
		first.InPerson, first.EscalatesOnTimeout = first.InPerson || group.InPerson, first.EscalatesOnTimeout && group.EscalatesOnTimeout
	}
	return groups, true
}

// expandByOriginator yields each rule once, or once per originator if its approvers depend on the originator.
func (ev *evaluator) expandByOriginator(rules []*rule) iter.Seq[*rule] {
	return func(yield func(*rule) bool) {
		for _, r := range rules {
			for range ev.iterateOriginators() {
				if !yield(r) {
					return
				}
				if !r.approvers.dependsOnOriginator() {
					break
				}
			}
		}
	}
}

// dependsOnOriginator is also true for a term with a field, since the field may be computed from the originator.
func (w *approverExpr) dependsOnOriginator() bool {
	return slices.ContainsFunc(w.terms, func(t approverTerm) bool {
		return t.word == keyword.Originator || t.word == keyword.ManagerOf || t.word == keyword.Above || t.field != ""
	})
}

// resolveApproverGroup resolves r.approvers to people. Its error is a clause for the reason message,
// and contains no id that comes only from the input or the result.
func (ev *evaluator) resolveApproverGroup(r *rule, kind schemas.AskKind) (schemas.ApproverExplanation, error) {
	w := r.approvers
	if r.action == keyword.Exception {
		kind = schemas.AskException
	}
	group := schemas.ApproverExplanation{ApproverGroup: schemas.ApproverGroup{
		Kind: kind, Who: w.text, InPerson: w.inPerson, EscalatesOnTimeout: w.isSinglePerson() && !w.inPerson,
		Excluded: slices.Clip(ev.Excluded), Rules: []schemas.Rule{r.Rule},
	}}
	if slices.ContainsFunc(w.terms, func(t approverTerm) bool { return t.word == keyword.Originator }) {
		group.Excluded = subtractIDs(group.Excluded, []string{ev.getOriginatorPerson()})
	}
	var candidates []string
	for _, t := range w.terms {
		people, err := ev.resolveTerm(t, r)
		if err != nil && !w.isDisjunction {
			return group, err
		}
		candidates = append(candidates, subtractIDs(people, candidates)...)
		members := subtractIDs(people, group.Excluded)
		for range t.countSlots(len(members)) {
			group.QuorumSlots = append(group.QuorumSlots, members)
		}
	}
	eligible := subtractIDs(candidates, group.Excluded)
	if w.isDisjunction {
		group.QuorumSlots = [][]string{eligible}
	}
	if group.EscalatesOnTimeout && len(eligible) == 0 {
		manager := ev.org.FindEligibleManager(candidates[0], group.Excluded)
		if manager == "" {
			return group, errors.New("that person is party to the request, and nobody above them is eligible")
		}
		eligible, group.QuorumSlots[0], group.InsteadOf = []string{manager}, []string{manager}, candidates[0]
	}
	if org.CountFilledSlots(group.QuorumSlots, eligible) < len(group.QuorumSlots) {
		return group, errors.New("too few people are eligible: the requester, the originator and anyone named in a person field cannot answer")
	}
	if w.isSinglePerson() {
		group.Who = eligible[0]
	}
	if ev.trace != nil {
		group.Reasons = []string{explainApproverGroup(r, candidates, eligible)}
	}
	return group, nil
}

// resolveTerm returns the people that t refers to, including excluded ones.
func (ev *evaluator) resolveTerm(t approverTerm, r *rule) ([]string, error) {
	if t.field != "" || t.word == keyword.ManagerOf || t.word == keyword.Above {
		return ev.resolveRelativeTerm(t, r)
	}
	person, missing := t.person, "there is no such person"
	switch t.word {
	case keyword.Responsible:
		person = ev.org.Responsible(ev.To)
	case keyword.Originator:
		person = ev.getOriginatorPerson()
	case keyword.CommonManager:
		person, missing = ev.org.FindCommonManager(ev.env.Requester, ev.To), fmt.Sprintf("nobody is above both %s and %s", ev.env.Requester, ev.To)
	}
	switch {
	case t.role != nil:
		return t.role.Holders, nil
	case person == "":
		return nil, errors.New(missing)
	}
	return []string{person}, nil
}

// getOriginatorPerson returns the originator if it is a person, and otherwise its responsible person.
func (ev *evaluator) getOriginatorPerson() string {
	if p := ev.org.Person(ev.env.Originator); p != nil {
		return p.ID
	}
	return ev.org.Responsible(ev.env.Originator)
}

// subtractIDs returns a copy of people without the ids in excluded.
func subtractIDs(people, excluded []string) []string {
	return slices.DeleteFunc(slices.Clone(people), func(id string) bool { return slices.Contains(excluded, id) })
}

func explainApproverGroup(r *rule, candidates, eligible []string) string {
	explanation := fmt.Sprintf("%q (%s) calls for %s", r.Name, formatLocation(r.Rule), r.approvers.text)
	if r.approvers.inPerson {
		explanation += " in person"
	}
	if named := source.JoinNames(candidates); named != r.approvers.text {
		explanation += ": " + named
	}
	if excluded := subtractIDs(candidates, eligible); len(excluded) > 0 {
		explanation += ". As party to the request, " + strings.Join(excluded, " and ") + " cannot answer"
		if r.approvers.isSinglePerson() {
			explanation += ", so it goes up to " + eligible[0]
		}
	}
	return explanation + "."
}
