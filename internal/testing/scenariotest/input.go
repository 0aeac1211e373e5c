package scenariotest

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-yaml"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
)

// object is a decoded JSON or YAML mapping.
type object = map[string]any

// statement is a parsed call or event line.
type statement struct {
	// author is the caller or the service, and action the verb or the event kind.
	author, action string
	// id is that of the delegation named after action, or "".
	id     string
	fields object
}

var (
	statementPattern    = regexp.MustCompile(`^(\S+) (\S+)(?: (D\d+)\b)?(.*)$`)
	namePattern         = regexp.MustCompile(`\bD\d+\b`)
	relativeTimePattern = regexp.MustCompile(`\bT\+[0-9hms]+`)
)

var decisions = []schemas.Decision{schemas.Approve, schemas.Reject, schemas.Redirect, schemas.Revise, schemas.Accept}

// getID returns the id of the delegation with a name such as D1. For one that does not exist yet, it returns name.
func (s *system) getID(name string) string {
	number, err := strconv.Atoi(strings.TrimPrefix(name, "D"))
	if err != nil || number < 1 || number > len(s.ids) {
		return name
	}
	return s.ids[number-1]
}

// getName is the inverse of getID.
func (s *system) getName(id string) string {
	index := slices.Index(s.ids, id)
	if index < 0 {
		return id
	}
	return "D" + strconv.Itoa(index+1)
}

func (s *system) parseStatement(line string) (st statement, err error) {
	match := statementPattern.FindStringSubmatch(line)
	if match == nil {
		return st, fmt.Errorf("%q is neither a command nor a call", line)
	}
	fields := relativeTimePattern.ReplaceAllStringFunc(namePattern.ReplaceAllStringFunc(match[4], s.getID), func(text string) string {
		offset, parseErr := time.ParseDuration(text[len("T+"):])
		err = cmp.Or(err, parseErr)
		return strconv.Quote(startTime.Add(offset).Format(time.RFC3339))
	})
	st = statement{author: namePattern.ReplaceAllStringFunc(match[1], s.getID), action: match[2], id: s.getID(match[3]), fields: object{}}
	return st, cmp.Or(err, yaml.Unmarshal([]byte("{"+fields+"}"), &st.fields))
}

func (st statement) setDefault(field string, value any) {
	if _, isSet := st.fields[field]; !isSet {
		st.fields[field] = value
	}
}

// removeField deletes field, and returns its value as text, or defaultValue if it was not set.
func (st statement) removeField(field string, defaultValue any) string {
	st.setDefault(field, defaultValue)
	defer delete(st.fields, field)
	return fmt.Sprint(st.fields[field])
}

// runCall sends a call to the gateway, and prints its events and the selected members of its reply.
func (s *system) runCall(line string) error {
	line, paths, _ := strings.Cut(line, " | ")
	st, err := s.parseStatement(line)
	if err != nil {
		return err
	}
	s.callCount++
	key := st.removeField("key", s.callCount)
	verb := completeCall(st, s.state.Get(st.id))
	if _, ok := schemas.LookupVerb(verb); !ok {
		return fmt.Errorf("unknown verb %q", verb)
	}
	reply, err := s.callGateway(st.author, verb, key, st.fields)
	if isErrorReply(reply) {
		s.printf("%s%s", errorPrefix, selectPath(reply, "error.code"))
	}
	s.printPaths(reply, strings.Fields(paths))
	return err
}

func isErrorReply(reply any) bool {
	members, _ := reply.(object)
	return members["error"] != nil
}

// completeCall adds the default fields to st, and returns its verb. d is the delegation st.id, or nil.
func completeCall(st statement, d *state.Delegation) schemas.Verb {
	if slices.Contains(decisions, schemas.Decision(st.action)) {
		st.setDefault("decision", st.action)
		if d != nil {
			st.setDefault("ask", schemas.AskID(d.ID, d.AskCount))
		}
		return schemas.VerbReply
	}
	verb := schemas.Verb(st.action)
	if !strings.Contains(st.action, ".") {
		verb = "delegation." + verb
	}
	if st.id != "" {
		st.setDefault("id", st.id)
	}
	switch verb {
	case schemas.VerbRequest, schemas.VerbExplain:
		st.setDefault("skill", "pay")
		st.setDefault("input", object{"amount": 1})
	case schemas.VerbResult, schemas.VerbProgress, schemas.VerbDecline, schemas.VerbFail, schemas.VerbEscalate:
		if d != nil {
			st.setDefault("attempt", d.Attempt())
		}
	}
	return verb
}

// callGateway runs the ops that the gateway submits for a call, until it replies. It returns the decoded reply.
func (s *system) callGateway(caller string, verb schemas.Verb, key string, body object) (any, error) {
	replies := make(chan gateway.LazyJSON, 1)
	s.gateway.HandleCall(&gateway.Call{
		Caller: caller, Verb: verb, Key: key, Data: []byte(encodeJSON(s.t, body)), Respond: func(reply gateway.LazyJSON) { replies <- reply },
	})
	for {
		select {
		case reply := <-replies:
			return decodeJSON(s.t, reply()), nil
		case op := <-s.submitted:
			err := s.runOps(op)
			if err != nil {
				return nil, err
			}
		case <-time.After(time.Minute):
			return nil, fmt.Errorf("the gateway did not reply to %s within a minute", verb)
		}
	}
}

// appendEvents stores event lines as one commit of another writer.
func (s *system) appendEvents(lines []string) error {
	for _, line := range lines {
		event, err := s.parseEvent(line)
		if err != nil {
			return fmt.Errorf("event %q: %w", line, err)
		}
		encoded, err := event.Encode()
		if err != nil {
			return err
		}
		s.storeEvent(s.engine.ApplyCommitted(event), encoded)
	}
	// A commit is identified by its time, so the next one needs another.
	s.now = s.now.Add(time.Microsecond)
	return nil
}

func (s *system) parseEvent(line string) (*schemas.Event, error) {
	st, err := s.parseStatement(line)
	if err != nil {
		return nil, err
	}
	kind := schemas.Kind(st.action)
	event := &schemas.Event{ID: "appended", Source: schemas.Service(st.author), Kind: kind, Time: s.now, Delegation: st.id, Data: kind.NewPayload()}
	if event.Data == nil {
		return nil, fmt.Errorf("unknown event kind %q", kind)
	}
	if d := s.state.Get(st.id); d != nil && kind.HasRevision() {
		event.Revision, event.After = d.Revision+1, d.EffectiveRevision
	} else if kind == schemas.RequestSubmitted {
		event.Revision = 1
	}
	var revisionErr, afterErr error
	event.Revision, revisionErr = strconv.Atoi(st.removeField("revision", event.Revision))
	event.After, afterErr = strconv.Atoi(st.removeField("after", event.After))
	st.setDefault("org", s.state.Global().Org.Version)
	return event, cmp.Or(revisionErr, afterErr, json.Unmarshal([]byte(encodeJSON(s.t, st.fields)), event.Data, json.RejectUnknownMembers(true)))
}
