package policy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func TestResidueCountsLikeItsRequest(t *testing.T) {
	t.Parallel()
	newTotals := func(rules string) (*Organisation, *Totals) {
		o, totals := policyFixture{fields: reportFields, rules: rules}.mustLoad(t), NewTotals()
		totals.SetOrganisation(o)
		return o, totals
	}
	_, original := newTotals("A | do | total(n, today, v) > 10 | deny\nB | do | total(n, 30 days, v) > 10 | deny\nC | do | count(today) > 5 | deny")
	request, builder := newSpendRequest(7, "alice", mondayNoon), original.NewResidueBuilder("key")
	builder.AddRequest(request, EntryCompleted)
	residue := builder.BuildResidue()
	expect.Equal(t, "entries of two totals with one measure, with and without groups", len(residue.Entries), 2)
	encoded, err := schemas.Marshal(residue)
	expect.NoError(t, err)
	expect.Equal(t, "the residue names the group", strings.Contains(string(encoded), "alice"), false)

	// The window differs from those under which the residue was made.
	o, totals := newTotals("A | do | total(n, 7 days, v) > 10 | deny\nC | do | count(today) > 1 | approve: cfo")
	request.Input, request.IsErased = nil, true
	totals.Add(request, EntryCompleted)
	erased := ErasedDelegation{Residue: residue, Versions: []Request{request}}
	totals.AddErased(erased, false)
	evaluate := func(amount int, group string) schemas.VerdictKind {
		return o.Evaluate(newSpendRequest(amount, group, mondayNoon), totals).Kind
	}
	expect.Equal(t, "past the limit of the erased group", evaluate(4, "ALICE"), schemas.VerdictDeny)
	expect.Equal(t, "at the limit of the erased group", evaluate(3, "alice"), schemas.VerdictApprove)
	expect.Equal(t, "another group", evaluate(4, "bob"), schemas.VerdictApprove)
	listSpendValues := func() string {
		scan := totals.NewSpendScan("worker", mondayNoon)
		expect.Equal(t, "the scan is complete", scan.Advance(), true)
		return fmt.Sprint(scan.BuildSpend(true).Limits[0].Values)
	}
	expect.Equal(t, "spend of a group that has only an erased request", listSpendValues(), "[{ 7 70 true}]")
	live := newSpendRequest(2, "alice", mondayNoon)
	totals.Add(live, EntryCompleted)
	expect.Equal(t, "spend of a group that also has another request", listSpendValues(), "[{alice 9 90 false}]")
	totals.Remove(live, EntryCompleted)
	expect.Equal(t, "spend after the removal of that request", listSpendValues(), "[{ 7 70 true}]")
	totals.RemoveErased(erased, false)
	expect.Equal(t, "after the removal", evaluate(4, "alice"), schemas.VerdictApprove)
}
