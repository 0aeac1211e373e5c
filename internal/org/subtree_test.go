package org

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/devir-dev/devir/internal/org/keyword"
)

func TestIsAboveMatchesManagerTraversal(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	r := fileParser{hierarchy: &Hierarchy{entriesByName: map[string]namespaceEntry{}}}
	const personCount = 60
	for i := range personCount {
		person := &Person{ID: fmt.Sprint("Person", i)}
		if i%20 != 0 {
			person.Responsible = fmt.Sprint("Person", random.IntN(i))
		}
		agent := &Agent{ID: fmt.Sprint("agent", i), Responsible: fmt.Sprint("Person", random.IntN(personCount))}
		r.registerName(person.ID, namespaceEntry{person: person})
		r.registerName(agent.ID, namespaceEntry{agent: agent})
		r.hierarchy.people, r.hierarchy.agents = append(r.hierarchy.people, person), append(r.hierarchy.agents, agent)
	}
	hierarchy := r.hierarchy
	hierarchy.indexSubtrees()
	members := append(append(hierarchy.PersonIDs(), hierarchy.AgentIDs()...), "unknown", "")
	for _, id := range members {
		managers := map[string]bool{}
		for manager := hierarchy.Responsible(id); manager != ""; manager = hierarchy.Responsible(manager) {
			managers[manager] = true
		}
		for _, other := range members {
			if actual := hierarchy.IsAbove(keyword.FoldCase(other), keyword.FoldCase(id)); actual != managers[other] {
				t.Fatalf("IsAbove(%q, %q) = %t, expected %t", other, id, actual, managers[other])
			}
		}
	}
}
