package policy

import (
	"errors"
	"fmt"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/markdown"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/internal/truncate"
	"github.com/devir-dev/devir/schemas"
)

// ruleRow is a row of the Rules table.
type ruleRow struct {
	schemas.Rule
	skills skillSelector
	syntax *condition.Syntax
	// action is one of ruleActions. It determines which of approvers, risk and perMillion are set.
	action     *keyword.Word
	approvers  *approverExpr
	risk       riskLevel
	perMillion int
	// readsResult and readsTotals are set if they are true for any of the row's skills.
	readsResult, readsTotals bool
}

// rule is a ruleRow compiled for one of its skills.
type rule struct {
	*ruleRow
	when *condition.Expr
	// personFields holds the person field of each term of approvers that has one.
	personFields map[string]*condition.Expr
	needsResult  bool
}

var ruleActions = keywords{keyword.Deny, keyword.Pause, keyword.Approve, keyword.Review, keyword.Sample, keyword.Notify, keyword.Hold, keyword.Risk}

func (pc *policyCompiler) readRules() {
	for _, cells := range pc.doc.Rows[rulesTable] {
		row := &ruleRow{skills: pc.readSkillSelector(cells), Rule: schemas.Rule{
			Name: truncate.BytesWithEllipsis(cells.Cell(keyword.Rule), 200), File: pc.Path, Line: cells.Line,
			When: truncate.BytesWithEllipsis(cells.Cell(keyword.When), 400), Then: truncate.BytesWithEllipsis(cells.PlainCell(keyword.Then), 400),
		}}
		if row.Name == "" {
			pc.Errorf(row.Line, "name it, so that verdicts can point at it", "the rule has no name")
		}
		pc.readRuleMode(row, cells.PlainCell(keyword.Mode))
		if pc.ReportError(row.Line, pc.readThen(row, cells)) {
			row.action, row.approvers = nil, nil
		}
		var err error
		row.syntax, err = condition.Parse(cells.Cell(keyword.When))
		if pc.ReportError(row.Line, err) {
			continue
		}
		pc.policy.rules = append(pc.policy.rules, row)
		pc.policy.hasHoldRules = pc.policy.hasHoldRules || row.action == keyword.Hold
		for _, s := range row.skills {
			r, err := compileRule(row, pc.scopes[s].newConditionScope(row.skills))
			if pc.ReportError(row.Line, err) {
				continue
			}
			for _, target := range pc.policy.expandSkill(s) {
				target.rules = append(target.rules, r)
			}
		}
	}
}

func compileRule(row *ruleRow, scope *condition.Scope) (*rule, error) {
	when, errWhen := row.syntax.CompileCondition(scope)
	fields, errWho := row.approvers.compilePersonFields(scope)
	if err := errors.Join(errWhen, errWho); err != nil {
		return nil, err
	}
	r := &rule{ruleRow: row, when: when, personFields: fields, needsResult: when.Dependencies.Result || when.Dependencies.Usage}
	// A review or a notification is about the job's own spending too, which is known only with its result.
	r.needsResult = r.needsResult || r.readsSpending() && (row.isReviewOrSample() || row.action == keyword.Notify)
	for _, field := range fields {
		r.needsResult = r.needsResult || field.Dependencies.Result
	}
	if r.needsResult && (row.action == keyword.Approve || row.action == keyword.Risk) {
		return nil, source.NewDiagnostic("write `review:` to hold the result, or read only the request",
			"`%s` cannot be used in a rule that reads the result, since the work would already be done", row.action.English)
	}
	row.readsResult, row.readsTotals = row.readsResult || r.needsResult, row.readsTotals || when.Dependencies.Totals
	return r, checkHoldRule(r)
}

func (pc *policyCompiler) readThen(row *ruleRow, cells markdown.Row) (err error) {
	head, rest, _ := strings.Cut(cells.PlainCell(keyword.Then), ":")
	verb, rate, _ := strings.Cut(strings.TrimSpace(head), " ")
	rest = strings.TrimSpace(rest)
	row.action = keyword.Find(verb, ruleActions...)
	switch {
	case keyword.Allow.Matches(verb):
		return source.NewDiagnostic("remove the row, or narrow the rule that is in the way", "there is no `allow` rule: a rule can only tighten")
	case row.action == nil:
		return source.NewDiagnostic(source.SuggestKeyword(verb, ruleActions...), "unknown outcome %s", source.QuoteText(verb))
	case row.isDenying() && rate+rest == "":
		return nil
	case row.isDenying():
		return source.NewDiagnostic("write `"+row.action.English+"` alone; the rule's name is the reason", "nothing can follow `%s`", row.action.English)
	case row.action == keyword.Hold && rate+rest == "":
		return nil
	case row.action == keyword.Hold:
		return source.NewDiagnostic("write `hold` alone, and say in When how long it lasts, as in `now < \"2027-01-04\"`", "nothing can follow `hold`")
	case rest == "" || (rate != "") != (row.action == keyword.Sample):
		return source.NewDiagnostic("write it like `approve: cfo`, `sample 10%: cfo` or `risk: high`", "the outcome %s cannot be read", source.QuoteText(row.Then))
	case row.action == keyword.Risk:
		row.risk, err = parseRiskLevel(rest)
		return err
	case row.action == keyword.Sample:
		if row.perMillion, err = parseSampleRate(rate); err != nil {
			return err
		}
	}
	row.approvers, err = parseApproverExpr(rest, pc.org.Hierarchy)
	if err == nil && row.action != keyword.Notify {
		row.approvers.noteUnreachableQuorum(pc.File, row.Line)
	}
	return err
}

// parseSampleRate parses a percentage: 10%, or %10 as in Turkish.
func parseSampleRate(text string) (perMillion int, err error) {
	diagnostic := source.NewDiagnostic("write a share from 0.0001% to 100%", "%s is not a share that can be sampled", source.QuoteText(text))
	if strings.Count(text, "%") != 1 {
		return 0, diagnostic
	}
	percent, err := value.ParseNumber(strings.Trim(text, "% "))
	if err != nil {
		return 0, err
	}
	scaled := new(apd.Decimal).Set(percent)
	scaled.Exponent += 4
	n, err := scaled.Int64()
	if err != nil || n < 1 || n > 1_000_000 {
		return 0, diagnostic
	}
	return int(n), nil
}

// canonicalOutcome returns the Then cell in a form that is independent of spelling.
func (r *ruleRow) canonicalOutcome() string {
	if r.approvers == nil {
		return fmt.Sprint(r.action.English, r.risk)
	}
	return fmt.Sprint(r.action.English, r.perMillion, r.approvers.canonicalKey(), r.approvers.inPerson)
}

// formatLocation returns the rule's "file:line".
func formatLocation(r schemas.Rule) string { return fmt.Sprintf("%s:%d", r.File, r.Line) }
