package value

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/truncate"
)

// Reader validates JSON against a Type and converts it to a Value.
type Reader struct {
	// Hierarchy validates person ids. If it is nil, any text is accepted as a person.
	Hierarchy *org.Hierarchy
	// AllowUndeclared accepts undeclared members at the top level.
	AllowUndeclared bool
	// ImplicitName, if not empty, is the one undeclared member that is accepted at the top level without AllowUndeclared.
	ImplicitName string
	// DropUndeclared skips, at any depth, the undeclared members that would otherwise be violations.
	DropUndeclared bool
	// RedactNames omits the names of undeclared members from Violations. Values never appear there.
	RedactNames bool
	// ComputedNames lists the computed fields, which get a more specific violation than other undeclared members.
	ComputedNames []string
	// FactNames lists the fields that the sender cannot supply. Such a member is a violation under any ExtraFields.
	FactNames []string
}

// Record is a parsed JSON object. A member that violates its type is Invalid, so a Record with Violations is still safe to read.
type Record struct {
	Value
	// Violations has at most maxViolations messages, followed by the count of any others.
	Violations []string
}

const maxViolations = 20

// readState is the state of one Read. After a syntax error, err is set and the methods consume no more input.
type readState struct {
	Reader
	in      bytes.Buffer
	decoder jsontext.Decoder
	record  Record
	// path is the location of the current value.
	path           []pathSegment
	violationCount int
	err            error
}

// pathSegment is a member's name or, if name is empty, an item's index.
type pathSegment struct {
	name      string
	itemIndex int
}

var readStatePool = sync.Pool{New: func() any { return new(readState) }}

// Read parses data as an Object of type t. Empty data and null mean {}.
func (r Reader) Read(data jsontext.Value, t *Type) Record {
	if len(data) == 0 || string(data) == "null" {
		data = jsontext.Value("{}")
	}
	switch {
	case len(data) > MaxJSONBytes:
		return newInvalidRecord(t, fmt.Sprintf("it is larger than %d KiB", MaxJSONBytes>>10))
	case data.Kind() != '{':
		return newInvalidRecord(t, "it must be a JSON object")
	}
	s := readStatePool.Get().(*readState)
	defer readStatePool.Put(s)
	s.Reader, s.record, s.path, s.violationCount, s.err = r, Record{}, s.path[:0], 0, nil
	s.in = *bytes.NewBuffer(data)
	s.decoder.Reset(&s.in, jsontext.AllowDuplicateNames(true))
	s.record.Value = s.readObject(t)
	if s.err == nil {
		_, s.err = s.decoder.ReadToken()
		if s.err == io.EOF { //nolint:errorlint // Only the bare error means a clean end.
			if s.violationCount > maxViolations {
				s.record.Violations = append(s.record.Violations, fmt.Sprintf("and %d more", s.violationCount-maxViolations))
			}
			return s.record
		}
	}
	return newInvalidRecord(t, "it is not valid JSON")
}

func newInvalidRecord(t *Type, violation string) Record {
	return Record{Items: slices.Repeat([]Value{{State: Invalid}}, len(t.Members)), Violations: []string{violation}}
}

// addViolation records a violation at s.path, and returns an Invalid value.
func (s *readState) addViolation(format string, args ...any) Value {
	s.violationCount++
	if s.violationCount <= maxViolations {
		var path strings.Builder
		for _, segment := range s.path {
			if segment.name == "" {
				path.WriteString("[" + strconv.Itoa(segment.itemIndex) + "]")
			} else {
				path.WriteString("." + truncate.BytesWithEllipsis(segment.name, 64))
			}
		}
		name := strings.TrimPrefix(path.String(), ".")
		if name == "" {
			name = "it"
		} else {
			name = "`" + name + "`"
		}
		s.record.Violations = append(s.record.Violations, name+" "+truncate.BytesWithEllipsis(fmt.Sprintf(format, args...), 400))
	}
	return Value{State: Invalid}
}

func (s *readState) readToken() (token jsontext.Token) {
	if s.err == nil {
		token, s.err = s.decoder.ReadToken()
	}
	return token
}

func (s *readState) readRawValue() (raw jsontext.Value) {
	if s.err == nil {
		raw, s.err = s.decoder.ReadValue()
	}
	return raw
}

func (s *readState) hasMore(end jsontext.Kind) bool {
	return s.err == nil && s.decoder.PeekKind() != end
}
func (s *readState) pushPath(next pathSegment) { s.path = append(s.path, next) }
func (s *readState) popPath()                  { s.path = s.path[:len(s.path)-1] }

var errWrongType = errors.New("mistyped")

func (s *readState) readValue(t *Type) Value {
	switch next := s.decoder.PeekKind(); {
	case next == '{' && t.Kind == Object:
		return s.readObject(t)
	case next == '[' && t.Kind == List:
		return s.readList(t)
	case t.Kind == JSON:
		return s.readJSON()
	}
	raw := s.readRawValue()
	v, err := readScalar(raw, t, s.Hierarchy)
	switch {
	case err == nil:
		return v
	case raw.Kind() == 'n':
		return s.addViolation("cannot be null: it takes %s", DescribeType(t))
	case errors.Is(err, errWrongType):
		return s.addViolation("must be %s", DescribeType(t))
	}
	return s.addViolation("%v", err)
}

func (s *readState) readList(t *Type) Value {
	var v Value
	s.readToken()
	for i := 0; s.hasMore(']'); i++ {
		if i >= maxListItems {
			s.readRawValue()
			v.State = Invalid
			continue
		}
		s.pushPath(pathSegment{itemIndex: i})
		item := s.readValue(t.Elem)
		s.popPath()
		v.Items = append(v.Items, item)
	}
	s.readToken()
	// Only members may be Invalid: conditions check the state of a member when they read it, but not that of an item.
	switch {
	case v.State == Invalid:
		return s.addViolation("must have at most %d items", maxListItems)
	case slices.ContainsFunc(v.Items, func(item Value) bool { return item.State == Invalid }):
		return Value{State: Invalid}
	}
	return v
}

func (s *readState) readObject(t *Type) Value {
	items := make([]Value, len(t.Members))
	for i := range items {
		items[i].State = Absent
	}
	// nullMembers marks the members that were given as null, so that a duplicate of one is still a violation.
	var nullMembers map[int]bool
	var extra []extraMember
	s.readToken()
	for s.hasMore('}') {
		token := s.readToken()
		if s.err != nil {
			break
		}
		name := token.String()
		i, declared := t.FindMember(name)
		if !declared {
			extra = s.readUndeclared(extra, name, t)
			continue
		}
		member := t.Members[i]
		s.pushPath(pathSegment{name: member.Name})
		switch {
		case items[i].State != Absent || nullMembers[i]:
			s.readRawValue()
			items[i] = s.addViolation("is given twice")
		case (member.Optional || member.Default != nil) && member.Type.Kind != JSON && s.decoder.PeekKind() == 'n':
			// Strict tool schemas send null for an omitted member.
			s.readRawValue()
			if nullMembers == nil {
				nullMembers = map[int]bool{}
			}
			nullMembers[i] = true
		default:
			items[i] = s.readValue(member.Type)
		}
		s.popPath()
	}
	s.readToken()
	s.applyDefaults(items, t)
	return Value{Items: items, Text: s.encodeExtraMembers(extra)}
}

func (s *readState) applyDefaults(items []Value, t *Type) {
	for i, m := range t.Members {
		switch {
		case items[i].State != Absent || m.Optional:
		case m.Default != nil:
			items[i] = *m.Default
		default:
			s.pushPath(pathSegment{name: m.Name})
			items[i] = s.addViolation("is missing: it takes %s", DescribeType(m.Type))
			s.popPath()
		}
	}
}
