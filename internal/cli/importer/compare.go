package importer

import (
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/policy/draft"
	"github.com/devir-dev/devir/internal/policy/value"
)

// compareSkill compares a skill of the policy with its upstream operation. It appends new fields to additions, and an
// approval rule if the operation is no longer read-only. It only reports any other difference.
func (im *importer) compareSkill(additions *draft.Policy, skill policy.SkillSummary, op Operation) {
	recorded, wasImported := im.record[keyword.FoldCase(op.Name)]
	switch {
	case op.IsReadOnly:
	case recorded.IsReadOnly:
		additions.Rules = append(additions.Rules, newApprovalRule(skill.Name))
		im.report.addAdded(skill.Name, "needs approval, since it is no longer read-only")
	case len(skill.Rules) == 0 && !keyword.Nobody.Matches(skill.Who):
		im.report.addKept(skill.Name, "it has no rule, and is not read-only")
	}
	im.compareDescription(skill.Name, "the description", skill.Description, op.Description)
	var added []string
	for _, field := range op.Fields {
		member, key := findMember(skill, field), formatFieldKey(field)
		parentKey, _, _ := strings.CutLast(key, ".")
		switch {
		case member != nil:
			im.compareField(skill.Name, member, field)
		case wasImported && !slices.Contains(recorded.Fields, key) && (slices.Contains(added, parentKey) || canAddField(skill, field)):
			field.Skill = skill.Name
			additions.Fields, added = append(additions.Fields, field), append(added, key)
			im.report.addAdded(skill.Name, "the %s (%s; %s)", key, field.Type, field.FormatSource())
		default:
			im.report.addKept(skill.Name, "the policy lacks the %s (%s; %s)", key, field.Type, field.FormatSource())
		}
	}
	for _, member := range skill.Input.Members {
		isOffered := func(field draft.Field) bool { return findMember(skill, field) == member }
		if !slices.ContainsFunc(op.Fields, isOffered) && !slices.ContainsFunc(im.service.SharedFields, isOffered) {
			im.report.addKept(skill.Name, "the service does not take the request field %s", member.Name)
		}
	}
	im.recordOperation(op)
	if wasImported || im.isNewRemote {
		im.addRoute(op)
	}
}

// canAddField reports whether a row for field is valid in skill, and leaves the meaning of its rules unchanged.
func canAddField(skill policy.SkillSummary, field draft.Field) bool {
	parentName, _, isMember := strings.CutLast(field.Name, ".")
	if isMember {
		parent := findMember(skill, draft.Field{Name: parentName, IsResult: field.IsResult})
		return parent != nil && parent.Type.LeafType().Kind == value.Object
	}
	// A request field would hide the result field of that name from conditions.
	return findMember(skill, draft.Field{Name: field.Name, IsResult: true}) == nil
}

func (im *importer) compareField(skill string, member *value.Member, field draft.Field) {
	declared := draft.Field{Type: member.Type.String(), IsResult: field.IsResult, Optional: member.Optional || member.Default != nil}
	upstream, err := value.ParseType(field.Type)
	if err == nil && (declared.Type != upstream.String() || declared.Optional != field.Optional) {
		im.report.addKept(skill, "the %s is `%s; %s` in the policy, and `%s; %s` in the service",
			formatFieldKey(field), declared.Type, declared.FormatSource(), field.Type, field.FormatSource())
	}
	im.compareDescription(skill, "the description of the "+formatFieldKey(field), member.Description, field.Description)
}

func (im *importer) compareDescription(skill, subject, declared, upstream string) {
	upstream = draft.NormalizeText(upstream)
	if declared != upstream {
		im.report.Kept = append(im.report.Kept, Remark{Skill: skill, Text: subject + " differs", Policy: declared, Service: upstream})
	}
}

// findMember returns the declaration of field in skill, or nil.
func findMember(skill policy.SkillSummary, field draft.Field) *value.Member {
	member := &value.Member{Type: skill.Input}
	if field.IsResult {
		member.Type = skill.Result
	}
	for name := range strings.SplitSeq(field.Name, ".") {
		object := member.Type.LeafType()
		index, isDeclared := object.FindMember(name)
		if !isDeclared {
			return nil
		}
		member = object.Members[index]
	}
	return member
}

// formatFieldKey identifies field within its skill, in reports and in imported.json.
func formatFieldKey(field draft.Field) string {
	if field.IsResult {
		return "result field " + field.Name
	}
	return "request field " + field.Name
}
