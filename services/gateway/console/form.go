package console

import (
	"encoding/json/jsontext"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/internal/protocol/rawjson"
)

// control is one field of a form that is built from a Fields table.
type control struct {
	Name, Label, Hint, Unit string
	// Kind is an input's type, or select, textarea, group or list.
	Kind            string
	Value           string
	Step, InputMode string
	// Problem says what to type instead of Value.
	Problem string
	Options []selectOption
	// Required sets the HTML attribute. Optional is set if the Fields row is optional or has a default.
	Required, Optional bool
	// Children are a group's members or a list's items.
	Children []control
}

type selectOption struct{ Value, Label string }

const (
	// inputName is the name of the control for a whole input. A member adds a dot and its name, and an item a dot and its index.
	inputName       = "in"
	localTimeLayout = "2006-01-02T15:04:05"
)

const (
	// maxEditControls is the largest countControls of an input that the console offers to edit.
	maxEditControls = 3000
	// maxFormControls is the number of controls after which a form's lists get no further item.
	maxFormControls = 2 * maxEditControls
)

// countControls returns the number of controls in the form for json, which may be nil, with the empty item that ends each list.
// It stops counting items once that exceeds maxEditControls.
func countControls(t *value.Type, json jsontext.Value) int {
	count := 1
	switch {
	case t.Kind == value.Object:
		for i, member := range findMemberValues(t, json) {
			count += countControls(t.Members[i].Type, member)
		}
	case t.Kind == value.List && !t.Elem.IsScalar():
		count += countControls(t.Elem, nil)
		for _, item := range rawjson.IterateChildren(json) {
			if count > maxEditControls {
				break
			}
			count += countControls(t.Elem, item)
		}
	}
	return count
}

// rawJSONType is the type of an undeclared member that is edited as JSON text. It is compared by pointer.
var rawJSONType = &value.Type{Kind: value.JSON}

// addUndeclaredMembers returns a copy of t with an optional member for each undeclared one in input, such as an exception's input can have.
func addUndeclaredMembers(t *value.Type, input jsontext.Value) *value.Type {
	widened := &value.Type{Kind: value.Object}
	for _, m := range t.Members {
		widened.AddMember(m)
	}
	for _, p := range listChildren(input) {
		if _, declared := t.FindMember(p.name); declared {
			continue
		}
		m := &value.Member{Name: p.name, Type: rawJSONType, Optional: true}
		switch p.json.Kind() {
		case '"':
			m.Type = &value.Type{Kind: value.Text}
		case '0':
			m.Type = &value.Type{Kind: value.Number, IsSigned: true}
		case 't', 'f':
			m.Type = &value.Type{Kind: value.Bool}
		}
		widened.AddMember(m)
	}
	return widened
}

// findMemberValues returns the value in json of each of t's members, or nil for an absent one.
func findMemberValues(t *value.Type, json jsontext.Value) []jsontext.Value {
	members := make([]jsontext.Value, len(t.Members))
	for _, p := range listChildren(json) {
		if i, ok := t.FindMember(p.name); ok {
			members[i] = p.json
		}
	}
	return members
}

// buildControls builds the form for an input. Each control has its text in typed if it is there, and otherwise shows input, which may be nil.
// problems maps a control's name to what to type instead.
func (l locale) buildControls(t *value.Type, input jsontext.Value, typed url.Values, problems map[string]string) []control {
	builder := controlBuilder{locale: l, form: l.encodeInput(t, input), problems: problems, options: map[*value.Type][]selectOption{}}
	maps.Copy(builder.form, typed)
	return builder.buildControl(inputName, t, true).Children
}

type controlBuilder struct {
	locale
	form     url.Values
	problems map[string]string
	// options caches listOptions, so that the items of a list share one slice.
	options      map[*value.Type][]selectOption
	controlCount int
}

func (b *controlBuilder) buildControl(name string, t *value.Type, required bool) control {
	b.controlCount++
	c := control{Name: name, Kind: "group", Required: required}
	switch {
	case t.Kind == value.Object:
		for _, m := range t.Members {
			optional := m.Optional || m.Default != nil
			member := b.buildControl(joinMemberName(name, m.Name), m.Type, required && !optional)
			member.Optional, member.Label, member.Hint = optional, humanizeName(m.Name), strings.TrimSpace(m.Description+" "+member.Hint)
			c.Children = append(c.Children, member)
		}
	case t.Kind == value.List && !t.Elem.IsScalar():
		c.Kind = "list"
		// The list ends with an empty item. No item is required, since emptying one is how to remove it.
		for i := 0; i == 0 || b.controlCount < maxFormControls && (b.form.Has(joinItemName(name, i)) || c.Children[i-1].hasText()); i++ {
			item := b.buildControl(joinItemName(name, i), t.Elem, false)
			item.Label = b.translate("Item %s", strconv.Itoa(i+1))
			c.Children = append(c.Children, item)
		}
	default:
		c.Value, c.Problem = getFormText(b.form, name), b.problems[name]
		if b.options[t] == nil {
			b.options[t] = slices.Clip(b.listOptions(t))
		}
		c.Options = b.options[t]
		b.configureControl(&c, t)
	}
	return c
}

func (c control) hasText() bool {
	return c.Value != "" || slices.ContainsFunc(c.Children, control.hasText)
}

// listOptions returns nil unless a select control edits a value of type t.
func (l locale) listOptions(t *value.Type) (options []selectOption) {
	switch t.Kind {
	case value.Bool:
		options = []selectOption{{"true", l.translate("Yes")}, {"false", l.translate("No")}}
	case value.Choice:
		for _, choice := range t.Choices {
			options = append(options, selectOption{choice, choice})
		}
	case value.Person:
		for _, id := range l.org.PersonIDs() {
			options = append(options, selectOption{id, l.formatName(id)})
		}
	default:
	}
	return options
}

// configureControl sets the kind and hint of the single control that edits a value of type t.
func (l locale) configureControl(c *control, t *value.Type) {
	c.Kind = "select"
	switch t.Kind {
	case value.Number, value.Money:
		// A number control drops the keys that it does not expect, such as a decimal comma.
		c.Kind, c.Unit = "text", t.Currency
		if !t.IsInteger {
			c.Hint = l.translate("Such as 1500.50.")
		}
		// A phone's numeric keypad has no minus sign, and has the decimal mark of the device and not of the page.
		if t.IsInteger && !t.IsSigned {
			c.InputMode = "numeric"
		}
	case value.Date:
		c.Kind = "date"
	case value.Time:
		c.Kind, c.Step, c.Unit = "datetime-local", "1", l.org.Location.String()
		// A time that occurs twice needs a UTC offset, which only a text control accepts.
		_, err := parseWallClock(c.Value)
		if c.Problem != "" || c.Value != "" && err != nil {
			c.Kind, c.Step = "text", ""
		}
	case value.Duration:
		c.Kind, c.Hint = "text", l.translate("Such as 90m, 4h or 2d.")
	case value.List:
		c.Kind, c.Hint, c.Required = "textarea", l.translate("One on each line."), false
	case value.Bool, value.Choice, value.Person:
	default:
		c.Kind = "text"
		if t.Kind == value.JSON || len(c.Value) > 60 || strings.Contains(c.Value, "\n") {
			c.Kind = "textarea"
		}
	}
	if c.Kind == "select" && c.Value != "" && !slices.ContainsFunc(c.Options, func(o selectOption) bool { return o.Value == c.Value }) {
		c.Options = append(c.Options, selectOption{c.Value, c.Value})
	}
}
