package importer

import (
	"fmt"
	"maps"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/policy/draft"
)

// defaultSettings is the front matter of a new policy. A tool that the policy does not list cannot be called.
var defaultSettings = []string{"capacity: 8", "when_not_allowed: reject"}

// loadPolicy reads the skills of the existing policy, and the record of earlier imports.
func (im *importer) loadPolicy() error {
	path := im.findPolicyPath(im.report.Agent)
	_, exists := im.files[path]
	im.isNewPolicy, im.skills = !exists, map[string]policy.SkillSummary{}
	if exists {
		organisation, err := policy.Compile(im.files)
		if err != nil {
			return err
		}
		for _, skill := range organisation.ListSkills(im.report.Agent) {
			im.skills[keyword.FoldCase(skill.Name)] = skill
		}
		existing := organisation.Policy(im.report.Agent)
		im.sharedFields.Input, im.sharedFields.Result = existing.FieldTypes("")
		im.fieldRowCount = existing.CountFieldRows()
		im.report.compareSettings(existing, im.service)
	}
	if err := im.parseHierarchy(); err != nil {
		return err
	}
	return im.readRecord()
}

// extendPolicy adds the rows for what is new upstream, and reports every other difference.
func (im *importer) extendPolicy() error {
	operations, err := im.selectOperations()
	if err != nil {
		return err
	}
	var additions draft.Policy
	var newOperations []Operation
	isSeen := map[string]bool{}
	for _, op := range operations {
		key := keyword.FoldCase(op.Name)
		skill, isListed := im.skills[key]
		_, wasImported := im.record[key]
		switch {
		case !policy.CanDeclareSkill(op.Name):
			im.report.addSkipped(op.Name, "this cannot name a skill")
		case isSeen[key]:
			im.report.addSkipped(op.Name, "an earlier operation has this name, in some letter case")
		case isListed:
			im.compareSkill(&additions, skill, op)
		case wasImported:
			im.report.addKept(op.Name, "deleted from the policy, so not added again")
		default:
			newOperations = append(newOperations, op)
		}
		isSeen[key] = true
	}
	im.reportRemovedOperations()
	count := sort.Search(len(newOperations), func(i int) bool { return !im.fitsLimits(im.appendOperations(additions, newOperations[:i+1])) })
	for _, op := range newOperations[:count] {
		im.recordNewOperation(op)
	}
	for _, op := range newOperations[count:] {
		im.report.addSkipped(op.Name, "the policy is at its size limit; import it as another agent, with --only")
	}
	im.files[im.findPolicyPath(im.report.Agent)] = im.renderPolicy(im.appendOperations(additions, newOperations[:count]))
	return nil
}

func (im *importer) reportRemovedOperations() {
	for _, key := range slices.Sorted(maps.Keys(im.skills)) {
		if !slices.ContainsFunc(im.service.Operations, func(op Operation) bool { return keyword.FoldCase(op.Name) == key }) {
			im.report.addKept(im.skills[key].Name, "the service does not offer it")
		}
	}
}

// appendOperations returns additions with the rows of operations. It does not modify additions.
func (im *importer) appendOperations(additions draft.Policy, operations []Operation) draft.Policy {
	additions.Fields, additions.Rules = slices.Clone(additions.Fields), slices.Clone(additions.Rules)
	who := im.findCommonRequesters()
	for _, op := range operations {
		additions.Skills = append(additions.Skills, draft.Skill{Name: op.Name, Who: who, Description: op.Description})
		if !op.IsReadOnly {
			additions.Rules = append(additions.Rules, newApprovalRule(op.Name))
		}
		for _, field := range slices.Concat(op.Fields, im.listMissingSharedFields()) {
			field.Skill = op.Name
			if !im.isDeclaredForAll(field) {
				additions.Fields = append(additions.Fields, field)
			}
		}
	}
	return additions
}

// listMissingSharedFields returns the shared fields that each new skill must declare itself. A new policy declares them for all.
func (im *importer) listMissingSharedFields() []draft.Field {
	if im.isNewPolicy {
		return nil
	}
	return im.service.SharedFields
}

// isDeclaredForAll reports whether the existing policy declares field, or the object that contains it, for all skills.
func (im *importer) isDeclaredForAll(field draft.Field) bool {
	field.Name, _, _ = strings.Cut(field.Name, ".")
	return !im.isNewPolicy && findMember(im.sharedFields, field) != nil
}

// findCommonRequesters returns the Who may ask cell that all open skills share, so that a new skill is as restricted as they are.
// It returns "" if they differ.
func (im *importer) findCommonRequesters() (who string) {
	for _, skill := range im.skills {
		if keyword.Nobody.Matches(skill.Who) {
			continue
		}
		// Who abbreviates a long list as "a, b and 2 more".
		if (who != "" && who != skill.Who) || strings.Contains(skill.Who, " and ") {
			return ""
		}
		who = skill.Who
	}
	return who
}

func newApprovalRule(skill string) draft.Rule {
	return draft.Rule{Name: "Not read-only", Skill: skill, Then: "approve: responsible"}
}

func (im *importer) recordNewOperation(op Operation) {
	im.recordOperation(op)
	im.addRoute(op)
	access := "needs approval"
	if op.IsReadOnly {
		access = "read-only"
	}
	im.report.addAdded(op.Name, "%s", access)
	for _, omission := range op.Omissions {
		im.report.addSkipped(op.Name, "%s", omission)
	}
}

func (im *importer) recordOperation(op Operation) {
	key := keyword.FoldCase(op.Name)
	recorded := recordedOperation{IsReadOnly: op.IsReadOnly, Fields: im.record[key].Fields}
	for _, field := range op.Fields {
		if !slices.Contains(recorded.Fields, formatFieldKey(field)) {
			recorded.Fields = append(recorded.Fields, formatFieldKey(field))
		}
	}
	im.record[key] = recorded
}

// addRoute adds the route of op, unless org.yaml has one.
func (im *importer) addRoute(op Operation) {
	existing := im.hierarchy.Agent(im.report.Agent).FindRoute(op.Name).String()
	switch {
	case op.Route == "" || existing == op.Route:
	case existing == "":
		im.routes = append(im.routes, yamlPair{op.Name, strconv.Quote(op.Route)})
	default:
		im.report.addKept(op.Name, "org.yaml has the route %q, and the service %q", existing, op.Route)
	}
}

func (im *importer) fitsLimits(additions draft.Policy) bool {
	fieldCount := len(additions.Fields) + len(im.service.SharedFields) + im.fieldRowCount
	return len(im.skills)+len(additions.Skills) <= policy.MaxSkills && fieldCount <= policy.MaxRows &&
		len(im.renderPolicy(additions)) <= policy.MaxPolicyBytes-reservedPolicyBytes
}

// reservedPolicyBytes is left free in a policy, for a manager's rules.
const reservedPolicyBytes = 16 << 10

// renderPolicy returns a new policy with additions, or the existing one with their tables appended.
func (im *importer) renderPolicy(additions draft.Policy) string {
	if im.isNewPolicy {
		additions.Settings, additions.Title = slices.Concat(defaultSettings, im.service.Settings), im.report.Agent
		additions.Fields = slices.Concat(additions.Fields, im.service.SharedFields)
		return additions.Render()
	}
	existing, tables := im.files[im.findPolicyPath(im.report.Agent)], additions.RenderTables()
	if tables == "" {
		return existing
	}
	text, _ := editText(existing, func(text string) (string, error) { // The edit cannot fail.
		return fmt.Sprintf("%s\n## Added by import\n\n%s", text, tables), nil
	})
	return text
}
