package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/devir-dev/devir/schemas"
)

// writeDrift writes a paragraph for each agent whose MCP server differs from its policy.
func writeDrift(w io.Writer, reports []schemas.AgentDrift) {
	for _, drift := range reports {
		if drift.Unreachable {
			fmt.Fprintf(w, "\nUNREACHABLE: the MCP server of %s did not list its tools. The log of its worker or gateway has the cause.\n", drift.Agent)
			continue
		}
		fmt.Fprintf(w, "\nDRIFT: the tools of %s differ from its policy. `devir import mcp` shows how.\n", drift.Agent)
		writeNames := func(label string, names []string) {
			if len(names) > 0 {
				fmt.Fprintf(w, "  %s: %s\n", label, EscapeLine(strings.Join(names, ", ")))
			}
		}
		writeNames("added", drift.Added)
		writeNames("removed", drift.Removed)
		writeNames("changed schema", drift.ChangedSchema)
		writeNames("changed description", drift.ChangedDescription)
	}
}
