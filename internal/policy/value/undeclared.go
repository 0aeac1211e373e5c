package value

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
)

// ExtraFields is the handling of undeclared members. The values are in order of decreasing strictness.
type ExtraFields int

// The values of ExtraFields.
const (
	RejectExtra ExtraFields = iota
	DropExtra
	KeepExtra
)

// ExtraFieldsKeywords has the keyword of each ExtraFields value at its index.
var ExtraFieldsKeywords = []*keyword.Word{keyword.Reject, keyword.Drop, keyword.Keep}

// String returns the value as the front matter spells it.
func (e ExtraFields) String() string { return ExtraFieldsKeywords[e].English }

// extraMember is an undeclared member that is kept.
type extraMember struct {
	name, folded string
	json         jsontext.Value
}

// readUndeclared consumes the value of the undeclared member name of t, and appends it to extra if it is kept.
func (s *readState) readUndeclared(extra []extraMember, name string, t *Type) []extraMember {
	raw, folded, isTopLevel := s.readRawValue(), keyword.FoldCase(name), len(s.path) == 0
	isKept := t.ExtraFields == KeepExtra || (isTopLevel && s.allowsUndeclared(name))
	switch {
	case isTopLevel && slices.ContainsFunc(s.FactNames, func(c string) bool { return keyword.FoldCase(c) == folded }):
		s.addMemberViolation(name, "is verified by Devir and cannot be supplied, so leave it out")
	case s.err != nil, !isKept && (s.DropUndeclared || t.ExtraFields == DropExtra):
	case isTopLevel && slices.ContainsFunc(s.ComputedNames, func(c string) bool { return keyword.FoldCase(c) == folded }):
		s.addMemberViolation(name, "is computed by the policy, so leave it out")
	case isKept:
		violation := cmp.Or(checkExtraName(name, t), checkUntypedValue(raw))
		if violation != "" {
			s.addMemberViolation(name, violation)
			break
		}
		extra = append(extra, extraMember{name, folded, s.compactValue(raw)})
	default:
		s.rejectUndeclared(name, t)
	}
	return extra
}

// allowsUndeclared reports whether the undeclared top-level member name is accepted under any ExtraFields.
func (s *readState) allowsUndeclared(name string) bool {
	return s.AllowUndeclared || (name != "" && name == s.ImplicitName)
}

func (s *readState) rejectUndeclared(name string, t *Type) {
	switch {
	case s.violationCount >= maxViolations:
		s.violationCount++
	case len(t.Members) == 0:
		s.addMemberViolation(name, "is not declared: no fields are taken here")
	case s.RedactNames:
		s.addMemberViolation(name, "is not declared")
	default:
		s.addMemberViolation(name, "is not declared: "+source.SuggestName(name, t.MemberNames()))
	}
}

// checkExtraName returns a violation, or "", for the name of an undeclared member of t. A receiver or an approver
// could read a similar name as a declared field, whose rules did not see that value.
func checkExtraName(name string, t *Type) string {
	if len(t.memberSkeletons) == 0 {
		return ""
	}
	// Parsers of C strings and of query strings end a name at these characters.
	stem := name
	if end := strings.IndexAny(name, "\x00["); end > 0 {
		stem = name[:end]
	}
	declared := cmp.Or(t.memberSkeletons[foldMemberName(name)], t.memberSkeletons[foldMemberName(stem)])
	if declared == "" {
		return ""
	}
	return "is not declared, and could be read as the field `" + declared + "`"
}

// foldMemberName is FoldLookalikes without separators, which some JSON decoders ignore in names.
func foldMemberName(name string) string { return nameSeparators.Replace(FoldLookalikes(name)) }

var nameSeparators = strings.NewReplacer("_", "", "-", "", " ", "", ".", "")

// readJSON reads a value of the type JSON.
func (s *readState) readJSON() Value {
	raw := s.readRawValue()
	if violation := checkUntypedValue(raw); violation != "" {
		return s.addViolation("%s", violation)
	}
	return Value{Text: string(s.compactValue(raw))}
}

func (s *readState) compactValue(raw jsontext.Value) jsontext.Value {
	compact := raw.Clone()
	if s.err == nil {
		s.err = compact.Compact()
	}
	return compact
}

// addMemberViolation records a violation for an undeclared member. It omits name if RedactNames is set.
func (s *readState) addMemberViolation(name, violation string) {
	if s.RedactNames || name == "" {
		s.addViolation("has a member that %s", violation)
		return
	}
	s.pushPath(pathSegment{name: name})
	s.addViolation("%s", violation)
	s.popPath()
}

// encodeExtraMembers encodes extra without braces, sorted so that the order of members does not change a digest.
func (s *readState) encodeExtraMembers(extra []extraMember) string {
	if len(extra) == 0 {
		return ""
	}
	slices.SortFunc(extra, func(a, b extraMember) int { return strings.Compare(a.folded, b.folded) })
	out := []byte{'{'}
	for i, m := range extra {
		if i > 0 && m.folded == extra[i-1].folded {
			s.addMemberViolation(m.name, "is given twice")
		}
		out = append(appendName(out, m.name), m.json...)
	}
	return string(out[1:])
}

// checkUntypedValue returns a violation, or "", for a value with no declared type. It rejects
// duplicate names and deep nesting, which two JSON parsers could read differently.
func checkUntypedValue(raw jsontext.Value) string {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(raw))
	for {
		_, err := decoder.ReadToken()
		switch {
		case errors.Is(err, io.EOF):
			return ""
		case err != nil:
			return "holds a name twice"
		case decoder.StackDepth() >= maxJSONDepth:
			return "is nested too deeply"
		}
	}
}
