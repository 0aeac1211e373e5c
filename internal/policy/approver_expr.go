package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/value"
)

// approverExpr is a parsed approver expression (WHO in the policy reference): terms joined by `and`,
// or by `or` if isDisjunction is set.
type approverExpr struct {
	// text is the expression with declared spellings, and without `in person`.
	text                    string
	terms                   []approverTerm
	isDisjunction, inPerson bool
}

// approverTerm is a person, slotCount holders of a role, or a keyword that resolves to one person.
type approverTerm struct {
	person    string
	role      *org.Role
	slotCount int
	// word is Responsible, CommonManager, Originator, ManagerOf, Above, MajorityOf or nil.
	word *keyword.Word
	// field is the operand of `manager of` or `above`, and is empty if that is the originator. Without word, it holds the approver.
	field string
	// aboveRole is the role of `above`.
	aboveRole string
}

const maxQuorumSlots = 20

var relativeApproverKeywords = keywords{keyword.Responsible, keyword.CommonManager, keyword.Originator}

// isSinglePerson reports whether w resolves to exactly one person.
func (w *approverExpr) isSinglePerson() bool { return len(w.terms) == 1 && w.terms[0].role == nil }

// canonicalKey is equal for two expressions that differ only in language, letter case, order or `in person`.
func (w *approverExpr) canonicalKey() string {
	keys := make([]string, len(w.terms))
	for i, t := range w.terms {
		keys[i] = t.canonicalKey()
	}
	slices.Sort(keys)
	if w.isDisjunction {
		return strings.Join(keys, " or ")
	}
	return strings.Join(keys, " and ")
}

// differsOnlyInQuorum reports whether w and other are different quorums of one role, and otherwise equal.
func (w *approverExpr) differsOnlyInQuorum(other *approverExpr) bool {
	a, b := w.terms[0], other.terms[0]
	return len(w.terms)+len(other.terms) == 2 && w.inPerson == other.inPerson &&
		a.word == b.word && a.role != nil && b.role != nil && keyword.FoldCase(a.role.ID) == keyword.FoldCase(b.role.ID) && a.slotCount != b.slotCount
}

func (t approverTerm) canonicalKey() string {
	switch {
	case t.word == keyword.MajorityOf:
		return t.word.English + " " + keyword.FoldCase(t.role.ID)
	case t.word == keyword.Above:
		return keyword.FoldCase(t.aboveRole + " above " + t.field)
	case t.isPersonField():
		return "field " + keyword.FoldCase(t.field)
	case t.role != nil:
		return fmt.Sprint(t.slotCount, " of ", keyword.FoldCase(t.role.ID))
	case t.word != nil:
		return t.word.English + " " + keyword.FoldCase(t.field)
	}
	return keyword.FoldCase(t.person)
}

func parseApproverExpr(text string, hierarchy *org.Hierarchy) (*approverExpr, error) {
	w := &approverExpr{}
	text, w.inPerson = keyword.InPerson.CutSuffix(text)
	if strings.Contains(text, ",") {
		return nil, source.NewDiagnostic("write `a and b` if both must agree, or `a or b` if one is enough", "a comma between approvers is ambiguous")
	}
	tokens := strings.Fields(text)
	andIndex, orIndex := slices.IndexFunc(tokens, keyword.And.Matches), slices.IndexFunc(tokens, keyword.Or.Matches)
	w.isDisjunction = orIndex >= 0
	if w.isDisjunction && andIndex >= 0 {
		return nil, source.NewDiagnostic("write two rules, since approvals add up", "`and` and `or` together are ambiguous")
	}
	var written []string
	var errs []error
	slotCount := 0
	for _, part := range splitList(text, keyword.And, keyword.Or) {
		t, spelling, err := parseApproverTerm(part, hierarchy)
		switch {
		case err != nil:
			errs = append(errs, err)
		case w.isDisjunction && (t.slotCount > 1 || t.word == keyword.MajorityOf):
			errs = append(errs, source.NewDiagnostic("use the quorum alone, or with `and`", "a quorum cannot be one side of `or`"))
		case t.role == nil && slices.ContainsFunc(w.terms, func(other approverTerm) bool { return other.canonicalKey() == t.canonicalKey() }):
			errs = append(errs, source.NewDiagnostic("keep one of them", "%s is named twice", source.QuoteText(part)))
		}
		slotCount += t.slotCount
		if slotCount > maxQuorumSlots {
			return nil, source.NewDiagnostic("use a role", "at most %d people can be named at once", maxQuorumSlots)
		}
		w.terms, written = append(w.terms, t), append(written, spelling)
	}
	joiner := ""
	if at := max(andIndex, orIndex); at >= 0 {
		joiner = " " + keyword.FoldCase(tokens[at]) + " "
	}
	w.text = strings.Join(written, joiner)
	return w, errors.Join(errs...)
}

func parseApproverTerm(text string, hierarchy *org.Hierarchy) (t approverTerm, written string, err error) {
	t.slotCount = 1
	t.word = keyword.Find(text, relativeApproverKeywords...)
	if t.word != nil {
		return t, getSpelling(t.word, text), nil
	}
	if role, ok := cutKeyword(keyword.MajorityOf, text); ok {
		t, err = parseMajorityTerm(role, hierarchy)
		return t, text, err
	}
	if words := strings.Fields(text); len(words) == 3 && keyword.Above.Matches(words[1]) {
		t, err = parseAboveTerm(words, hierarchy)
		return t, text, err
	}
	if field, ok := cutKeyword(keyword.ManagerOf, text); ok {
		t.word = keyword.ManagerOf
		if !keyword.Originator.Matches(field) {
			t.field = field
		}
		return t, text, nil
	}
	if parts := strings.Fields(text); len(parts) == 3 && keyword.Of.Matches(parts[1]) {
		if t.slotCount, err = source.ParseInt(parts[0], 1, maxQuorumSlots); err != nil {
			return t, "", err
		}
		if t.role, err = hierarchy.RequireRole(parts[2]); err != nil {
			return t, "", err
		}
		return t, fmt.Sprint(t.slotCount, " ", keyword.FoldCase(parts[1]), " ", t.role.ID), nil
	}
	t.role = hierarchy.Role(text)
	switch {
	case t.role != nil:
		return t, t.role.ID, nil
	case hierarchy.Person(text) != nil:
		t.person = hierarchy.Person(text).ID
		return t, t.person, nil
	case text != "" && !strings.Contains(text, " "):
		t.field = text // compileApproverField reports it if no field has this name.
		return t, text, nil
	}
	return t, "", newUnknownApproverError(text, hierarchy)
}

// getSpelling returns word in the language of text.
func getSpelling(word *keyword.Word, text string) string {
	if keyword.FoldCase(text) == word.English {
		return word.English
	}
	return word.Turkish
}

// compilePersonFields compiles the field of each term. w may be nil.
func (w *approverExpr) compilePersonFields(scope *condition.Scope) (fields map[string]*condition.Expr, err error) {
	if w == nil {
		return nil, nil
	}
	var errs []error
	for _, t := range w.terms {
		if t.field == "" {
			continue
		}
		if fields == nil {
			fields = map[string]*condition.Expr{}
		}
		fields[t.field], err = chooseIf(t.isPersonField(), compileApproverField, compilePersonField)(t.field, scope)
		errs = append(errs, err)
	}
	return fields, errors.Join(errs...)
}

func compilePersonField(path string, scope *condition.Scope) (*condition.Expr, error) {
	diagnostic := source.NewDiagnostic("name a field of type `person`, or `originator`", "a WHO, `manager of` or `above` cannot take %s", source.QuoteText(path))
	for i, part := range strings.Split(path, ".") {
		if condition.CheckFieldName(part, i > 0) != nil {
			return nil, diagnostic
		}
	}
	syntax, err := condition.Parse(path)
	if err != nil {
		return nil, err
	}
	field, err := syntax.Compile(scope, nil)
	if err == nil && field.Type.Kind != value.Person {
		return nil, diagnostic
	}
	return field, err
}

// noteUnreachableQuorum adds a note for each role that has fewer holders than w requires.
func (w *approverExpr) noteUnreachableQuorum(f *source.File, line int) {
	for _, t := range w.terms {
		if t.role != nil && !w.isDisjunction && len(t.role.Holders) < t.slotCount {
			f.Notef(line, "give the role to more people in org.yaml", "too few people hold the role %s, so whatever needs %s is denied", t.role.ID, source.QuoteText(w.text))
		}
	}
}
