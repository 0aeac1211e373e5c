package policy

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/markdown"
	"github.com/devir-dev/devir/internal/policy/value"
)

// checkGuidanceRows reports rows that have the content of an enforced table under a header that does not
// identify one. A reader would take them as enforced. It must run after readFields.
func (pc *policyCompiler) checkGuidanceRows() {
	for _, row := range pc.doc.GuidanceRows {
		kind := pc.classifyRow(row.Cells)
		// One error is reported for each kind, and none if its table already has one.
		if kind == nil || pc.doc.HasErrors[kind] {
			continue
		}
		header := "| " + strings.Join(keyword.ListEnglish(kind.Required...), " | ") + " |"
		pc.Errorf(row.Line, "give its table the header "+source.QuoteText(header)+"; or, if it is only an illustration, put it between two ``` lines",
			"this looks like a row of a %s table, but its table does not have the columns of one, so it would not be enforced", kind.Name)
		pc.doc.HasErrors[kind] = true
	}
}

// classifyRow returns the kind of table whose rows have cells like these, or nil.
func (pc *policyCompiler) classifyRow(cells []string) *markdown.TableKind {
	hasCell := func(match func(string) bool) bool { return slices.ContainsFunc(cells, match) }
	namesSkill := hasCell(func(cell string) bool {
		first, _, _ := strings.Cut(cell, ",")
		return keyword.All.Matches(first) || pc.policy.getSkill(first).isListed()
	})
	hasCondition := hasCell(isCondition) || hasCell(pc.isBooleanField)
	switch {
	case hasCondition && (hasCell(isOutcome) || hasCell(isDenySynonym)), hasCell(isOutcome) && hasCell(keyword.Then.Matches):
		return rulesTable
	case namesSkill && hasCell(isOutcome) && hasCell(exampleInputPattern.MatchString) && len(cells) == len(examplesTable.Required):
		return examplesTable
	case namesSkill && hasCell(isOutcome) && len(cells) > 2:
		return rulesTable
	case namesSkill && hasCell(isFieldType) && hasCell(isFieldSource):
		return fieldsTable
	case hasCell(keyword.Nobody.Matches) && hasCell(pc.isSkillLike), len(pc.policy.skills) == 0 && hasCell(keyword.Anyone.Matches):
		return skillsTable
	}
	return nil
}

var (
	// conditionPattern matches a comparison, a membership test or a function call.
	conditionPattern    = regexp.MustCompile(`[\pL\pN_)"”]\s*(==?|!=|[<>]=?|[≥≤≠])\s*[-\pL\pN_("“'$€₺]|\s(in|içinde)\s*\[|[\pL_]{3}\([\pL"“]\S`)
	exampleInputPattern = regexp.MustCompile(`^[\pL_]+: [\d"\[{]`)
)

func isCondition(cell string) bool {
	return keyword.Always.Matches(cell) || conditionPattern.MatchString(cell)
}

// isBooleanField reports whether cell is the name of a yes/no field, with or without `not`.
func (pc *policyCompiler) isBooleanField(cell string) bool {
	name, _ := keyword.Not.CutPrefix(cell)
	return slices.ContainsFunc(pc.policy.skills, func(s *skill) bool {
		field := cmp.Or(s.fields[newFieldKey(condition.FromRequest, name)], s.fields[newFieldKey(condition.FromResult, name)])
		return field != nil && keyword.YesNo.Matches(field.typeText)
	})
}

func isDenySynonym(cell string) bool {
	return slices.Contains([]string{"denied", "reject", "refuse", "block", "forbid", "ret", "yasak"}, keyword.FoldCase(cell))
}

// isOutcome reports whether cell has the syntax of a Then cell.
func isOutcome(cell string) bool {
	head, argument, _ := strings.Cut(cell, ":")
	verb, rate, _ := strings.Cut(strings.TrimSpace(head), " ")
	switch action := keyword.Find(verb, ruleActions...); action {
	case nil:
		return false
	case keyword.Deny, keyword.Pause:
		return rate == ""
	case keyword.Approve, keyword.Review:
		return rate == "" || argument == "" && len(strings.Fields(rate)) == 1
	default:
		return argument != "" && (rate == "" || action == keyword.Sample)
	}
}

func isFieldType(cell string) bool {
	_, err := value.ParseType(cell)
	return err == nil
}

func isFieldSource(cell string) bool {
	origin, _, _ := strings.Cut(cell, ",")
	return keyword.Find(origin, keyword.Request, keyword.Result) != nil || strings.HasPrefix(cell, "=")
}

// isSkillLike reports whether cell is written like the name of a skill rather than like a label.
func (pc *policyCompiler) isSkillLike(cell string) bool {
	if !isValidSkillName(cell) || keyword.Nobody.Matches(cell) {
		return false
	}
	return pc.policy.getSkill(cell).isListed() || strings.Contains(cell, "_") || cell == strings.ToLower(cell)
}
