package render

import (
	"fmt"
	"io"
	"slices"

	"github.com/devir-dev/devir/schemas"
)

// WritePreview writes the policy differences and verdict changes that an apply would cause.
func WritePreview(w io.Writer, p *schemas.Preview) {
	fmt.Fprintf(w, "Compared with version %d, which stays in force:\n", p.Version)
	writeDifferences(w, "Looser", schemas.EffectLooser, p.Differences)
	writeDifferences(w, "Stricter", schemas.EffectStricter, p.Differences)
	writeDifferences(w, "Changed", schemas.EffectChanged, p.Differences)
	if len(p.Differences) == 0 {
		fmt.Fprintln(w, "\nNothing that is enforced changes.")
	}

	fmt.Fprintf(w, "\nOpen and recent delegations that would get another verdict: %d of %d.\n", len(p.VerdictChanges), p.Checked)
	if len(p.VerdictChanges) > 0 {
		writeListing(w, p.VerdictChanges, "", "  ID|FROM|TO|SKILL|STATE|BEFORE|AFTER", func(s schemas.VerdictChange) []string {
			after := FormatVerdict(&s.After)
			switch {
			case s.Releases:
				after += "; its held result is released without review"
			case s.FinalState != "" && s.After.Kind != schemas.VerdictDeny:
				after += "; it ends as " + string(s.FinalState)
			}
			return []string{"  " + s.Delegation, s.From, s.To, truncateCell(s.Skill), string(s.State), FormatVerdict(&s.Before), after}
		})
	}
	if p.Unchecked > 0 {
		fmt.Fprintf(w, "%d more were not checked, because you may not see their content or their totals. With --data, the operator checks all.\n", p.Unchecked)
	}
	if p.Omitted > 0 {
		fmt.Fprintf(w, "\n%d more changes and delegations did not fit in this list.\n", p.Omitted)
	}
}

func writeDifferences(w io.Writer, heading string, effect schemas.DifferenceEffect, differences []schemas.OrgDifference) {
	matching := slices.DeleteFunc(slices.Clone(differences), func(d schemas.OrgDifference) bool { return d.Effect != effect })
	if len(matching) > 0 {
		fmt.Fprintf(w, "\n%s\n", heading)
	}
	for _, d := range matching {
		fmt.Fprintf(w, "  - %s\n", EscapeLine(d.Message))
	}
}

// WriteLiveExplanation is WriteExplanation, followed by the organisation's version and the worker's load.
func WriteLiveExplanation(w io.Writer, e *schemas.LiveExplanation) {
	WriteExplanation(w, e.Explanation)
	fmt.Fprintf(w, "\nJudged under version %d, with its running totals.\n", e.OrgVersion)
	if e.Load != nil {
		fmt.Fprintf(w, "The worker has %s.\n", FormatLoad(e.Load))
	}
}
