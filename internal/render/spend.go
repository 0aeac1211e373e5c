package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/devir-dev/devir/schemas"
)

// spendBarWidth is the number of characters that represent a limit.
const spendBarWidth = 20

// writeSpend writes a bar for each value, which is full at the limit.
func writeSpend(w io.Writer, spend *schemas.Spend) {
	if spend.Unavailable {
		fmt.Fprintln(w, "\nSpend against limits: not available now")
		return
	}
	fmt.Fprintf(w, "\nSpend against limits, at %s\n", FormatTime(spend.Time))
	for _, limit := range spend.Limits {
		limitText := joinNonEmpty(" ", limit.Limit, limit.Unit)
		fmt.Fprintf(w, "  %s\n", EscapeLine(fmt.Sprintf("%s (%s:%d): %s", limit.Rule.Name, limit.Rule.File, limit.Rule.Line, limit.Total)))
		var rows [][]string
		for _, v := range limit.Values {
			filledCount := int(min(v.Percent, 100) * spendBarWidth / 100)
			bar := "[" + strings.Repeat("#", filledCount) + strings.Repeat(".", spendBarWidth-filledCount) + "]"
			if v.IsErased {
				v.Group = "(erased group)"
			}
			rows = append(rows, []string{"  ", bar, fmt.Sprintf("%d%%", v.Percent), joinNonEmpty(" ", v.Value, limit.Unit) + " of " + limitText, v.Group})
		}
		WriteTable(w, rows)
		if len(rows) == 0 {
			fmt.Fprintf(w, "    0 of %s in every group\n", limitText)
		}
		if limit.Partial {
			fmt.Fprintln(w, "    There are too many groups to compare them all, so a larger one may be missing.")
		}
	}
}
