package scenariotest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// secretPattern matches the words that a scenario puts in content, to see who can read it.
var secretPattern = regexp.MustCompile(`SECRET_[A-Z]+`)

var levelNames = map[access.Level]string{access.LevelNone: "none", access.LevelMetadata: "metadata", access.LevelReleased: "released", access.LevelFull: "full"}

// callerAccess is what one caller can read of a delegation.
type callerAccess struct {
	level access.Level
	// reads and secrets are sorted lists, separated by spaces.
	reads, secrets string
}

// printAccess prints the callerAccess of every person and agent and of the operator, with equal ones grouped.
func (s *system) printAccess(id string) error {
	d := s.state.Get(id)
	if d == nil {
		return fmt.Errorf("delegation %s does not exist", id)
	}
	org := s.engine.Begin(s.now).Org
	callers := map[callerAccess][]string{}
	for _, caller := range slices.Concat(org.AgentIDs(), org.PersonIDs(), []string{schemas.Operator}) {
		found, err := s.probeAccess(caller, d)
		if err != nil {
			return err
		}
		callers[found] = append(callers[found], caller)
	}
	for _, found := range slices.SortedFunc(maps.Keys(callers), func(a, b callerAccess) int {
		return cmp.Or(cmp.Compare(b.level, a.level), cmp.Compare(callers[a][0], callers[b][0]))
	}) {
		s.printf("%s: %s", levelNames[found.level], strings.Join(callers[found], " "))
		if found.reads != "" {
			s.printf("  reads:   %s", found.reads)
		}
		if found.secrets != "" {
			s.printf("  secrets: %s", found.secrets)
		}
	}
	return nil
}

// probeAccess tries every read of d as caller: those of the gateway, and the projections that the audit-writer serves.
func (s *system) probeAccess(caller string, d *state.Delegation) (callerAccess, error) {
	viewer, identifyErr := access.IdentifyCaller(&s.engine.Begin(s.now).ReadTx, caller)
	detail, getErr := s.callGateway(caller, schemas.VerbGet, "", object{"id": d.ID, "detail": true})
	listed, listErr := s.callGateway(caller, schemas.VerbList, "", object{})
	err := errors.Join(identifyErr, getErr, listErr)
	if err != nil {
		return callerAccess{}, err
	}
	replies := object{}
	if !isErrorReply(detail) {
		replies["get"] = detail
	}
	items, _ := listed.([]any)
	for _, item := range items {
		if selectPath(item, "id") == d.ID {
			replies["list"] = item
		}
	}
	if ask := viewer.ProjectAsk(d); ask != nil {
		replies["ask"] = ask
	}
	if change := viewer.ProjectChange(d.Timeline[len(d.Timeline)-1].Event, d); change != nil {
		replies["follow"] = change
	}
	if record, isVisible := viewer.ProjectRecord(d); isVisible && d.Step == state.StepReported {
		replies["log"] = record
	}
	if viewer.CheckReadHistory(d.ID, d) == nil {
		var steps []schemas.HistoryStep
		for _, entry := range d.Timeline {
			steps = append(steps, schemas.HistoryStep{TimelineEntry: entry, Rules: d.ListRules()})
		}
		replies["history"] = viewer.ProjectHistory(d, steps)
	}
	if viewer.CheckExport(d.ID, d, false) == nil {
		replies["export"] = nil
	}
	if viewer.CheckExport(d.ID, d, true) == nil {
		replies["export-content"] = nil
	}
	secrets := slices.Compact(slices.Sorted(slices.Values(secretPattern.FindAllString(encodeJSON(s.t, replies), -1))))
	return callerAccess{viewer.AccessLevel(d), strings.Join(slices.Sorted(maps.Keys(replies)), " "), strings.Join(secrets, " ")}, nil
}
