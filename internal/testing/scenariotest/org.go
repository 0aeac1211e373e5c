package scenariotest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/policy"
)

// stagedOrg holds the organisation that the next apply command applies.
type stagedOrg struct {
	// people and agents map an id to its fields in org.yaml.
	people, agents map[string]string
	// sections maps any other top-level key of org.yaml to its fields.
	sections map[string]string
	// policies maps an agent to the continuation lines of its policy command.
	policies map[string][]string
}

// newStagedOrg returns the organisation with which each case starts.
func newStagedOrg() stagedOrg {
	return stagedOrg{
		people: map[string]string{
			"ceo":           "",
			"manager":       "responsible_id: ceo",
			"planner_owner": "responsible_id: manager",
			"payer_owner":   "responsible_id: manager",
			"backup_owner":  "responsible_id: manager",
			"helper_owner":  "responsible_id: manager",
			"legal":         "responsible_id: ceo, roles: [signer]",
			"finance":       "responsible_id: ceo, roles: [signer]",
			"security":      "responsible_id: ceo, roles: [signer]",
			"sysadmin":      "roles: [admin]",
			"inspector":     "roles: [auditor]",
			"outsider":      "",
		},
		agents: map[string]string{
			"planner": "responsible_id: planner_owner, delegates_to: [payer, backup]",
			"payer":   "responsible_id: payer_owner, delegates_to: [planner, backup, helper]",
			"backup":  "responsible_id: backup_owner, delegates_to: [payer]",
			"helper":  "responsible_id: helper_owner",
		},
		policies: map[string][]string{}, sections: map[string]string{},
	}
}

// policyTemplate takes the front matter, Who may ask, Retries, further rows of the Fields table, and the Rules table.
const policyTemplate = `---
%s---
| Skill | Who may ask | Retries |
|---|---|---|
| pay | %s | %s |

| Field | Skill | Type | From |
|---|---|---|---|
| amount | pay | signed whole number | request |
| memo | pay | text | request, optional |
| payee | pay | person | request, optional |
| receipt | pay | text | result, default "" |
%s%s`

func (o stagedOrg) buildFiles() policy.Files {
	files := policy.Files{"org.yaml": "people:\n" + formatEntries(o.people) + "agents:\n" + formatEntries(o.agents)}
	for _, key := range slices.Sorted(maps.Keys(o.sections)) {
		files["org.yaml"] += fmt.Sprintf("%s: {%s}\n", key, o.sections[key])
	}
	if lines := o.policies[policy.OrgPolicyFile]; len(lines) > 0 {
		files[policy.OrgPolicyFile] = buildOrgPolicy(lines)
	}
	for agent := range o.agents {
		files["agents/"+agent+"/policy.md"] = buildPolicy(o.policies[agent])
	}
	return files
}

func formatEntries(entries map[string]string) string {
	var text strings.Builder
	for _, id := range slices.Sorted(maps.Keys(entries)) {
		fmt.Fprintf(&text, "  %s: {%s}\n", id, entries[id])
	}
	return text.String()
}

// buildOrgPolicy returns the organisation's policy.md, with the field amount and a rule on pay for each of lines.
func buildOrgPolicy(lines []string) string {
	text := "| Field | Skill | Type | From |\n|---|---|---|---|\n| amount | pay | signed whole number | request |\n\n| Rule | Skill | When | Then |\n|---|---|---|---|\n"
	for _, line := range lines {
		name, whenAndThen, _ := strings.Cut(line, " | ")
		text += fmt.Sprintf("| %s | pay | %s |\n", name, whenAndThen)
	}
	return text
}

// buildPolicy returns a policy.md. capacity defaults to 1, and other settings have the product's defaults.
func buildPolicy(lines []string) string {
	capacity, whoMayAsk, retries := "1", "anyone", "0"
	var frontMatter, fields, rules string
	for _, line := range lines {
		key, value, _ := strings.Cut(line, ": ")
		name, whenAndThen, isRule := strings.Cut(line, " | ")
		switch {
		case isRule && strings.HasPrefix(name, "field "):
			fields += fmt.Sprintf("| %s | pay | %s |\n", strings.TrimPrefix(name, "field "), whenAndThen)
		case isRule:
			rules += fmt.Sprintf("| %s | pay | %s |\n", name, whenAndThen)
		case key == "capacity":
			capacity = value
		case key == "who may ask":
			whoMayAsk = value
		case key == "retries":
			retries = value
		default:
			frontMatter += line + "\n"
		}
	}
	if rules != "" {
		rules = "\n| Rule | Skill | When | Then |\n|---|---|---|---|\n" + rules
	}
	return fmt.Sprintf(policyTemplate, "capacity: "+capacity+"\n"+frontMatter, whoMayAsk, retries, fields, rules)
}
