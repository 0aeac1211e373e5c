package apidoc

import (
	"crypto/rand"
	stdjson "encoding/json"
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

// mutateMessage returns message with the member at a dotted path set to value, or removed if value is nil.
func mutateMessage(t *testing.T, message []byte, path string, value any) []byte {
	t.Helper()
	doc, names := parseJSON(t, message), strings.Split(path, ".")
	holder, last := findObject(doc, names[:len(names)-1]...), names[len(names)-1]
	holder[last] = value
	if value == nil {
		delete(holder, last)
	}
	mutated, err := stdjson.Marshal(doc) // It writes the validator's numbers as they were.
	expect.NoError(t, err)
	return mutated
}

func checkMutatedOutput(t *testing.T, closed *spec, seen traffic) {
	samples := map[string][]byte{}
	for _, m := range seen.stored {
		samples["json/events.json#/$defs/"+getEventKind(readCloudEvent(t, m.Data))] = m.Data
	}
	for _, m := range seen.pushes {
		samples["json/pushes.json#/$defs/"+readCloudEvent(t, m.Data).Type()] = m.Data
	}
	for _, x := range seen.exchanges {
		samples["json/replies.json#/$defs/"+x.getReplyName()] = x.reply
	}
	published := loadSpec(t, false)
	for _, c := range []struct {
		file, name, path string
		value            any
		// added is set for a new member, which the published schema must accept.
		added bool
	}{
		{"events", "request.accepted", "revision", nil, false},
		{"events", "request.accepted", "after", 0, false},
		{"events", "request.accepted", "source", schemas.PolicyChecker.Source(), false},
		{"events", "request.accepted", "type", schemas.RequestAssigned.Type(), false},
		{"events", "request.accepted", "time", "yesterday", false},
		{"events", "request.accepted", "data.attempt", "1", false},
		{"events", "request.accepted", "data.from", nil, false},
		{"events", "request.assigned", "data.lease", "soon", false},
		{"events", "request.submitted", "data.content.salt", nil, false},
		{"events", "result.late", "revision", 9, false},
		{"events", "report.filed", "data.state", "done", false},
		{"events", "report.filed", "extra", 1, true},
		{"events", "request.submitted", "data.content.extra", 1, true},
		{"pushes", string(schemas.PushAsk), "data.kind", "poll", false},
		{"pushes", string(schemas.PushOutcome), "data.extra", 1, true},
		{"replies", "delegation.take", "id", nil, false},
		{"replies", "delegation.get", "chain", "asker", false},
		{"replies", "delegation.get", "extra", 1, true},
		{"replies", "error", "error.code", "oops", false},
	} {
		ref := fmt.Sprintf("json/%s.json#/$defs/%s", c.file, c.name)
		mutated := parseJSON(t, mutateMessage(t, samples[ref], c.path, c.value))
		if closed.compileSchema(t, ref).Validate(mutated) == nil {
			t.Errorf("%s passed with %s = %v", c.name, c.path, c.value)
		}
		if err := published.compileSchema(t, ref).Validate(mutated); (err == nil) != c.added {
			t.Errorf("%s with %s = %v: the published schema gave %v", c.name, c.path, c.value, err)
		}
	}
}

// mutation is one change to a verb's data that must be rejected, with an error that contains expectedMessage.
type mutation struct {
	member          string
	value           any
	expectedMessage string
}

// crossMemberMutations violates the rules that span members, and those that only one verb has.
var crossMemberMutations = map[schemas.Verb][]mutation{
	schemas.VerbRequest:     {{"input", []int{}, "object"}, {"urgency", "soon", "one of"}, {"estimate", "soon", "duration"}},
	schemas.VerbReply:       {{"decision", "redirect", "goes"}, {"to", "hasty", "goes"}},
	schemas.VerbReport:      {{"message", nil, "required"}},
	schemas.VerbPause:       {{"all", true, "either"}, {"agent", nil, "either"}},
	schemas.VerbCancelMany:  {{"all", true, "either"}, {"to", nil, "either"}},
	schemas.VerbDeputy:      {{"until", nil, "required"}, {"id", nil, "required"}},
	schemas.VerbApply:       {{"version", 1, "either"}},
	schemas.VerbTokenIssue:  {{"hash", "abc", "SHA-256"}},
	schemas.VerbAuditExport: {{"extends", make([]int, 101), "the limit is 100"}},
	schemas.VerbList:        {{"limit", schemas.MaxPageSize + 1, "limit"}},
}

// listMutations violates each limit and requirement that a schema states.
func listMutations(data *jsonschema.Schema, sample map[string]any) []mutation {
	all := []mutation{{"extra", 1, "extra"}}
	for _, name := range slices.Sorted(maps.Keys(data.Properties)) {
		p := data.Properties[name]
		if _, given := sample[name]; p.MaxLength != nil {
			// A member that does not go with the others is rejected before its size is checked.
			expectedMessage := ""
			if given || data.OneOf == nil {
				expectedMessage = fmt.Sprintf("the limit is %d", *p.MaxLength)
			}
			all = append(all, mutation{name, strings.Repeat("x", *p.MaxLength+1), expectedMessage})
		}
		if slices.Contains(data.Required, name) && (p.MinLength != nil || p.Minimum != nil && p.Minimum.Sign() > 0) {
			all = append(all, mutation{name, nil, "required"})
		}
	}
	return all
}

func checkMutatedInput(t *testing.T, s *spec, run scenario, seen traffic) {
	done := map[schemas.Verb]bool{}
	for _, x := range seen.exchanges {
		if done[x.verb] || x.getReplyName() == errorReply {
			continue
		}
		done[x.verb] = true
		data, sample, prefix := s.findPayloadSchema(t, x.verb.Subject(x.caller), string(x.verb)), findObject(parseJSON(t, x.sent)), ""
		if x.verb.IsCommand() {
			data, sample, prefix = data.Properties["data"], findObject(sample, "data"), "data."
			x.sent = mutateMessage(t, x.sent, "id", rand.Text())
		}
		if data.AllOf != nil {
			data = data.AllOf[0]
		}
		if data.Ref != nil {
			data = data.Ref
		}
		conn := run.ConnectNATS(run.GetToken(x.caller))
		for _, m := range append(listMutations(data, sample), crossMemberMutations[x.verb]...) {
			original := x
			if x.verb == schemas.VerbErasurePreview && (m.member == "where" || m.member == "contains") {
				// A search excludes the ids that the sample has.
				original.sent = mutateMessage(t, x.sent, "ids", nil)
			}
			checkRejected(t, s, conn, original, prefix, m)
		}
	}
}

func checkRejected(t *testing.T, s *spec, conn *nats.Conn, x exchange, prefix string, m mutation) {
	subject, mutated := x.verb.Subject(x.caller), mutateMessage(t, x.sent, prefix+m.member, m.value)
	if s.findPayloadSchema(t, subject, string(x.verb)).Validate(parseJSON(t, mutated)) == nil {
		t.Errorf("%s: the schema accepted %s = %.20v", x.verb, m.member, m.value)
	}
	reply, err := conn.RequestWithContext(t.Context(), subject, mutated)
	expect.NoError(t, err)
	s.validateMessage(t, "", errorReply, reply.Data)
	var got schemas.ErrorReply
	expect.NoError(t, json.Unmarshal(reply.Data, &got))
	if e := got.Error; e == nil || e.Code != schemas.CodeBadRequest && e.Code != schemas.CodeTooLarge || !strings.Contains(e.Message, m.expectedMessage) {
		t.Errorf("%s with %s = %.20v: got %.200s, expected an error that contains %q", x.verb, m.member, m.value, reply.Data, m.expectedMessage)
	}
}
