package a2a

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/internal/protocol/a2aparts"
	"github.com/devir-dev/devir/internal/protocol/rawjson"
)

// resultSchema is what a skill declares about its result.
type resultSchema struct {
	fields *value.Type
	// textField is the field that receives a plain-text answer, or "" if there is no single such field.
	textField string
}

// newResultSchema accepts a nil p, for an agent that has just been removed.
func newResultSchema(p *policy.Policy, skill string) resultSchema {
	if p == nil {
		return resultSchema{fields: &value.Type{}}
	}
	_, fields := p.FieldTypes(skill)
	return resultSchema{fields: fields, textField: p.FindTextResultField(skill)}
}

// buildResult converts a remote agent's answer to a result. An error means that a person must inspect the answer.
func (s resultSchema) buildResult(answer a2aparts.Content) (jsontext.Value, error) {
	// A data part without any declared field cannot be the result, so it is treated as an unmarked trace.
	data := slices.DeleteFunc(slices.Clone(answer.Data), func(part jsontext.Value) bool { return !s.hasDeclaredField(part) })
	if len(data) == 0 {
		result := s.convertText(answer)
		if result != nil && answer.FileCount == 0 && (len(answer.Data) == 0 || len(s.fields.Members) > 0) {
			return result, nil
		}
		data = answer.Data
	}
	required := s.listRequiredFields()
	switch {
	case len(data) > 1:
		return nil, fmt.Errorf("it has %d data parts, and a result is one", len(data))
	case len(data) == 1:
		return data[0], nil
	case answer.FileCount > 0:
		return nil, errors.New("it has files and no data part")
	case len(required) > 0:
		return nil, fmt.Errorf("the result needs %s, and the answer is only the text %q", strings.Join(required, ", "), answer.Text)
	}
	return nil, nil
}

// convertText returns the result that the answer's text holds, or nil: the text as
// the value of one field if no other is required, or else the JSON object that the text is.
func (s resultSchema) convertText(answer a2aparts.Content) jsontext.Value {
	if answer.Text == "" {
		return nil
	}
	field := s.textField
	if index, declared := s.fields.FindMember(answer.Field); declared {
		field = s.fields.Members[index].Name
	}
	if field != "" && !slices.ContainsFunc(s.listRequiredFields(), func(name string) bool { return name != field }) {
		return a2aparts.WrapText(field, answer.Text)
	}
	object := jsontext.Value(trimCodeFence(answer.Text))
	if object.IsValid() && s.hasDeclaredField(object) {
		return object
	}
	return nil
}

func (s resultSchema) hasDeclaredField(object jsontext.Value) bool {
	for name := range rawjson.IterateChildren(object) {
		if _, declared := s.fields.FindMember(name); declared {
			return true
		}
	}
	return false
}

func (s resultSchema) listRequiredFields() (names []string) {
	for _, member := range s.fields.Members {
		if !member.Optional && member.Default == nil {
			names = append(names, member.Name)
		}
	}
	return names
}

// trimCodeFence removes the Markdown fence in which models often write JSON.
func trimCodeFence(text string) string {
	text = strings.TrimPrefix(strings.Trim(strings.TrimSpace(text), "`"), "json")
	return strings.TrimSpace(text)
}
