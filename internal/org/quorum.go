package org

import "slices"

// CountFilledSlots returns the size of a maximum matching of people to quorum slots. Each slot lists the people
// who may fill it. A person fills at most one slot, even if listed twice in people.
func CountFilledSlots(slots [][]string, people []string) int {
	assignees := make([]string, len(slots))
	var assignSlot func(person string, visited []bool) bool
	// assignSlot searches for an augmenting path that starts at person.
	assignSlot = func(person string, visited []bool) bool {
		for i, eligible := range slots {
			if visited[i] || !slices.Contains(eligible, person) {
				continue
			}
			visited[i] = true
			if assignees[i] == "" || assignSlot(assignees[i], visited) {
				assignees[i] = person
				return true
			}
		}
		return false
	}
	filledCount := 0
	for _, person := range people {
		if filledCount < len(slots) && !slices.Contains(assignees, person) && assignSlot(person, make([]bool, len(slots))) {
			filledCount++
		}
	}
	return filledCount
}
