package render

import (
	"fmt"
	"io"
	"strconv"

	"github.com/devir-dev/devir/schemas"
)

// formatObserved returns a sentence such as "enforcement would give approve: cfo", for a request or a result.
func formatObserved(o *schemas.ObservedVerdict, onResult bool) string {
	return "enforcement would give " + joinNonEmpty(": ", formatObservedKind(o.Kind, onResult), joinWithCommas(o.Approvals), o.Redirect) + formatHoldRules(o.Holds)
}

func formatObservedKind(kind schemas.VerdictKind, onResult bool) string {
	if onResult && kind == schemas.VerdictApprove {
		return "review"
	}
	return string(kind)
}

// addObserved adds o, which may be nil, with its message and its rules in observe mode.
func (s *fieldList) addObserved(label string, o *schemas.ObservedVerdict, onResult bool) {
	if o == nil {
		return
	}
	s.addField(label, joinNonEmpty(". ", formatObserved(o, onResult), o.Message))
	for _, r := range o.Rules {
		if r.Mode == schemas.ModeObserve {
			s.addField("Observed rule", formatRule(r))
		}
	}
}

// writeObservation writes what is not enforced for one agent, and what enforcement would have changed.
func writeObservation(w io.Writer, o *schemas.Observation) {
	rules := EscapeLine(joinWithCommas(o.Rules))
	switch {
	case o.Mode == schemas.ModeObserve:
		fmt.Fprintf(w, "\nOBSERVED: %s is only observed. Its policy is not enforced%s.\n", o.Agent, prefixIfNonEmpty(", except for these rules: ", rules))
	case rules != "":
		fmt.Fprintf(w, "\nOBSERVED: these rules of %s are only observed: %s.\n", o.Agent, rules)
	default:
		fmt.Fprintf(w, "\nThe policy of %s is enforced now, but was observed in this period.\n", o.Agent)
	}
	fmt.Fprintf(w, "Of %d delegations, %d would have been denied, %d would have asked a person, and %d would have been redirected.\n",
		o.Checked, o.WouldDeny, o.WouldAsk, o.WouldRedirect)
	if len(o.Findings) > 0 {
		writeListing(w, o.Findings, "", "  RULE|ON|WOULD GIVE|COUNT|LATEST", func(f schemas.ObservedFinding) []string {
			subject := "request"
			if f.OnResult {
				subject = "result"
			}
			return []string{"  " + f.Rule, subject, formatObservedKind(f.Kind, f.OnResult), strconv.Itoa(f.Count), joinWithCommas(f.Delegations)}
		})
	}
	writeOmittedCount(w, o.FindingsOmitted)
	if o.Unchecked > 0 {
		fmt.Fprintf(w, "%d more were not checked, because you may not see their content. With --data, the operator checks all.\n", o.Unchecked)
	}
}
