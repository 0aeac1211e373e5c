package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/devir-dev/devir/schemas"
)

// WriteExplanation writes a verdict, each check, each rule with its evaluated values, and the approvers.
func WriteExplanation(w io.Writer, e schemas.Explanation) {
	verdict := strings.TrimSpace(string(e.Kind) + " " + e.Redirect)
	if len(e.Approvals) > 0 {
		verdict += ": " + joinWithCommas(e.Approvals)
	}
	failureMark := "failed"
	if e.Reason.Code == schemas.ReasonFactPending {
		verdict, failureMark = "unknown until its facts are looked up", "pending"
	}
	fmt.Fprintf(w, "Verdict: %s\n", EscapeLine(verdict))
	if e.Pause {
		fmt.Fprintln(w, "Pause: a real request would also pause its requester, unless that is a person")
	}
	if e.Hold != nil {
		fmt.Fprintf(w, "Held: %s\n", EscapeLine(formatHold(e.Hold)))
	}
	if e.Observed != nil {
		fmt.Fprintf(w, "Observed: %s\n", EscapeLine(joinNonEmpty(". ", formatObserved(e.Observed, false), e.Observed.Message)))
	}
	fmt.Fprintln(w, "\nChecks")
	var rows [][]string
	for _, check := range e.Checks {
		mark := failureMark
		if check.Passed {
			mark = "passed"
		}
		rows = append(rows, []string{"", check.Name, mark, check.Detail})
	}
	WriteTable(w, rows)
	if len(e.Conditions) > 0 {
		fmt.Fprintln(w, "\nRules")
	}
	for _, c := range e.Conditions {
		writeRuleEvaluation(w, c)
	}
	if len(e.Approvers) > 0 {
		fmt.Fprintln(w, "\nWho is asked")
	}
	for i, ask := range e.Approvers {
		fmt.Fprintf(w, "  %d. %s\n", i+1, EscapeLine(ask.Who))
		for _, why := range ask.Reasons {
			fmt.Fprintf(w, "     %s\n", EscapeLine(why))
		}
	}
	if len(e.Notify) > 0 {
		fmt.Fprintf(w, "\nTold once it is cleared: %s\n", EscapeLine(joinWithCommas(e.Notify)))
	}
	if e.Input != nil {
		fmt.Fprintf(w, "\nThe worker would receive: %s\n", EscapeLine(string(e.Input)))
	}
}

var ruleOutcomeLabels = map[schemas.RuleOutcome]string{
	schemas.RuleMatched: "matches", schemas.RuleNotMatched: "no match", schemas.RuleFailed: "error", schemas.RuleAfterWork: "after work",
}

func writeRuleEvaluation(w io.Writer, c schemas.RuleEvaluation) {
	const indent = "              "
	fmt.Fprintf(w, "  %-10s  %s (%s:%d)\n", ruleOutcomeLabels[c.Outcome], EscapeLine(c.Name), EscapeLine(c.File), c.Line)
	fmt.Fprintf(w, "%s%s\n", indent, EscapeLine(joinNonEmpty(", ", prefixIfNonEmpty("when ", c.When), c.Then)))
	if c.Mode == schemas.ModeObserve {
		fmt.Fprintf(w, "%sonly observed\n", indent)
	}
	for _, r := range c.EvaluatedValues {
		fmt.Fprintf(w, "%s%s = %s\n", indent, EscapeLine(r.Name), EscapeLine(r.Value))
	}
	if c.Error != "" {
		fmt.Fprintf(w, "%s%s\n", indent, EscapeLine(c.Error))
	}
}
