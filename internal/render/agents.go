package render

import (
	"fmt"
	"io"

	"github.com/devir-dev/devir/schemas"
)

const noAgentsMessage = "You may ask no agent: org.yaml lists none in your delegates_to."

// WriteAgents writes one line for each skill that the caller may ask for.
func WriteAgents(w io.Writer, offers []schemas.AgentInfo) {
	var rows [][]string
	for _, o := range offers {
		agent := []string{o.ID, formatAgentLoad(o)}
		if len(o.Skills) == 0 {
			rows = append(rows, append(agent, "(none)"))
		}
		for _, skill := range o.Skills {
			rows = append(rows, append(agent, skill.Name, string(skill.Risk), truncateCell(skill.Description)))
			agent = []string{"", ""}
		}
	}
	writeListing(w, rows, noAgentsMessage, "AGENT|LOAD|SKILL|RISK|DESCRIPTION", func(row []string) []string { return row })
	if len(rows) > 0 {
		fmt.Fprintln(w, "\nFor each skill's input and result: devir agents AGENT")
	}
}

// WriteAgent writes one agent's load, guidance and skills, with their JSON Schemas.
func WriteAgent(w io.Writer, o schemas.AgentInfo) {
	fmt.Fprintln(w, EscapeLine(joinNonEmpty("  ", o.ID, o.Name)))
	var s fieldList
	s.addField("Load", formatAgentLoad(o))
	s.addField("Requires", joinWithCommas(o.Require))
	if o.InProcess {
		s.addField("Runs", "in your own process: use `devir execute`")
	}
	s.addField("Guidance", o.Guidance)
	WriteTable(w, s)
	for _, skill := range o.Skills {
		fmt.Fprintf(w, "\n%s\n", EscapeLine(joinNonEmpty("  ", skill.Name, skill.Description)))
		s = nil
		s.addField("Risk", string(skill.Risk))
		s.addField("Input", FormatJSON(skill.Input))
		s.addField("Result", FormatJSON(skill.Result))
		WriteTable(w, s)
	}
}

func formatAgentLoad(o schemas.AgentInfo) string {
	if o.LoadHidden {
		return "not shown"
	}
	return FormatLoad(&schemas.Load{Running: o.Running, Capacity: o.Capacity, Queued: o.Queued, Paused: o.Paused})
}
