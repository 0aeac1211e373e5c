package condition

import (
	"fmt"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy/value"
)

// maxProjectedGroups is the largest number of groups for which ListProjections enumerates the subsets.
const maxProjectedGroups = 4

// groupTerm is one grouping argument of a total.
type groupTerm struct {
	term
	// key is the serialized expression.
	key          string
	readsContent bool
}

func (t *Total) formatMeasure() string {
	var groupKeys strings.Builder
	for _, group := range t.groupBy {
		groupKeys.WriteString(group.key)
	}
	return fmt.Sprintln(t.Window.Word == keyword.Chain, int(t.Source), t.Type.Currency, t.GetCostCurrency(), t.amountKey, groupKeys.String())
}

// HasContentGroup reports whether a group of t depends on a value that erasure removes.
func (t *Total) HasContentGroup() bool {
	return slices.ContainsFunc(t.groupBy, func(group groupTerm) bool { return group.readsContent })
}

// WithoutGroups returns a total of the same amount, in which every request has the group "".
func (t *Total) WithoutGroups() *Total {
	ungrouped := *t
	ungrouped.groupBy, ungrouped.Window = nil, Window{}
	ungrouped.Measure = ungrouped.formatMeasure()
	return &ungrouped
}

// WithoutAmount returns a count with the groups of t. Only its EvaluateContribution is valid.
func (t *Total) WithoutAmount() *Total {
	return &Total{Window: t.Window, amount: newConstantTerm(numberType, value.NewInt(1)), groupBy: t.groupBy}
}

// ListProjections returns a total of the same amount for each proper subset of t's groups that HasContentGroup.
func (t *Total) ListProjections() (projections []*Total) {
	if len(t.groupBy) > maxProjectedGroups {
		return nil
	}
	for mask := range 1<<len(t.groupBy) - 1 {
		projection := *t
		projection.groupBy = nil
		for index, group := range t.groupBy {
			if mask&(1<<index) != 0 {
				projection.groupBy = append(projection.groupBy, group)
			}
		}
		if projection.HasContentGroup() {
			projection.Measure = projection.formatMeasure()
			projections = append(projections, &projection)
		}
	}
	return projections
}
