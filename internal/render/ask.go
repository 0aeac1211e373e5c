package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/devir-dev/devir/schemas"
)

// WriteAsks writes each ask without truncation, since an answer applies to exactly what the ask shows.
func WriteAsks(w io.Writer, asks []*schemas.Ask) {
	if len(asks) == 0 {
		fmt.Fprintln(w, "Nothing waits for your answer.")
	}
	for i, a := range asks {
		if i > 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintf(w, "%s  %s\n", a.ID, a.Kind)
		WriteTable(w, buildAskFields(a))
	}
}

func buildAskFields(a *schemas.Ask) (s fieldList) {
	s.addField("Question", EscapeLine(a.Question))
	s.addField("Chain", joinWithArrows(a.Chain))
	s.addField(getInputLabel(a.Facts), FormatJSON(a.Input))
	s.addFacts(a.Facts)
	s.addAttributes(a.Task, a.Urgency, a.Estimate, a.Resources)
	s.addField("Risk", string(a.Risk))
	s.addRules(a.Rules)
	for _, r := range a.EvaluatedValues {
		s.addFieldf("Value", "%s", DescribeEvaluatedValue(r))
	}
	s.addReason(a.Reason)
	for _, child := range a.Children {
		s.addFieldf("Child", "%s  %s for %s: %s", child.ID, EscapeLine(child.To), EscapeLine(child.Skill), child.State)
	}
	s.addField("Worker says", a.Message)
	s.addField("Result", FormatJSON(a.Result))
	s.addField("Late result", FormatJSON(a.LateResult))
	s.addUnreleased(a.UnreleasedResults)
	for _, step := range a.Routing {
		s.addField("Why you", EscapeLine(step.Message))
	}
	for _, line := range DescribeHistory(a) {
		s.addField("History", EscapeLine(line))
	}
	s.addField("Guidance", a.Guidance)
	s.addField("Agreed", joinWithCommas(a.ApprovedBy))
	s.addField("Can answer", joinWithCommas(a.WaitingFor))
	s.addField("Answer by", FormatTime(a.Deadline))
	commands := make([]string, len(a.Decisions))
	for i, decision := range a.Decisions {
		commands[i] = fmt.Sprintf("devir %s %s", decision, a.ID)
		if decision == schemas.Redirect {
			commands[i] += " AGENT"
		}
	}
	s.addField("Answer with", strings.Join(commands, "\n"))
	return s
}

// WriteDeputy writes the caller's deputy.
func WriteDeputy(w io.Writer, d *schemas.Deputy) {
	if d.ID == "" {
		fmt.Fprintln(w, "No deputy is named.")
		return
	}
	fmt.Fprintf(w, "Your deputy is %s.\n", EscapeLine(formatDeputy(d)))
}

func formatDeputy(d *schemas.Deputy) string {
	return joinNonEmpty(" ", d.ID, prefixIfNonEmpty("from ", FormatTime(d.From)), prefixIfNonEmpty("until ", FormatTime(d.Until)))
}
