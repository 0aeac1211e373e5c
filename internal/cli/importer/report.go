package importer

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/internal/render"
)

// Report is the outcome of an Import.
type Report struct {
	// Agent, Responsible and From are ids, spelled as in org.yaml. From has those of Options.From, or its default.
	Agent       string   `json:"agent"`
	Responsible string   `json:"responsible"`
	From        []string `json:"from"`
	// Files lists the organisation's files that changed, relative to its directory.
	Files []string `json:"files"`
	// Added lists what the import added. Kept lists where the files differ from the service, and were not changed.
	Added []Remark `json:"added"`
	Kept  []Remark `json:"kept"`
	// Skipped lists the operations, and parts of operations, that a policy cannot express.
	Skipped []Remark `json:"skipped"`
	// HasNoRequester is set if no agent may delegate to Agent.
	HasNoRequester bool `json:"has_no_requester,omitzero"`
	DryRun         bool `json:"dry_run,omitzero"`
}

// Remark is one line of a Report.
type Remark struct {
	// Skill is empty for a remark about the agent.
	Skill string `json:"skill,omitzero"`
	Text  string `json:"text"`
	// Policy and Service are the two versions of a description that differs.
	Policy  string `json:"policy,omitzero"`
	Service string `json:"service,omitzero"`
}

func (r *Report) addAdded(skill, format string, args ...any) {
	r.Added = append(r.Added, Remark{Skill: skill, Text: fmt.Sprintf(format, args...)})
}

func (r *Report) addKept(skill, format string, args ...any) {
	r.Kept = append(r.Kept, Remark{Skill: skill, Text: fmt.Sprintf(format, args...)})
}

func (r *Report) addSkipped(skill, format string, args ...any) {
	r.Skipped = append(r.Skipped, Remark{Skill: skill, Text: fmt.Sprintf(format, args...)})
}

// compareSettings reports the settings of an existing policy under which the service cannot work.
func (r *Report) compareSettings(existing *policy.Policy, service Service) {
	if existing.Capacity == 0 {
		r.addKept("", "capacity is 0, so no job can run")
	}
	if existing.ExtraFields == value.RejectExtra && slices.Contains(service.Settings, keepExtraFields) {
		r.addKept("", "extra_fields is reject, and the service may return members that the policy does not declare")
	}
}

// WriteReport writes r as text.
func WriteReport(w io.Writer, r *Report) {
	writeRemarks(w, "Added:", "+", r.Added)
	writeRemarks(w, "Kept as it is, and different from the service:", "~", r.Kept)
	writeRemarks(w, "Not imported:", "!", r.Skipped)
	switch {
	case len(r.Files) == 0:
		fmt.Fprintln(w, "No file changed.")
	case r.DryRun:
		fmt.Fprintf(w, "Would write %s.\n", strings.Join(r.Files, ", "))
	default:
		fmt.Fprintf(w, "Wrote %s. %s answers for %s.\n", strings.Join(r.Files, ", "), r.Responsible, r.Agent)
	}
}

func writeRemarks(w io.Writer, heading, marker string, remarks []Remark) {
	if len(remarks) == 0 {
		return
	}
	fmt.Fprintln(w, heading)
	for _, remark := range remarks {
		fmt.Fprintf(w, "  %s %s\n", marker, render.EscapeLine(strings.TrimPrefix(remark.Skill+": "+remark.Text, ": ")))
		if remark.Policy != remark.Service {
			fmt.Fprintf(w, "      policy:  %s\n      service: %s\n", render.EscapeLine(remark.Policy), render.EscapeLine(remark.Service))
		}
	}
	fmt.Fprintln(w)
}
