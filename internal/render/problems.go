package render

import (
	"fmt"
	"io"

	"github.com/devir-dev/devir/internal/org/source"
)

// WriteProblems writes problems in the format of compiler diagnostics. label is "error" or "note".
func WriteProblems(w io.Writer, label string, problems []source.Problem) {
	for _, p := range problems {
		location := p.File
		if p.Line > 0 {
			location += fmt.Sprintf(":%d", p.Line)
		}
		fmt.Fprintf(w, "%s: %s: %s\n", EscapeLine(location), label, EscapeLine(p.Message))
		if p.Text != "" {
			fmt.Fprintf(w, "    %s\n", EscapeLine(p.Text))
		}
		if p.Fix != "" {
			fmt.Fprintf(w, "    fix: %s\n", EscapeLine(p.Fix))
		}
		fmt.Fprintln(w)
	}
}
