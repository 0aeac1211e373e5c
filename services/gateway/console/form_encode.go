package console

import (
	"encoding/json/jsontext"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

// joinMemberName names the control of an object's member. Escaping keeps the name ASCII, and keeps a dot in member from nesting it.
func joinMemberName(parent, member string) string {
	return parent + "." + strings.ReplaceAll(url.QueryEscape(member), ".", "%2E")
}

// joinItemName names the control of a list's item.
func joinItemName(parent string, index int) string { return parent + "." + strconv.Itoa(index) }

// encodeInput returns the text of each control of a form that shows input, which may be nil. It is the inverse of decodeInput.
func (l locale) encodeInput(t *value.Type, input jsontext.Value) url.Values {
	form := url.Values{}
	l.encodeControl(form, inputName, t, input, true)
	return form
}

// encodeControl fills in defaults only if required is set, since they would make an optional object non-empty.
func (l locale) encodeControl(form url.Values, name string, t *value.Type, json jsontext.Value, required bool) {
	form.Set(name, "")
	switch {
	case t.Kind == value.Object:
		for i, memberValue := range findMemberValues(t, json) {
			m := t.Members[i]
			if memberValue == nil && m.Default != nil && required {
				memberValue = value.EncodeJSON(*m.Default, m.Type)
			}
			l.encodeControl(form, joinMemberName(name, m.Name), m.Type, memberValue, required && !m.Optional && m.Default == nil)
		}
	case t.Kind == value.List && !t.Elem.IsScalar():
		for i, p := range listChildren(json) {
			l.encodeControl(form, joinItemName(name, i), t.Elem, p.json, false)
		}
	default:
		form.Set(name, l.formatControlText(t, json))
	}
}

// formatControlText returns the initial text of the control for a value.
func (l locale) formatControlText(t *value.Type, json jsontext.Value) string {
	switch {
	case json == nil:
		return ""
	case t.Kind == value.JSON:
		return escapeHidden(render.FormatJSON(json))
	case json.Kind() == 'n':
		return ""
	case t.Kind == value.List:
		var lines []string
		for _, p := range listChildren(json) {
			lines = append(lines, l.formatLine(t.Elem, p.json))
		}
		return strings.Join(lines, "\n")
	case json.Kind() == '0':
		return l.formatEditableNumber(string(json))
	case t.Kind == value.Time:
		if at, err := time.Parse(time.RFC3339, render.FormatUnquoted(json)); err == nil {
			return at.In(l.org.Location).Format(localTimeLayout)
		}
	}
	return escapeHidden(render.FormatUnquoted(json))
}

// formatLine writes an item of a list as one line of a textarea.
func (l locale) formatLine(t *value.Type, json jsontext.Value) string {
	return strings.ReplaceAll(l.formatControlText(t, json), "\n", "‹U+000A›")
}

// hashFields digests everything that determines how a form is parsed: the time zone, and each field's position, name, type, default and
// description. A form posts the digest that it was rendered with, so that a policy change in between is detected.
func (l locale) hashFields(types ...*value.Type) string {
	var description strings.Builder
	description.WriteString(l.org.Location.String())
	for _, t := range types {
		writeTypeSignature(&description, t)
	}
	return schemas.HashSecret(description.String())[:16]
}

func writeTypeSignature(out *strings.Builder, t *value.Type) {
	fmt.Fprintf(out, "%q{", t.String())
	for _, m := range t.LeafType().Members {
		fmt.Fprintf(out, "%q %q %t ", m.Name, m.Description, m.Optional)
		if m.Default != nil {
			out.Write(value.EncodeJSON(*m.Default, m.Type))
		}
		writeTypeSignature(out, m.Type)
	}
	out.WriteByte('}')
}
