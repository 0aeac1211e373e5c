package approval

import (
	"slices"

	"github.com/devir-dev/devir/schemas"
)

// FindEquivalentGroup returns the group in groups that asks the same people as group, with the same options.
// An ask to group stays open, with its id and deadline, when a new organisation yields such a group.
func FindEquivalentGroup(groups []schemas.ApproverGroup, group schemas.ApproverGroup) (equivalent schemas.ApproverGroup, found bool) {
	for _, other := range groups {
		if other.Who == group.Who && other.Kind == group.Kind && other.InPerson == group.InPerson &&
			other.EscalatesOnTimeout == group.EscalatesOnTimeout && slices.Equal(other.Excluded, group.Excluded) &&
			slices.EqualFunc(other.QuorumSlots, group.QuorumSlots, slices.Equal) {
			return other, true
		}
	}
	return schemas.ApproverGroup{}, false
}

// MergeGroups appends added to groups, which it may modify. A group with the same Who as an
// earlier one is merged into that one, with the stricter InPerson and EscalatesOnTimeout.
func MergeGroups(groups []schemas.ApproverGroup, added ...schemas.ApproverGroup) []schemas.ApproverGroup {
	for _, group := range added {
		index := slices.IndexFunc(groups, func(other schemas.ApproverGroup) bool { return other.Who == group.Who })
		if index < 0 {
			groups = append(groups, group)
			continue
		}
		merged := &groups[index]
		merged.Rules = slices.Concat(merged.Rules, group.Rules)
		merged.InPerson = merged.InPerson || group.InPerson
		merged.EscalatesOnTimeout = merged.EscalatesOnTimeout && group.EscalatesOnTimeout
	}
	return groups
}
