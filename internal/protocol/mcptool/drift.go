package mcptool

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/devir-dev/devir/schemas"
)

// minDriftInterval separates two comparisons, however often the server announces a change.
const minDriftInterval = time.Second

// toolNamePattern matches the names that the MCP specification recommends. A report quotes no other.
var toolNamePattern = regexp.MustCompile(`^[A-Za-z0-9_./-]{1,128}$`)

// Gateway is the part of a client.Client, acting as the server's agent, that MonitorDrift uses.
type Gateway interface {
	ListOwnSkills(context.Context, schemas.OwnSkillsRequest) ([]schemas.OwnSkill, error)
	ReportDrift(context.Context, schemas.DriftReport) error
}

// MonitorDrift reports how the server's tools differ from the agent's skills: at once, every
// interval, and when the tools may have changed. It returns when ctx is done.
func (c *Client) MonitorDrift(ctx context.Context, gateway Gateway, interval time.Duration, log *slog.Logger) {
	wasUnreachable := false
	for {
		tools, err := c.ListTools(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil && !wasUnreachable {
			log.Warn("the MCP server did not list its tools", "error", err)
		}
		wasUnreachable = err != nil
		report := schemas.DriftReport{Unreachable: true}
		skills, err := gateway.ListOwnSkills(ctx, schemas.OwnSkillsRequest{})
		if !wasUnreachable {
			report = CompareTools(tools, skills)
		}
		if err == nil {
			_ = gateway.ReportDrift(ctx, report) // The next round repeats it.
		}
		if !c.waitForToolChange(ctx, interval) {
			return
		}
	}
}

// waitForToolChange returns false if ctx ended.
func (c *Client) waitForToolChange(ctx context.Context, timeout time.Duration) bool {
	deadline := time.After(timeout)
	select {
	case <-time.After(minDriftInterval):
	case <-ctx.Done():
	}
	select {
	case <-c.changed:
	case <-deadline:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// CompareTools returns how tools differ from skills. It compares only what the policy declares:
// neither a description that the policy omits, nor the inside of a json field.
func CompareTools(tools []Tool, skills []schemas.OwnSkill) (report schemas.DriftReport) {
	unmatched := map[string]Tool{}
	for _, tool := range tools {
		unmatched[tool.Name] = tool
	}
	for _, skill := range skills {
		tool, exists := unmatched[skill.Name]
		if !exists {
			report.Removed = appendName(report.Removed, skill.Name)
			continue
		}
		delete(unmatched, skill.Name)
		difference := compareTool(tool, skill)
		if difference.inSchema {
			report.ChangedSchema = appendName(report.ChangedSchema, skill.Name)
		}
		if difference.inDescription {
			report.ChangedDescription = appendName(report.ChangedDescription, skill.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(unmatched)) {
		if !toolNamePattern.MatchString(name) {
			name = "(an irregular name)"
		}
		report.Added = appendName(report.Added, name)
	}
	return report
}

func appendName(names []string, name string) []string {
	if len(names) == schemas.MaxDriftNames {
		return names
	}
	return append(names, name)
}

// toolDifference says where a tool differs from its skill.
type toolDifference struct{ inSchema, inDescription bool }

func compareTool(tool Tool, skill schemas.OwnSkill) (d toolDifference) {
	description := cmp.Or(tool.Description, tool.Title)
	d.inDescription = skill.Description != "" && extractWords(skill.Description) != extractWords(description) && !isAbridged(skill.Description, description)
	input := parseSchema(skill.Input)
	if len(input.Properties) > 0 || !skill.KeepsExtraFields {
		d.compareProperties(input, parseSchema(tool.InputSchema))
	}
	output := parseSchema(tool.OutputSchema)
	for name, declared := range parseSchema(skill.Result).Properties {
		if actual, exists := output.Properties[name]; isOwnField(name) && output.Properties != nil {
			d.inSchema = d.inSchema || !exists || !parseSchema(declared).hasTypeOf(parseSchema(actual))
		}
	}
	return d
}

// compareProperties compares an object of the policy with the server's. A policy may require more than the server does.
func (d *toolDifference) compareProperties(declared, actual jsonSchema) {
	d.inSchema = d.inSchema || len(declared.Properties) != len(actual.Properties)
	for name, raw := range declared.Properties {
		actualRaw, exists := actual.Properties[name]
		field, argument := parseSchema(raw), parseSchema(actualRaw)
		isOmissible := !slices.Contains(declared.Required, name) && field.Default == nil
		// A policy expresses an argument that may be null as an optional field.
		_, isNeverNull := argument.Type.(string)
		d.inSchema = d.inSchema || !exists || isOmissible && isNeverNull && slices.Contains(actual.Required, name)
		d.compareValues(field, argument)
	}
}

func (d *toolDifference) compareValues(declared, actual jsonSchema) {
	// A field's description may go on to give its unit or default.
	if declared.Description != "" && !strings.HasPrefix(extractWords(declared.Description), extractWords(actual.Description)) {
		d.inDescription = d.inDescription || !isAbridged(declared.Description, actual.Description)
	}
	switch {
	case !declared.hasTypeOf(actual), declared.Enum != nil && actual.Enum != nil && !slices.Equal(declared.listChoices(), actual.listChoices()):
		d.inSchema = true
	case declared.Type == "object" && actual.Properties != nil:
		d.compareProperties(declared, actual)
	case declared.Type == "array":
		d.compareValues(parseSchema(declared.Items), parseSchema(actual.Items))
	}
}

// isAbridged reports whether declared is the start of actual, followed by an ellipsis.
func isAbridged(declared, actual string) bool {
	return strings.HasSuffix(norm.NFKC.String(declared), "...") && strings.HasPrefix(extractWords(actual), extractWords(declared))
}

// extractWords keeps the letters and digits of text, which survive being written to a Markdown cell.
func extractWords(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}, norm.NFC.String(text))
}
