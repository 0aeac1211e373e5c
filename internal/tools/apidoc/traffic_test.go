package apidoc

import (
	"bytes"
	"encoding/json/v2"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	cloudevent "github.com/cloudevents/sdk-go/v2/event"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestAsyncAPIMatchesRealTraffic(t *testing.T) {
	run := newScenario(t)
	run.runAll()
	seen, closed := waitForCoverage(t, run.recorder), loadSpec(t, true)

	t.Run("commands, reads and replies", func(t *testing.T) { checkExchanges(t, closed, seen) })
	t.Run("pushes", func(t *testing.T) { checkPushes(t, closed, seen) })
	t.Run("stored events", func(t *testing.T) { checkStoredEvents(t, closed, seen) })
	t.Run("user-supplied text is only in content", func(t *testing.T) { checkContent(t, seen) })
	t.Run("mutated output fails", func(t *testing.T) { checkMutatedOutput(t, closed, seen) })
	t.Run("schema and gateway reject the same", func(t *testing.T) { checkMutatedInput(t, closed, run, seen) })
}

// waitForCoverage waits until the traffic includes every verb, push type and event kind, and reports those that it lacks.
func waitForCoverage(t *testing.T, recorder *recorder) (seen traffic) {
	var missing []string
	deadline := time.Now().Add(10 * time.Second)
	servertest.WaitUntil(t, "the scenario has covered everything", func() bool {
		seen = recorder.collectTraffic()
		missing = listUncovered(t, seen)
		return len(missing) == 0 || time.Now().After(deadline)
	})
	if len(missing) > 0 {
		t.Errorf("the scenario never caused %s: add a step to scenario_test.go", strings.Join(missing, ", "))
	}
	return seen
}

func listUncovered(t *testing.T, seen traffic) []string {
	expected := map[string]bool{errorReply: true}
	for _, spec := range schemas.ListVerbSpecs() {
		expected[string(spec.Verb)] = true
	}
	for _, f := range feeds {
		for _, kind := range f.types {
			expected[string(kind)] = true
		}
	}
	for _, kind := range schemas.ListKinds() {
		expected[kind.Type()] = true
	}
	// Only a suspended process causes this event, and test/process does that.
	delete(expected, schemas.StallRecorded.Type())
	// Retention would remove the content of the events that this test reads.
	delete(expected, schemas.ContentExpired.Type())
	for _, x := range seen.exchanges {
		delete(expected, x.getReplyName())
	}
	for _, m := range seen.pushes {
		delete(expected, readCloudEvent(t, m.Data).Type())
	}
	for _, m := range seen.stored {
		delete(expected, readCloudEvent(t, m.Data).Type())
	}
	return slices.Sorted(maps.Keys(expected))
}

// readCloudEvent reads a message as a user of the CloudEvents SDK would.
func readCloudEvent(t *testing.T, data []byte) cloudevent.Event {
	t.Helper()
	e := cloudevent.New()
	expect.NoError(t, e.UnmarshalJSON(data))
	expect.NoError(t, e.Validate())
	var members map[string]any
	expect.NoError(t, e.DataAs(&members))
	return e
}

func getEventKind(e cloudevent.Event) string {
	return strings.TrimSuffix(strings.TrimPrefix(e.Type(), "devir."), ".v1")
}

func checkExchanges(t *testing.T, s *spec, seen traffic) {
	for _, x := range seen.exchanges {
		s.validateMessage(t, x.verb.Subject(x.caller), string(x.verb), x.sent)
		s.validateMessage(t, "", x.getReplyName(), x.reply)
	}
}

func checkPushes(t *testing.T, s *spec, seen traffic) {
	for _, m := range seen.pushes {
		s.validateMessage(t, m.Subject, readCloudEvent(t, m.Data).Type(), m.Data)
		expect.NoError(t, s.compileSchema(t, "json/pushes.json").Validate(parseJSON(t, m.Data)))
		if got := m.Header.Get("Content-Type"); got != schemas.ContentType {
			t.Errorf("a push on %s has the content type %q", m.Subject, got)
		}
	}
}

var delegationStage = regexp.MustCompile(`^(request|approval|result|report)\.[a-z]+$`)

func checkStoredEvents(t *testing.T, s *spec, seen traffic) {
	unknown := 0
	for _, m := range seen.stored {
		e := readCloudEvent(t, m.Data)
		s.validateMessage(t, m.Subject, getEventKind(e), m.Data)
		expect.NoError(t, s.compileSchema(t, "json/events.json").Validate(parseJSON(t, m.Data)))
		if got := m.Header.Get("Content-Type"); got != schemas.ContentType {
			t.Errorf("event %d has the content type %q", m.Sequence, got)
		}
		if e.Subject() == "" {
			continue
		}
		data := findObject(parseJSON(t, m.Data), "data")
		if data["unknown_to"] == true {
			data["to"] = "~"
			unknown++
		}
		isErasure := slices.Contains([]schemas.Kind{schemas.ErasureRequested, schemas.ErasureUsage, schemas.ContentErased, schemas.LegalHoldPlaced, schemas.LegalHoldReleased}, schemas.Kind(getEventKind(e)))
		if expected := fmt.Sprintf("delegation.%s.%s.%s", getEventKind(e), data["from"], data["to"]); m.Subject != expected || !isErasure && !delegationStage.MatchString(getEventKind(e)) {
			t.Errorf("event %d is on %s, expected %s in one of the four stages, or about erasure", m.Sequence, m.Subject, expected)
		}
		if revision, ok := e.Extensions()["revision"]; ok && e.ID() != fmt.Sprintf("%s:%v", e.Subject(), revision) {
			t.Errorf("revision %v of %s has the id %s", revision, e.Subject(), e.ID())
		}
	}
	if unknown == 0 {
		t.Error("no event was for an unknown worker")
	}
}

func checkContent(t *testing.T, seen traffic) {
	marked := map[string]bool{}
	for _, m := range seen.stored {
		e := parseJSON(t, m.Data)
		for name, value := range findObject(e, "data", "content") {
			marked[name] = marked[name] || strings.Contains(fmt.Sprint(value), marker)
		}
		delete(findObject(e, "data"), "content")
		rest, err := json.Marshal(e)
		expect.NoError(t, err)
		if bytes.Contains(fmt.Append(rest, m.Subject, m.Header), []byte(marker)) {
			t.Errorf("user-supplied text is outside the content of %s:\n%s", m.Subject, rest)
		}
	}
	for _, name := range []string{"input", "task", "resources", "result", "message", "readings"} {
		if !marked[name] {
			t.Errorf("no event has the marker in content.%s", name)
		}
	}
}
