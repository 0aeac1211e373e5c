package policy

import (
	"fmt"
	"maps"
	"slices"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/schemas"
)

// ListLimitSettings returns the front matter lines of p's capacity, and of each limit, fallback and observer that
// differs from its default.
func (o *Organisation) ListLimitSettings(p *Policy) []string {
	defaults := newPolicy(o.Agent(p.Agent), p.File)
	lines := []string{fmt.Sprint("capacity: ", p.Capacity)}
	add := func(key *keyword.Word, actual, defaultValue any) {
		if actual != defaultValue {
			lines = append(lines, fmt.Sprint(key.English, ": ", actual))
		}
	}
	add(keyword.Queue, p.Queue, defaults.Queue)
	add(keyword.WhenNotAllowed, p.WhenNotAllowed, defaults.WhenNotAllowed)
	add(keyword.WhenFull, p.WhenFull, defaults.WhenFull)
	add(keyword.WhenDeclined, p.WhenDeclined, defaults.WhenDeclined)
	add(keyword.ApprovalTimeout, schemas.Duration(p.ApprovalTimeout), schemas.Duration(defaults.ApprovalTimeout))
	add(keyword.StartWithin, schemas.Duration(p.StartWithin), schemas.Duration(defaults.StartWithin))
	add(keyword.Lease, schemas.Duration(p.Lease), schemas.Duration(defaults.Lease))
	add(keyword.RunLimit, schemas.Duration(p.RunLimit), schemas.Duration(defaults.RunLimit))
	add(keyword.ReviewRounds, p.ReviewRounds, defaults.ReviewRounds)
	add(keyword.Observer, p.Observer, defaults.Observer)
	if w := p.getExceptionApprovers(); !slices.ContainsFunc(w.terms, func(t approverTerm) bool { return t.field != "" }) {
		add(keyword.ExceptionApprover, w.formatText(), commonManagerApprovers.text)
	}
	return lines
}

// GetDeclaredRisk returns the level in the Risk cell of skill.
func (p *Policy) GetDeclaredRisk(skill string) schemas.Risk { return p.getSkill(skill).risk.toRisk() }

// HasRiskEntry reports whether the risk section of org.yaml names skill. Some policy must then list it.
func (o *Organisation) HasRiskEntry(skill string) bool {
	_, found := o.risk.skills[keyword.FoldCase(skill)]
	return found
}

// CompileWithPolicy compiles files with text in place of the file of p. It does not modify files.
func CompileWithPolicy(files Files, p *Policy, text string) (*Organisation, error) {
	replaced := maps.Clone(files)
	replaced[p.File] = text
	return Compile(replaced)
}

// FormatExpectation returns the Expect cell with which r passes as an example.
func (o *Organisation) FormatExpectation(r Request) string {
	return formatVerdict(o.evaluateExample(r, nil).Verdict)
}

// evaluateExample evaluates r under full enforcement, with the totals of its history, which may be nil.
func (o *Organisation) evaluateExample(r Request, history *Totals) Evaluation {
	ev := evaluator{org: o, request: r, runningTotals: history, isExample: true, enforcesAll: true}
	ev.evaluateRequest()
	return ev.Evaluation
}
