package gateway

import (
	"maps"
	"slices"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// buildStagedEvents splits files into the payloads of org.staged events. Data tables go in Content, so that an export can
// omit them. keptPaths lists the tables that equal those in current, and are not stored again.
func buildStagedEvents(files, current map[string]string) (events []*schemas.OrgStagedData, keptPaths []string) {
	rules, tables := map[string]string{}, map[string]string{}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		switch previous, exists := current[path]; {
		case !policy.IsTablePath(path):
			rules[path] = files[path]
		case exists && previous == files[path]:
			keptPaths = append(keptPaths, path)
		default:
			tables[path] = files[path]
		}
	}
	for _, chunk := range schemas.SplitIntoChunks(rules) {
		events = append(events, &schemas.OrgStagedData{Chunk: chunk})
	}
	if len(tables) > 0 {
		for _, chunk := range schemas.SplitIntoChunks(tables) {
			events = append(events, &schemas.OrgStagedData{Content: &schemas.Content{TableChunk: chunk}})
		}
	}
	return events, keptPaths
}

// listEndedDeputies returns the people whose own choice of deputy, for the rest of its period, violates the limits of next.
func listEndedDeputies(tx *engine.Tx, next *policy.Organisation) (principals []string) {
	for principal, deputy := range tx.Global.Deputies {
		if deputy.ID != "" && next.CheckDeputy(org.Deputy(deputy), tx.Now) != nil {
			principals = append(principals, principal)
		}
	}
	slices.Sort(principals)
	return principals
}
