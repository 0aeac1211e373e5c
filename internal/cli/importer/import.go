// Package importer adds an existing MCP server, A2A agent or HTTP service to an organisation's directory.
//
// A Fetch function converts the service's own description to a Service. Import adds it to org.yaml, and drafts or
// extends its policy.md. Both files are only added to, so a manager's edits stay. imported.json, beside the policy, records
// what earlier imports added, which distinguishes a row that a manager has deleted from one that is new.
package importer

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/policy/draft"
)

// Service is what an upstream service offers, in the terms of a policy.
type Service struct {
	// Remote is zero for a stdio MCP server.
	Remote org.Remote
	// Settings are additional lines of front matter, for a new policy.
	Settings []string
	// SharedFields are the fields for all skills, for a new policy.
	SharedFields []draft.Field
	Operations   []Operation
	// Skipped lists the operations that a policy cannot express.
	Skipped []Remark
}

// Operation is a tool, an A2A skill or an OpenAPI operation.
type Operation struct {
	Name, Description string
	IsReadOnly        bool
	// Fields lists each object before its members. Import sets their Skill.
	Fields []draft.Field
	// Route is set only for an HTTP service.
	Route string
	// Omissions describes each optional part of the operation that cannot be used through Devir.
	Omissions []string
}

// Options says where Import writes, and whom it names.
type Options struct {
	// Directory is created if it does not exist. Agent is the id of the service.
	Directory, Agent string
	// Responsible is a person's id. It defaults to that of the existing agent, to the only person, or to "owner" in a new organisation.
	Responsible string
	// From lists the agents or people that may delegate to Agent. An unknown id becomes a new agent. In a new organisation it defaults to "assistant".
	From []string
	// Only lists path.Match patterns. If there are any, only operations with a matching name are imported.
	Only []string
	// DryRun leaves the files unchanged.
	DryRun bool
}

// Import adds service to the organisation in options.Directory. It writes nothing unless the result loads.
func Import(options Options, service Service) (*Report, error) {
	before, err := readFiles(options.Directory)
	if err != nil {
		return nil, err
	}
	im := &importer{options: options, service: service, files: maps.Clone(before), report: &Report{DryRun: options.DryRun, Skipped: service.Skipped}}
	for _, step := range []func() error{im.addAgent, im.addRequesters, im.loadPolicy, im.extendPolicy, im.addRoutes} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	organisation, err := policy.Load(im.files)
	if err != nil {
		return nil, fmt.Errorf("nothing was written, since the organisation would have mistakes after the import:\n%w", err)
	}
	if err := im.verifyRequesters(organisation); err != nil {
		return nil, err
	}
	return im.report, im.writeChanges(before)
}

// importer is the state of one Import.
type importer struct {
	options Options
	service Service
	// files is the organisation with the edits so far.
	files  policy.Files
	report *Report
	// hierarchy is org.yaml at the last parseHierarchy.
	hierarchy *org.Hierarchy
	// isNewOrg, isNewRemote and isNewPolicy are set if this import creates org.yaml, the agent's endpoint, and its policy.md.
	isNewOrg, isNewRemote, isNewPolicy bool
	// skills are those of the policy before the import, by folded name.
	skills map[string]policy.SkillSummary
	// sharedFields has the fields for all skills of that policy, and fieldRowCount is the number of its Fields rows.
	sharedFields  policy.SkillSummary
	fieldRowCount int
	record        importRecord
	// routes are those to add to org.yaml.
	routes []yamlPair
}

// selectOperations returns the operations that options.Only selects.
func (im *importer) selectOperations() ([]Operation, error) {
	selected := slices.DeleteFunc(slices.Clone(im.service.Operations), func(op Operation) bool {
		return len(im.options.Only) > 0 && !slices.ContainsFunc(im.options.Only, func(pattern string) bool {
			isMatch, _ := path.Match(pattern, op.Name) // A malformed pattern matches nothing.
			return isMatch
		})
	})
	switch {
	case len(selected) > 0:
		return selected, nil
	case len(im.service.Operations) > 0:
		return nil, fmt.Errorf("none of the %d operations matches --only %q", len(im.service.Operations), im.options.Only)
	}
	failures := []error{errors.New("the service has no operation that can be imported")}
	for _, skipped := range im.service.Skipped {
		failures = append(failures, fmt.Errorf("%s: %s", skipped.Skill, skipped.Text))
	}
	return nil, errors.Join(failures...)
}

func (im *importer) verifyRequesters(organisation *policy.Organisation) error {
	im.report.HasNoRequester = !slices.ContainsFunc(organisation.Agents(), func(a *org.Agent) bool { return slices.Contains(a.DelegatesTo, im.report.Agent) })
	for _, requester := range im.report.From {
		if !slices.Contains(organisation.DelegatesTo(requester), im.report.Agent) {
			return fmt.Errorf("nothing was written: add %s to the delegates_to of %s in org.yaml, and import again", im.report.Agent, requester)
		}
	}
	return nil
}
