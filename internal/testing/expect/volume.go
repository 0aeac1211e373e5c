package expect

import "testing"

// ScaleCount returns fullCount or, with -short, a quarter of it, rounded up. Use it for a number of random cases,
// kills or calls that the test's assertions do not depend on.
func ScaleCount(fullCount int) int {
	if testing.Short() {
		return (fullCount + 3) / 4
	}
	return fullCount
}
