package render

import (
	"fmt"
	"io"
	"slices"

	"github.com/devir-dev/devir/schemas"
)

// WriteDiff writes the differences between two organisations. Neutral changes have their own section.
func WriteDiff(w io.Writer, differences []schemas.OrgDifference) {
	if len(differences) == 0 {
		fmt.Fprintln(w, "Nothing that is enforced changes.")
		return
	}
	fmt.Fprintf(w, "Differences: %d\n", len(differences))
	isNeutral := func(d schemas.OrgDifference) bool { return d.Neutral }
	effective := slices.DeleteFunc(slices.Clone(differences), isNeutral)
	writeDifferences(w, "Looser", schemas.EffectLooser, effective)
	writeDifferences(w, "Changed, and possibly looser", schemas.EffectChanged, effective)
	writeDifferences(w, "Stricter", schemas.EffectStricter, effective)
	writeDifferences(w, "Neutral", schemas.EffectChanged, slices.DeleteFunc(slices.Clone(differences), func(d schemas.OrgDifference) bool { return !isNeutral(d) }))
}
