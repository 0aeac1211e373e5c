package oracle

import (
	"encoding/json/v2"
	"fmt"
	"slices"

	"github.com/devir-dev/devir/schemas"
)

// RunawayTokens is the usage of one delegation above which the rule "Runaway" pauses.
const RunawayTokens = 90

// attemptSpending holds the highest token count and the highest score that one attempt has reported.
type attemptSpending struct{ tokens, score int64 }

func (d *Delegation) recordSpending(p *schemas.AttemptData) {
	if d.spending == nil {
		d.spending = map[int]attemptSpending{}
	}
	spending, content := d.spending[p.Attempt], p.GetContent()
	if content.Usage != nil {
		spending.tokens = max(spending.tokens, content.Usage.Tokens)
	}
	var result struct {
		Score int64 `json:"score"`
	}
	if json.Unmarshal(content.Result, &result) == nil {
		spending.score = max(spending.score, result.Score)
	}
	d.spending[p.Attempt] = spending
}

// checkPauseCause checks that a rule pauses only a party to a delegation that has used more than RunawayTokens.
func (o *Oracle) checkPauseCause(p *schemas.PauseData) error {
	if p.Cause == nil {
		return nil
	}
	d, tokens := o.byID[p.Cause.Delegation], int64(0)
	for _, spending := range d.spending {
		tokens += spending.tokens
	}
	if tokens <= RunawayTokens || p.Agent != d.From && !slices.Contains(d.Workers, p.Agent) {
		return Pauses.Violationf("%s was paused for %s, which %s requested and which used %d tokens", p.Agent, d.ID, d.From, tokens)
	}
	return nil
}

// CheckExactSpending checks that an idle policy-checker has the oracle's totals of usage and of a result field. Each probe rule
// matches only if the task names its total.
func (o *Oracle) CheckExactSpending(worker string, explain func(schemas.Request) schemas.Verdict) error {
	var total attemptSpending
	for _, d := range o.Delegations {
		for attempt, spending := range d.spending {
			if d.Workers[attempt-1] == worker && (d.Skill == SkillPay || d.Skill == SkillWrite) {
				total.tokens, total.score = total.tokens+spending.tokens, total.score+spending.score
			}
		}
	}
	for _, probe := range [][2]string{{"Token probe", fmt.Sprint("tokens ", total.tokens)}, {"Score probe", fmt.Sprint("score ", total.score)}} {
		verdict := explain(schemas.Request{To: worker, Skill: SkillWrite, Input: []byte("{}"), Task: probe[1]})
		if !slices.ContainsFunc(verdict.Rules, func(r schemas.Rule) bool { return r.Name == probe[0] }) {
			return Totals.Violationf("%s has reported %q in total, but the policy-checker has another total", worker, probe[1])
		}
	}
	return nil
}
