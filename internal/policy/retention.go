package policy

import (
	"time"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/schemas"
)

const day = 24 * time.Hour

// checkRetention returns an error if retention would remove content that t still reads. The windows `open` and `chain`
// read only open delegations and their chains, which retention exempts.
func (o *Organisation) checkRetention(t *condition.Total) error {
	retention := o.ContentRetention
	switch {
	case retention == 0 || !t.ReadsContent || t.Window.Word == keyword.Open || t.Window.Word == keyword.Chain:
		return nil
	case t.Window.Word == keyword.Ever:
		return source.NewDiagnostic("give the total a window of at most that length, or remove `retention` from org.yaml",
			"the total needs content permanently, but retention.content is %s", formatRetention(retention))
	}
	required := o.findMaxWindowLength(t.Window)
	if required <= retention {
		return nil
	}
	return source.NewDiagnostic("shorten the window, or raise retention.content in org.yaml",
		"the total needs content for %s, but retention.content is %s", formatRetention(required), formatRetention(retention))
}

// findMaxWindowLength returns the greatest length of the bounded window w. A calendar window's is rounded up to whole days.
func (o *Organisation) findMaxWindowLength(w condition.Window) (length time.Duration) {
	if w.Length > 0 {
		return w.Length
	}
	// A fixed range of years keeps compilation deterministic.
	for date := time.Date(2024, 1, 1, 23, 59, 59, 0, o.Location); date.Year() < 2040; date = date.AddDate(0, 0, 1) {
		length = max(length, date.Sub(w.GetStart(date, o.Location)))
	}
	return (length + day - 1).Truncate(day)
}

func formatRetention(retention time.Duration) string {
	return chooseIf(retention == 0, "permanent", schemas.Duration(retention).String())
}
