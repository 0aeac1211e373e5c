package console

import (
	"encoding/json/jsontext"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/internal/protocol/rawjson"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/internal/truncate"
)

// displayField is a value of an input or a result, formatted for a page. It has one of Text, Items, Members and compact.
type displayField struct {
	Label, Hint    string
	Text           string
	Items, Members []displayField
	compact        *compactValue
}

// FormatText returns the whole text of a scalar or a compact value, and otherwise "".
func (f displayField) FormatText() string {
	if f.compact != nil {
		return f.compact.formatText(math.MaxInt)
	}
	return f.Text
}

// jsonChild is a member of a JSON object or, with an empty name, an item of an array.
type jsonChild struct {
	name string
	json jsontext.Value
}

func listChildren(json jsontext.Value) (parts []jsonChild) {
	for name, inner := range rawjson.IterateChildren(json) {
		parts = append(parts, jsonChild{name, inner})
	}
	return parts
}

// humanizeName replaces the underscores in an id or a field name with spaces.
func humanizeName(name string) string { return strings.ReplaceAll(name, "_", " ") }

// undeclaredType is the type of a value that no Fields table declares.
var undeclaredType = &value.Type{Kind: value.Text}

// formatInput formats an input under the skill's Fields in one version of the organisation, and the requested currencies.
func (l locale) formatInput(version int, currencies map[string]string, agent, skill string, json jsontext.Value) ([]displayField, error) {
	types, err := l.loadSkillTypes(version, currencies, agent, skill)
	if err != nil {
		return nil, err
	}
	return l.formatFields(json, types.input), nil
}

// formatResult is formatInput for a result.
func (l locale) formatResult(version int, currencies map[string]string, agent, skill string, json jsontext.Value) ([]displayField, error) {
	types, err := l.loadSkillTypes(version, currencies, agent, skill)
	if err != nil {
		return nil, err
	}
	return l.formatFields(json, types.result), nil
}

func (l locale) formatFields(json jsontext.Value, t *value.Type) []displayField {
	if json.Kind() == '"' {
		// The gateway stores an input with duplicate member names as a JSON string.
		return []displayField{{Label: "JSON", Text: render.FormatUnquoted(json)}}
	}
	root := l.formatValue(json, t)
	if root.compact != nil {
		root.Label = "JSON"
		return []displayField{root}
	}
	return root.Members
}

// maxExpandedValues is how many nested values of one input or result get HTML elements of their own.
const maxExpandedValues = 500

func (l locale) formatValue(json jsontext.Value, t *value.Type) displayField {
	remainingValues := maxExpandedValues
	return l.expandValue(json, t, &remainingValues)
}

// expandValue subtracts json's children from remainingValues. If they exceed it, the result is a compact value.
func (l locale) expandValue(json jsontext.Value, t *value.Type, remainingValues *int) (f displayField) {
	childCount := 0
	for range rawjson.IterateChildren(json) {
		childCount++
		if childCount > *remainingValues {
			return displayField{compact: &compactValue{l, json, t}}
		}
	}
	*remainingValues -= childCount
	for name, child := range rawjson.IterateChildren(json) {
		childType, description := findChildType(json.Kind(), t, name)
		field := l.expandValue(child, childType, remainingValues)
		if json.Kind() == '[' {
			f.Items = append(f.Items, field)
			continue
		}
		field.Label, field.Hint = humanizeName(name), description
		f.Members = append(f.Members, field)
	}
	if childCount == 0 {
		f.Text = l.formatScalar(json, t)
	}
	return f
}

// findChildType returns the type and the description of an item, or of the member name, of a value of type t.
func findChildType(parentKind jsontext.Kind, t *value.Type, name string) (childType *value.Type, description string) {
	index, isDeclared := t.FindMember(name)
	switch {
	case parentKind == '[' && t.Kind == value.List:
		return t.Elem, ""
	case parentKind == '{' && isDeclared:
		return t.Members[index].Type, t.Members[index].Description
	}
	return undeclaredType, ""
}

func (l locale) formatScalar(json jsontext.Value, t *value.Type) string {
	text := render.FormatUnquoted(json)
	switch kind := json.Kind(); {
	case kind == 't':
		return l.translate("Yes")
	case kind == 'f':
		return l.translate("No")
	case kind == '0':
		return l.formatAmount(text, t.Currency)
	case kind == '[' || kind == '{':
		return ""
	case t.Kind == value.Person && l.formatName(text) != text:
		return l.formatName(text) + " (" + text + ")"
	case t.Kind == value.Time:
		if at, err := time.Parse(time.RFC3339, text); err == nil {
			return l.formatDate(at, dateTimeLayout+":05 MST")
		}
	}
	return text
}

// summarizeFields returns the first three fields, flattened and truncated to fit one line of a list.
func summarizeFields(fields []displayField) []displayField {
	const maxFields = 3
	summary := slices.Clone(fields[:min(maxFields, len(fields))])
	for i, f := range summary {
		summary[i] = displayField{Label: truncate.RunesWithEllipsis(f.Label, 30), Text: truncate.RunesWithEllipsis(strings.Join(strings.Fields(f.flattenText()), " "), 70)}
	}
	return summary
}

// flattenText joins the scalars in f, and truncates a compact value after maxFlattenedBytes.
func (f displayField) flattenText() string {
	const maxFlattenedBytes = 1 << 10
	if f.compact != nil {
		return f.compact.formatText(maxFlattenedBytes)
	}
	texts := []string{}
	for _, inner := range slices.Concat(f.Items, f.Members) {
		texts = append(texts, inner.flattenText())
	}
	return f.Text + strings.Join(texts, ", ")
}

// describeType returns a displayField for each member of t, with its type name as the text.
func (l locale) describeType(t *value.Type) (fields []displayField) {
	for _, m := range t.LeafType().Members {
		f := displayField{Label: humanizeName(m.Name), Hint: m.Description, Text: l.formatTypeName(m.Type), Members: l.describeType(m.Type)}
		if m.Default != nil {
			f.Text += ", " + l.translate("default %s", l.formatDefault(m))
		} else if m.Optional {
			f.Text += ", " + l.translate("optional")
		}
		fields = append(fields, f)
	}
	return fields
}

func (l locale) formatDefault(m *value.Member) string {
	json := value.EncodeJSON(*m.Default, m.Type)
	if json.Kind() == '0' {
		return l.formatScalar(json, m.Type)
	}
	return render.FormatJSON(json)
}

func (l locale) formatTypeName(t *value.Type) string {
	switch {
	case t.Kind == value.List:
		return l.translate("list of %s", l.formatTypeName(t.Elem))
	case t.Kind == value.Choice:
		return l.translate("one of %s", strings.Join(t.Choices, ", "))
	case t.IsSigned:
		unsigned := *t
		unsigned.IsSigned = false
		return l.translate("signed %s", l.formatTypeName(&unsigned))
	case t.Kind == value.Money:
		return l.translate("money %s", t.Currency)
	}
	return l.formatLabel("type", t.String())
}
