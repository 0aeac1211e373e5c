package suggest

import (
	"regexp"
	"slices"

	"github.com/cockroachdb/apd/v3"

	"github.com/devir-dev/devir/internal/policy/value"
)

const (
	thresholdPercentile = 95
	// minThresholdValues is the number of values that a field needs for a threshold.
	minThresholdValues = 3
	// maxThresholds applies to each skill.
	maxThresholds = 3
)

// identifierName matches the names of numbers that are not quantities, in snake case or camel case.
var identifierName = regexp.MustCompile(`(?i:(^|[_-])(` + identifierWords + `)$)|\p{Ll}(Id|ID|No|Number|Code|Key|Index)$`)

const identifierWords = "id|no|number|code|key|pin|otp|token|phone|zip|port|page|offset|index|year|version|timestamp|kimlik|kod|numara"

// threshold is the value of a top-level number above which the draft asks a person.
type threshold struct {
	field *shape
	limit *apd.Decimal
}

// listThresholds returns the thresholds for the members of input.
func listThresholds(input *shape) (thresholds []threshold) {
	for _, member := range input.listMembers() {
		if member.getKind() != value.Number || member.valueCount < minThresholdValues || member.isRouteField || identifierName.MatchString(member.name) {
			continue
		}
		if limit := member.computePercentile(); limit.Sign() > 0 && len(thresholds) < maxThresholds {
			thresholds = append(thresholds, threshold{member, limit})
		}
	}
	return thresholds
}

// computePercentile returns the thresholdPercentile of the numbers by nearest rank, rounded up to one significant digit.
func (s *shape) computePercentile() *apd.Decimal {
	var magnitudes []*apd.Decimal
	for text := range s.magnitudes {
		magnitude, _, _ := apd.NewFromString(text) // addNumber formatted it.
		magnitudes = append(magnitudes, magnitude)
	}
	slices.SortFunc(magnitudes, (*apd.Decimal).Cmp)
	coveredCount := 0
	index := slices.IndexFunc(magnitudes, func(magnitude *apd.Decimal) bool {
		coveredCount += s.magnitudes[magnitude.Text('f')]
		return coveredCount*100 >= s.valueCount*thresholdPercentile
	})
	return magnitudes[index]
}

// formatExceedingValue returns twice the limit.
func (t threshold) formatExceedingValue() string {
	doubled := new(apd.Decimal).Set(t.limit)
	value.Accumulate(doubled, t.limit)
	return doubled.Text('f')
}
