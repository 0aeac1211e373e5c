package scenariotest

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/testing/expect"
)

const (
	errorPrefix = "error: "
	noOpPrefix  = "no-op: "
	absentText  = "(none)"
)

// printedMembers lists the paths in an event's data that its line shows, as PATH or LABEL=PATH.
// Messages are left out, so that rewording one changes no scenario file.
var printedMembers = strings.Fields(`
	by agent version instance duration count removed queue_credits deputy parent parent_attempt target urgency
	verdict=judgement.verdict cause cause=sample.cause cause=review.cause reason reason=review.reason
	ask kind=panel.kind who=panel.who who=panels.who who=sample.panels.who who=review.panels.who holder decision for edited deadline
	attempt check_usage check_result through rank hold=hold.rule until=hold.until recheck_at=hold.recheck_at rules=judgement.rules.name rules=rules.name notify notify=judgement.notify draws=draws.who
	observed=judgement.observed.verdict observed=observed.verdict causes=judgement.observed.causes causes=observed.causes
	provisional=judgement.provisional amended=judgement.amended counted_at=judgement.counted_at
	replaces unreleasable children=children.state index outcome people report_to`)

var timestampPattern = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)

func (s *system) printf(format string, args ...any) {
	s.output = append(s.output, fmt.Sprintf(format, args...))
}

// formatOutput joins s.output, with names in place of ids and with times relative to startTime.
func (s *system) formatOutput() string {
	if len(s.output) == 0 {
		return "no events"
	}
	var idsAndNames []string
	for index, id := range s.ids {
		idsAndNames = append(idsAndNames, id, "D"+strconv.Itoa(index+1))
	}
	text := strings.NewReplacer(idsAndNames...).Replace(strings.Join(s.output, "\n"))
	return timestampPattern.ReplaceAllStringFunc(text, func(timestamp string) string {
		parsed, err := time.Parse(time.RFC3339, timestamp)
		expect.NoError(s.t, err)
		return formatTime(parsed)
	})
}

// formatChange returns the line for an event. name is that of its delegation, and envelope its decoded JSON.
func formatChange(change *state.Change, name string, envelope any) string {
	line := fmt.Sprintf("%-17s %-22s ", change.Event.Source, strings.TrimSpace(name+" "+string(change.Event.Kind)))
	if change.NoOp != "" {
		return line + noOpPrefix + string(change.NoOp)
	}
	var members []string
	if d := change.After; d != nil {
		line += fmt.Sprintf("%-26s ", strings.Join(slices.Compact([]string{string(d.State()), string(d.Step)}), "/"))
		if change.Before == nil {
			members = append(members, "to="+d.Request.To)
		}
	}
	for _, member := range printedMembers {
		label, path, hasLabel := strings.Cut(member, "=")
		if !hasLabel {
			path = label
		}
		value := selectPath(envelope, "data."+path)
		isRedundant := label == "for" && value == selectPath(envelope, "data.by")
		if value != "" && !isRedundant {
			members = append(members, label+"="+value)
		}
	}
	return strings.TrimSpace(line + strings.Join(members, " "))
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return "none"
	}
	text := t.Sub(startTime).Truncate(time.Millisecond).String()
	text = strings.Replace(text, "m0s", "m", 1)
	return "T+" + strings.Replace(text, "h0m", "h", 1)
}

func (s *system) printState(name string, paths []string) {
	var value any = s.state.Global()
	if name != "global" {
		value = s.state.Get(s.getID(name))
	}
	s.printPaths(decodeJSON(s.t, []byte(encodeJSON(s.t, value))), paths)
}

func (s *system) printPaths(value any, paths []string) {
	for _, path := range paths {
		s.printf("%s: %s", path, cmp.Or(selectPath(value, path), absentText))
	}
}

// selectPath formats the member of value at a dotted path, or returns "" if there is none. A path applies to each item of an array.
func selectPath(value any, path string) string {
	switch value := value.(type) {
	case nil:
		return ""
	case []any:
		var items []string
		for _, item := range value {
			items = append(items, cmp.Or(selectPath(item, path), absentText))
		}
		if !slices.ContainsFunc(items, func(item string) bool { return item != absentText }) {
			return ""
		}
		return "[" + strings.Join(items, ", ") + "]"
	case object:
		if path != "" {
			key, rest, _ := strings.Cut(path, ".")
			return selectPath(value[key], rest)
		}
		var members []string
		for _, key := range slices.Sorted(maps.Keys(value)) {
			members = append(members, key+": "+selectPath(value[key], ""))
		}
		return "{" + strings.Join(members, ", ") + "}"
	case string:
		if value == "" || strings.Contains(value, " ") {
			return strconv.Quote(value)
		}
	}
	return fmt.Sprint(value)
}

func encodeJSON(t *testing.T, value any) string {
	data, err := json.Marshal(value, json.Deterministic(true))
	expect.NoError(t, err)
	return string(data)
}

func decodeJSON(t *testing.T, data []byte) (value any) {
	expect.NoError(t, json.Unmarshal(data, &value))
	return value
}
