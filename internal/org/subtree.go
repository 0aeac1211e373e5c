package org

// subtreeRange is a member's interval in a preorder traversal of the hierarchy. The member has the
// index first, and its descendants have first+1 to end-1.
type subtreeRange struct{ first, end int }

// indexSubtrees computes every member's subtreeRange. The hierarchy must have no cycles.
func (h *Hierarchy) indexSubtrees() {
	directReports := map[string][]string{}
	for _, id := range append(h.PersonIDs(), h.AgentIDs()...) {
		manager := h.Responsible(id)
		directReports[manager] = append(directReports[manager], id)
	}
	h.subtrees = map[string]subtreeRange{}
	nextIndex := 0
	var visit func(manager string)
	visit = func(manager string) {
		for _, id := range directReports[manager] {
			first := nextIndex
			nextIndex++
			visit(id)
			h.subtrees[id] = subtreeRange{first, nextIndex}
		}
	}
	visit("")
}

// IsAbove reports whether person is strictly above id, in constant time.
func (h *Hierarchy) IsAbove(person, id string) bool {
	manager := h.Person(person)
	member, known := h.ResolveID(id)
	if manager == nil || !known {
		return false
	}
	subtree, index := h.subtrees[manager.ID], h.subtrees[member].first
	return subtree.first < index && index < subtree.end
}
