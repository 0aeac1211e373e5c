package policy

import (
	"errors"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/schemas"
)

// cutKeyword removes word from the start of text or, as in Turkish, from its end.
func cutKeyword(word *keyword.Word, text string) (rest string, found bool) {
	rest, found = word.CutPrefix(text)
	if !found {
		rest, found = word.CutSuffix(text)
	}
	return rest, found && rest != ""
}

// parseMajorityTerm parses the role of `majority of ROLE`.
func parseMajorityTerm(roleID string, hierarchy *org.Hierarchy) (approverTerm, error) {
	role, err := hierarchy.RequireRole(roleID)
	if err != nil {
		return approverTerm{}, err
	}
	return approverTerm{word: keyword.MajorityOf, role: role, slotCount: len(role.Holders)/2 + 1}, nil
}

// parseAboveTerm parses the three words of `ROLE above PERSON`. In Turkish the role may come last.
func parseAboveTerm(words []string, hierarchy *org.Hierarchy) (approverTerm, error) {
	roleID, operand := words[0], words[2]
	if getSpelling(keyword.Above, words[1]) == keyword.Above.Turkish && hierarchy.Role(roleID) == nil {
		roleID, operand = operand, roleID
	}
	role, err := hierarchy.RequireRole(roleID)
	if err != nil {
		return approverTerm{}, err
	}
	return approverTerm{word: keyword.Above, aboveRole: role.ID, field: chooseIf(keyword.Originator.Matches(operand), "", operand), slotCount: 1}, nil
}

// isPersonField reports whether t is a field whose value is the approver.
func (t approverTerm) isPersonField() bool { return t.word == nil && t.field != "" }

// countSlots returns the number of quorum slots of t, given the number of its people who may answer.
func (t approverTerm) countSlots(eligibleCount int) int {
	return chooseIf(t.word == keyword.MajorityOf, eligibleCount/2+1, t.slotCount)
}

func newUnknownApproverError(name string, hierarchy *org.Hierarchy) error {
	if hierarchy.Agent(name) != nil {
		return source.NewDiagnostic("name a person or a role, such as "+source.QuoteText(hierarchy.Responsible(name)), "%s is an agent, and only people answer asks", source.QuoteText(name))
	}
	known := slices.Concat(hierarchy.PersonIDs(), hierarchy.RoleIDs(), keyword.ListSpellings(relativeApproverKeywords...))
	return source.NewDiagnostic(source.SuggestName(name, known), "unknown person or role %s", source.QuoteText(name))
}

// compileApproverField compiles a person field that is itself the approver. Neither the requester nor the worker may supply it.
func compileApproverField(path string, scope *condition.Scope) (*condition.Expr, error) {
	root, _, _ := strings.Cut(strings.ReplaceAll(path, "[", "."), ".")
	if scope.FindField(root) == nil && scope.Tables[keyword.FoldCase(root)] == nil {
		return nil, newUnknownApproverError(path, scope.Hierarchy)
	}
	field, err := compilePersonField(path, scope)
	if err == nil && !field.IsVerified {
		return nil, source.NewDiagnostic("take the person from a lookup or a data table, or write `manager of "+path+"`",
			"%s cannot be a WHO, because it does not come from a lookup or a data table, so the requester or the worker could choose the person", source.QuoteText(path))
	}
	return field, err
}

// evaluateOperand returns the person in the field of t, or the originator if t has no field.
func (ev *evaluator) evaluateOperand(t approverTerm, r *rule) (string, error) {
	if t.field == "" {
		return ev.env.Originator, nil
	}
	v, err := r.personFields[t.field].Eval(&ev.env)
	return v.Text, err
}

// resolveRelativeTerm returns the one person that a person field, `manager of` or `above` refers to.
func (ev *evaluator) resolveRelativeTerm(t approverTerm, r *rule) ([]string, error) {
	operand, err := ev.evaluateOperand(t, r)
	if err != nil {
		return nil, err
	}
	person, missing := ev.org.Responsible(operand), "that person has no manager"
	switch t.word {
	case nil:
		person, missing = "", "there is no such person"
		if p := ev.org.Person(operand); p != nil {
			person = p.ID
		}
	case keyword.Above:
		for person != "" && (!ev.org.HasRole(person, t.aboveRole) || r.action != keyword.Notify && slices.Contains(ev.Excluded, person)) {
			person = ev.org.Responsible(person)
		}
		missing = "no eligible holder of that role is above that person"
	}
	if person == "" {
		return nil, errors.New(missing)
	}
	return []string{person}, nil
}

// isApproverField reports whether an enforced rule names, as its approver or reviewer, a field for which matches is true.
// The person in such a field is not a party to the request.
func (ev *evaluator) isApproverField(matches func(*condition.Field) bool) bool {
	namesField := func(r *rule) bool {
		return r != nil && r.approvers != nil && r.action != keyword.Notify && slices.ContainsFunc(r.approvers.terms, func(t approverTerm) bool {
			return t.isPersonField() && slices.ContainsFunc(r.personFields[t.field].VerifiedSources, matches)
		})
	}
	return slices.ContainsFunc(ev.listRules(), namesField) || namesField(ev.policy.exceptionRule)
}

// readExceptionApprover compiles exception_approver. An exception may be for an unlisted skill, so it reads only the fields for `all`.
func (pc *policyCompiler) readExceptionApprover() {
	n := pc.exceptionApproverNode
	if n == nil || pc.ReadText(n) == "" {
		return
	}
	w, err := parseApproverExpr(strings.TrimSpace(n.Text), pc.org.Hierarchy)
	if pc.ReportError(n.Line, err) {
		return
	}
	unlisted := pc.policy.unlistedSkill
	fields, err := w.compilePersonFields(pc.scopes[unlisted].newConditionScope(skillSelector{unlisted}))
	if pc.ReportError(n.Line, err) {
		return
	}
	for _, field := range fields {
		if field.Dependencies.Result || field.Dependencies.Totals {
			pc.Errorf(n.Line, "name a field that is known before the rules run", "exception_approver cannot read the result or a total")
			return
		}
	}
	w.noteUnreachableQuorum(pc.File, n.Line)
	ref := schemas.Rule{Name: keyword.ExceptionApprover.English, File: pc.Path, Line: n.Line, Then: w.text}
	pc.policy.exceptionRule = &rule{ruleRow: &ruleRow{Rule: ref, action: keyword.Exception, approvers: w}, personFields: fields}
}

// newExceptionRule returns the rule that asks for an exception, and cites row.
func (p *Policy) newExceptionRule(row schemas.Rule) *rule {
	r := &rule{ruleRow: &ruleRow{Rule: row, action: keyword.Exception, approvers: p.getExceptionApprovers()}}
	if p.exceptionRule != nil {
		r.personFields = p.exceptionRule.personFields
	}
	return r
}

func (p *Policy) getExceptionApprovers() *approverExpr {
	if p.exceptionRule == nil {
		return commonManagerApprovers
	}
	return p.exceptionRule.approvers
}

// describeExceptionApprovers returns who decides an exception, for use in a message.
func (p *Policy) describeExceptionApprovers() string {
	return chooseIf(p.exceptionRule == nil, "their common manager", p.getExceptionApprovers().text)
}

// HasExceptionApprover reports whether the front matter sets exception_approver. p may be nil.
func (p *Policy) HasExceptionApprover() bool { return p != nil && p.exceptionRule != nil }

// ResolveExceptionApprovers returns the groups that decide an exception for the permitted request r, or none if too few people
// are eligible. The policy of r.To must set exception_approver.
func (o *Organisation) ResolveExceptionApprovers(r Request, excluded []string) (groups []schemas.ApproverGroup) {
	ev := evaluator{org: o, request: r, Evaluation: Evaluation{Excluded: slices.Clone(excluded)}}
	ev.evaluateRequest()
	if ev.Input == nil && len(ev.policy.exceptionRule.personFields) > 0 {
		return nil
	}
	resolved, _ := ev.resolveApproverGroups([]*rule{ev.policy.exceptionRule}, schemas.AskException)
	for _, group := range resolved {
		groups = append(groups, group.ApproverGroup)
	}
	return groups
}

func (d *differ) diffExceptionApprover(previous, current *Policy) {
	before, after := previous.getExceptionApprovers(), current.getExceptionApprovers()
	if before.canonicalKey() == after.canonicalKey() && before.inPerson == after.inPerson {
		return
	}
	effect := classifyOutcomeChange(&ruleRow{action: keyword.Exception, approvers: before}, &ruleRow{action: keyword.Exception, approvers: after})
	d.addDifference(effect, "exception_approver of %s goes from `%s` to `%s`", current.Agent, before.formatText(), after.formatText())
}

// formatText returns w with its `in person`.
func (w *approverExpr) formatText() string { return w.text + chooseIf(w.inPerson, " in person", "") }
