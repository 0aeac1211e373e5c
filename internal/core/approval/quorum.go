package approval

import (
	"cmp"
	"slices"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/schemas"
)

// Vote is one person's approval, or their eligibility to answer. Its JSON form is stored in checkpoints.
type Vote struct {
	// By is the person who answers.
	By string `json:"by"`
	// For is the member whose quorum slot it fills in the group named Who. It differs
	// from By for a deputy, and for the manager to whom the ask was escalated.
	For    string `json:"for"`
	Who    string `json:"who"`
	Deputy bool   `json:"deputy,omitzero"`
}

// Tally is the approver groups of one requirement, in the order in which they are asked, and the approvals so far.
type Tally struct {
	Groups    []schemas.ApproverGroup
	Approvals []Vote
}

// HasQuorum reports whether the approvals fill every quorum slot of group.
func (t Tally) HasQuorum(group schemas.ApproverGroup) bool {
	return fillsAllSlots(group, t.listCountedMembers(group))
}

// FindNextGroup returns the first group that lacks its quorum. found is false once all have theirs.
func (t Tally) FindNextGroup() (group schemas.ApproverGroup, found bool) {
	for _, group := range t.Groups {
		if !t.HasQuorum(group) {
			return group, true
		}
	}
	return schemas.ApproverGroup{}, false
}

// IsExceptionPermitted reports whether every group that decides on an exception has its quorum.
func (t Tally) IsExceptionPermitted() bool {
	return !slices.ContainsFunc(t.Groups, func(group schemas.ApproverGroup) bool {
		return group.Kind == schemas.AskException && !t.HasQuorum(group)
	})
}

// listCountedMembers returns the people whose approval group has. A person's own approval counts
// in every group. One given on behalf of another counts only in the group that asked for it.
func (t Tally) listCountedMembers(group schemas.ApproverGroup) (people []string) {
	for _, vote := range t.Approvals {
		switch {
		case slices.Contains(group.Excluded, vote.By):
		case vote.Who == group.Who && vote.For != vote.By && !group.InPerson:
			people = AppendUnique(people, vote.For)
		case !vote.Deputy:
			people = AppendUnique(people, vote.By)
		}
	}
	return people
}

// ListEligibleVotes returns who can answer an ask to group, each with the member for whom they would answer.
// assignee is the manager to whom the ask was escalated, or "". findDeputy returns a person's active deputy, or "".
func (t Tally) ListEligibleVotes(group schemas.ApproverGroup, assignee string, findDeputy func(person string) string) []Vote {
	votes := t.listPrincipalVotes(group, assignee)
	if group.InPerson {
		return votes
	}
	for _, principal := range votes {
		deputy := findDeputy(principal.By)
		if deputy != "" && !hasVoted(votes, deputy) && t.mayActAsDeputy(group, deputy) {
			votes = append(votes, Vote{By: deputy, For: principal.For, Who: principal.Who, Deputy: true})
		}
	}
	return votes
}

// listPrincipalVotes returns a vote for each member whose approval would fill one more quorum slot.
func (t Tally) listPrincipalVotes(group schemas.ApproverGroup, assignee string) (votes []Vote) {
	counted, deputies := t.listCountedMembers(group), t.ListDeputyApprovers()
	filledCount := org.CountFilledSlots(group.QuorumSlots, counted)
	for _, member := range ListMembers(group) {
		voter := cmp.Or(assignee, member)
		if !slices.Contains(deputies, voter) && org.CountFilledSlots(group.QuorumSlots, AppendUnique(counted, member)) > filledCount {
			votes = append(votes, Vote{By: voter, For: member, Who: group.Who})
		}
	}
	return votes
}

// mayActAsDeputy limits a deputy to one approval: they have given none, and no group needs them as a member.
func (t Tally) mayActAsDeputy(group schemas.ApproverGroup, deputy string) bool {
	return !hasVoted(t.Approvals, deputy) && !slices.Contains(group.Excluded, deputy) &&
		t.canReachQuorumWithout(AppendUnique(t.ListDeputyApprovers(), deputy))
}

// ListDeputyApprovers returns the people who have approved as a deputy, and so may give no other approval.
func (t Tally) ListDeputyApprovers() []string {
	return ListVoters(slices.DeleteFunc(slices.Clone(t.Approvals), func(vote Vote) bool { return !vote.Deputy }))
}

// ListValidApprovals returns the approvals without those of deputies whom t.Groups needs
// as members. Keeping those after the groups have changed would leave an ask that nobody can answer.
func (t Tally) ListValidApprovals() (valid []Vote) {
	var deputies []string
	for _, vote := range t.Approvals {
		if vote.Deputy {
			if !t.canReachQuorumWithout(AppendUnique(deputies, vote.By)) {
				continue
			}
			deputies = AppendUnique(deputies, vote.By)
		}
		valid = append(valid, vote)
	}
	return valid
}

func (t Tally) canReachQuorumWithout(people []string) bool {
	return !slices.ContainsFunc(t.Groups, func(group schemas.ApproverGroup) bool {
		others := slices.DeleteFunc(ListMembers(group), func(member string) bool { return slices.Contains(people, member) })
		return !fillsAllSlots(group, others)
	})
}

// fillsAllSlots is false for a group without slots, so that such a group never approves.
func fillsAllSlots(group schemas.ApproverGroup, people []string) bool {
	return len(group.QuorumSlots) > 0 && org.CountFilledSlots(group.QuorumSlots, people) == len(group.QuorumSlots)
}

// ListMembers returns everyone who may fill a quorum slot of group, each once.
func ListMembers(group schemas.ApproverGroup) (members []string) {
	for _, person := range slices.Concat(group.QuorumSlots...) {
		members = AppendUnique(members, person)
	}
	return members
}

// ListVoters returns the distinct values of Vote.By, in order.
func ListVoters(votes []Vote) (people []string) {
	for _, vote := range votes {
		people = AppendUnique(people, vote.By)
	}
	return people
}

func hasVoted(votes []Vote, person string) bool {
	return slices.ContainsFunc(votes, func(vote Vote) bool { return vote.By == person })
}

// AppendUnique appends person to people, unless people has that person already.
func AppendUnique(people []string, person string) []string {
	if slices.Contains(people, person) {
		return people
	}
	return append(people, person)
}
