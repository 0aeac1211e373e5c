package policy

import (
	"slices"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/schemas"
)

// riskLevel is an index into riskKeywords. The zero value is low.
type riskLevel int

var riskKeywords = [...]*keyword.Word{keyword.Low, keyword.Medium, keyword.High, keyword.Critical}

func (l riskLevel) toRisk() schemas.Risk { return schemas.Risk(riskKeywords[l].English) }

func parseRiskLevel(text string) (riskLevel, error) {
	if i := slices.Index(riskKeywords[:], keyword.Find(text, riskKeywords[:]...)); i >= 0 {
		return riskLevel(i), nil
	}
	return 0, source.NewDiagnostic(source.SuggestKeyword(text, riskKeywords[:]...), "unknown risk level %s", source.QuoteText(text))
}

// riskTable is the risk section of org.yaml.
type riskTable struct {
	// skills is keyed by the folded name.
	skills map[string]skillRisk
	// approvalRules holds, for each level, the rule that applies at that level and above, or nil.
	approvalRules [len(riskKeywords)]*rule
}

type skillRisk struct {
	level riskLevel
	line  int
}

func (o *Organisation) readRisk(f *source.File, section *source.Node, compilers []*policyCompiler) {
	o.risk.skills = map[string]skillRisk{}
	if section == nil {
		return
	}
	// Unknown skills are reported only if every Skills table could be parsed.
	complete := len(compilers) == len(o.Agents()) && !slices.ContainsFunc(compilers, func(p *policyCompiler) bool { return p.scopes == nil || p.doc.HasErrors[skillsTable] })
	known := map[string]bool{}
	var names []string
	for _, agent := range o.Agents() {
		if p := o.policies[agent.ID]; p != nil {
			for _, s := range p.skills {
				known[keyword.FoldCase(s.name)], names = true, append(names, s.name)
			}
		}
	}
	for word, body := range f.ReadKeys(section, riskKeywords[:]...) {
		l := riskLevel(slices.Index(riskKeywords[:], word))
		for key, n := range f.ReadKeys(body, keyword.Skills, keyword.Approve) {
			if key == keyword.Approve {
				o.risk.approvalRules[l] = o.readRiskApprover(f, l, n)
				continue
			}
			for _, name := range f.ReadNames(n) {
				folded := keyword.FoldCase(name.Text)
				if earlier, ok := o.risk.skills[folded]; ok {
					f.Errorf(name.Line, "keep it at one level", "the skill %s repeats line %d", source.QuoteText(name.Text), earlier.line)
				} else if complete && !known[folded] {
					f.Errorf(name.Line, source.SuggestName(name.Text, names), "unknown skill %s: no policy lists it", source.QuoteText(name.Text))
				}
				o.risk.skills[folded] = skillRisk{l, name.Line}
			}
		}
	}
}

func (o *Organisation) readRiskApprover(f *source.File, l riskLevel, n *source.Node) *rule {
	text := f.ReadText(n)
	if text == "" {
		return nil
	}
	w, err := parseApproverExpr(text, o.Hierarchy)
	if f.ReportError(n.Line, err) {
		return nil
	}
	for _, t := range w.terms {
		if t.isPersonField() {
			f.ReportError(n.Line, newUnknownApproverError(t.field, o.Hierarchy))
			return nil
		} else if t.field != "" {
			f.Errorf(n.Line, "write `manager of originator`, or move this to a rule in the policy", "org.yaml cannot read a field")
		}
	}
	w.noteUnreachableQuorum(f, n.Line)
	ref := schemas.Rule{Name: "Risk is " + string(l.toRisk()) + " or above", File: f.Path, Line: n.Line, Then: "approve: " + text}
	return &rule{ruleRow: &ruleRow{Rule: ref, action: keyword.Approve, approvers: w}}
}

// getBaseRisk returns the risk of a skill before any rule raises it.
func (o *Organisation) getBaseRisk(s *skill, name string) riskLevel {
	return max(s.risk, o.risk.skills[keyword.FoldCase(name)].level)
}
