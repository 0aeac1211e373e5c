package approval

import (
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

// newGroup takes each quorum slot as a space-separated list of people.
func newGroup(who string, slots ...string) schemas.ApproverGroup {
	group := schemas.ApproverGroup{Kind: schemas.AskApproval, Who: who}
	for _, slot := range slots {
		group.QuorumSlots = append(group.QuorumSlots, strings.Fields(slot))
	}
	return group
}

func withInPerson(group schemas.ApproverGroup) schemas.ApproverGroup {
	group.InPerson = true
	return group
}

func withExcluded(group schemas.ApproverGroup, people ...string) schemas.ApproverGroup {
	group.Excluded = people
	return group
}

func newVote(person, who string) Vote { return Vote{By: person, For: person, Who: who} }

func newDeputyVote(deputy, member, who string) Vote {
	return Vote{By: deputy, For: member, Who: who, Deputy: true}
}

func TestHasQuorum(t *testing.T) {
	board := newGroup("board", "ann bob cem", "ann bob cem")
	ann, bob, danForBob := newVote("ann", "board"), newVote("bob", "board"), newDeputyVote("dan", "bob", "board")
	for name, c := range map[string]struct {
		group     schemas.ApproverGroup
		approvals []Vote
		expected  bool
	}{
		"too few approvals":                     {board, []Vote{ann}, false},
		"enough approvals":                      {board, []Vote{ann, bob}, true},
		"a person counts once":                  {board, []Vote{ann, ann}, false},
		"a non-member does not count":           {board, []Vote{ann, newVote("dan", "board")}, false},
		"an own approval counts in every group": {board, []Vote{ann, newVote("bob", "other")}, true},
		"a deputy counts for the member":        {board, []Vote{ann, danForBob}, true},
		"a member and their deputy count once":  {board, []Vote{bob, danForBob}, false},
		"a deputy counts only where asked":      {board, []Vote{ann, newDeputyVote("cem", "bob", "other")}, false},
		"a deputy does not count in person":     {withInPerson(board), []Vote{ann, danForBob}, false},
		"an excluded person does not count":     {withExcluded(board, "dan"), []Vote{ann, danForBob}, false},
		"an assignee counts for the member":     {newGroup("ann", "ann"), []Vote{{By: "eve", For: "ann", Who: "ann"}}, true},
		"slots are reassigned to fit":           {newGroup("board", "ann bob", "ann"), []Vote{ann, bob}, true},
		"a group without slots never approves":  {newGroup("board"), []Vote{ann}, false},
	} {
		t.Run(name, func(t *testing.T) {
			expect.Equal(t, "HasQuorum", Tally{Approvals: c.approvals}.HasQuorum(c.group), c.expected)
		})
	}
}

func TestTallyAdvancesThroughGroupsInOrder(t *testing.T) {
	exception := newGroup("ann", "ann")
	exception.Kind = schemas.AskException
	tally := Tally{Groups: []schemas.ApproverGroup{exception, newGroup("bob", "bob")}}
	for _, expected := range []string{"ann", "bob"} {
		group, _ := tally.FindNextGroup()
		expect.Equal(t, "Who of the next group", group.Who, expected)
		expect.Equal(t, "IsExceptionPermitted", tally.IsExceptionPermitted(), expected == "bob")
		tally.Approvals = append(tally.Approvals, newVote(expected, expected))
	}
	_, found := tally.FindNextGroup()
	expect.Equal(t, "found after all approvals", found, false)
}

func TestListEligibleVotes(t *testing.T) {
	single, pair := newGroup("g", "ann"), newGroup("g", "ann bob", "ann bob")
	ann, bob, danForAnn := newVote("ann", "g"), newVote("bob", "g"), newDeputyVote("dan", "ann", "g")
	type groups = []schemas.ApproverGroup
	for name, c := range map[string]struct {
		groups    groups // The ask is to the first.
		approvals []Vote
		assignee  string
		deputies  map[string]string
		expected  []Vote
	}{
		"all members":                {groups: groups{pair}, expected: []Vote{ann, bob}},
		"not after approving":        {groups: groups{pair}, approvals: []Vote{ann}, expected: []Vote{bob}},
		"not for a filled slot":      {groups: groups{newGroup("g", "ann cem", "bob")}, approvals: []Vote{ann}, expected: []Vote{bob}},
		"a member and their deputy":  {groups: groups{single}, deputies: map[string]string{"ann": "dan"}, expected: []Vote{ann, danForAnn}},
		"no deputy in person":        {groups: groups{withInPerson(single)}, deputies: map[string]string{"ann": "dan"}, expected: []Vote{ann}},
		"no excluded deputy":         {groups: groups{withExcluded(single, "dan")}, deputies: map[string]string{"ann": "dan"}, expected: []Vote{ann}},
		"a member is not a deputy":   {groups: groups{pair}, deputies: map[string]string{"ann": "bob"}, expected: []Vote{ann, bob}},
		"no deputy who is needed":    {groups: groups{single, newGroup("h", "dan")}, deputies: map[string]string{"ann": "dan"}, expected: []Vote{ann}},
		"a deputy approves once":     {groups: groups{pair}, approvals: []Vote{danForAnn}, deputies: map[string]string{"bob": "dan"}, expected: []Vote{bob}},
		"not after being a deputy":   {groups: groups{newGroup("h", "bob dan")}, approvals: []Vote{danForAnn}, expected: []Vote{newVote("bob", "h")}},
		"the assignee and no member": {groups: groups{single}, assignee: "eve", expected: []Vote{{By: "eve", For: "ann", Who: "g"}}},
		"the assignee's deputy": {
			groups: groups{single}, assignee: "eve", deputies: map[string]string{"eve": "dan", "ann": "bob"},
			expected: []Vote{{By: "eve", For: "ann", Who: "g"}, danForAnn},
		},
	} {
		t.Run(name, func(t *testing.T) {
			tally := Tally{Groups: c.groups, Approvals: c.approvals}
			votes := tally.ListEligibleVotes(c.groups[0], c.assignee, func(person string) string { return c.deputies[person] })
			requireElements(t, "eligible votes", votes, c.expected)
		})
	}
}

func TestListValidApprovalsDropsDeputiesNeededAsMembers(t *testing.T) {
	approvals := []Vote{newDeputyVote("dan", "ann", "g"), newDeputyVote("eve", "bob", "g"), newVote("cem", "g")}
	tally := Tally{Groups: []schemas.ApproverGroup{newGroup("g", "ann", "bob", "cem")}, Approvals: approvals}
	requireElements(t, "valid approvals", tally.ListValidApprovals(), approvals)

	tally.Groups = append(tally.Groups, newGroup("h", "dan eve"))
	requireElements(t, "valid approvals once a group needs dan or eve", tally.ListValidApprovals(), []Vote{approvals[0], approvals[2]})
}

func TestFindEquivalentGroupIgnoresOnlyRules(t *testing.T) {
	asked := newGroup("g", "ann bob")
	for name, c := range map[string]struct {
		modify   func(*schemas.ApproverGroup)
		expected bool
	}{
		"Rules":              {func(g *schemas.ApproverGroup) { g.Rules = []schemas.Rule{{Name: "new"}} }, true},
		"Who":                {func(g *schemas.ApproverGroup) { g.Who = "h" }, false},
		"Kind":               {func(g *schemas.ApproverGroup) { g.Kind = schemas.AskException }, false},
		"QuorumSlots":        {func(g *schemas.ApproverGroup) { g.QuorumSlots = [][]string{{"ann"}} }, false},
		"InPerson":           {func(g *schemas.ApproverGroup) { g.InPerson = true }, false},
		"EscalatesOnTimeout": {func(g *schemas.ApproverGroup) { g.EscalatesOnTimeout = true }, false},
		"Excluded":           {func(g *schemas.ApproverGroup) { g.Excluded = []string{"cem"} }, false},
	} {
		renewed := asked
		c.modify(&renewed)
		_, found := FindEquivalentGroup([]schemas.ApproverGroup{renewed}, asked)
		expect.Equal(t, "found after a change of "+name, found, c.expected)
	}
}

func TestMergeGroupsKeepsStricterTerms(t *testing.T) {
	lenient, strict := newGroup("ann", "ann"), withInPerson(newGroup("ann", "ann"))
	lenient.EscalatesOnTimeout = true
	lenient.Rules, strict.Rules = []schemas.Rule{{Name: "first"}}, []schemas.Rule{{Name: "second"}}

	merged := MergeGroups([]schemas.ApproverGroup{lenient}, newGroup("bob", "bob"), strict)
	expect.Equal(t, "group count", len(merged), 2)
	expect.Equal(t, "InPerson", merged[0].InPerson, true)
	expect.Equal(t, "EscalatesOnTimeout", merged[0].EscalatesOnTimeout, false)
	requireElements(t, "Rules", merged[0].Rules, []schemas.Rule{{Name: "first"}, {Name: "second"}})
}
