package console

import (
	"bytes"
	"encoding/json/jsontext"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/internal/protocol/rawjson"
)

// formDecoder converts the text of an input's controls to JSON.
type formDecoder struct {
	locale
	form url.Values
	// problems maps a control's name to what to type instead.
	problems map[string]string
}

// decodeInput returns the input that form describes. before is the input that the form was filled with, or nil. The input must not be sent if
// there are problems, which are ambiguous or malformed numbers and times. Any other mismatch with t is left for policy to report.
func (l locale) decodeInput(form url.Values, t *value.Type, before jsontext.Value) (input jsontext.Value, problems map[string]string) {
	d := formDecoder{locale: l, form: form, problems: map[string]string{}}
	return d.readControl(inputName, t, before, true), d.problems
}

// getFormText returns a form's field as valid UTF-8, with the line breaks that were typed.
func getFormText(form url.Values, name string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(form.Get(name), "\r\n", "\n"), "\uFFFD")
}

// readControl returns nil for a control that is left empty, unless it is a list or an object that is required.
func (d formDecoder) readControl(name string, t *value.Type, before jsontext.Value, required bool) jsontext.Value {
	var parts [][]byte
	text := getFormText(d.form, name)
	switch {
	case t.Kind == value.Object:
		return d.readObject(name, t, before, required)
	case t.Kind == value.List && !t.Elem.IsScalar():
		items := listChildren(before)
		for i := 0; d.form.Has(joinItemName(name, i)); i++ {
			var original jsontext.Value
			if i < len(items) {
				original = items[i].json
			}
			if item := d.readControl(joinItemName(name, i), t.Elem, original, false); item != nil {
				parts = append(parts, item)
			}
		}
	case before != nil && (text == d.formatControlText(t, before) || t.Kind == value.Time && text+":00" == d.formatControlText(t, before)):
		// An unmodified control keeps its original JSON, which its text may not represent exactly.
		return before
	case t.Kind == value.List:
		parts = d.decodeLines(name, t.Elem, text, before)
	case text == "":
		return nil
	default:
		return d.readScalar(name, t, text)
	}
	if parts == nil && !required && before == nil {
		return nil
	}
	return joinJSON('[', parts, ']')
}

// decodeLines returns one item for each non-blank line. A line that shows an item of before keeps that item's JSON.
func (d formDecoder) decodeLines(name string, itemType *value.Type, text string, before jsontext.Value) (items [][]byte) {
	originals := map[string]jsontext.Value{}
	for _, p := range listChildren(before) {
		originals[d.formatLine(itemType, p.json)] = p.json
	}
	for line := range strings.SplitSeq(text, "\n") {
		original, trimmed := originals[line], strings.TrimSpace(line)
		switch {
		case trimmed == "":
		case original != nil:
			items = append(items, original)
		default:
			items = append(items, d.readScalar(name, itemType, trimmed))
		}
	}
	return items
}

func (d formDecoder) readObject(name string, t *value.Type, before jsontext.Value, required bool) jsontext.Value {
	var parts [][]byte
	isPresent := required || before.Kind() == '{' && listChildren(before) == nil
	for i, original := range findMemberValues(t, before) {
		m := t.Members[i]
		if json := d.readControl(joinMemberName(name, m.Name), m.Type, original, !m.Optional && m.Default == nil); json != nil {
			parts = append(parts, append(append(rawjson.QuoteString(m.Name), ':'), json...))
			isPresent = isPresent || !hasNoScalars(json)
		}
	}
	kept := listKeptMembers(t, before)
	if !isPresent && (kept == nil || len(kept) < len(listChildren(before))) {
		return nil
	}
	return joinJSON('{', append(parts, kept...), '}')
}

// listKeptMembers encodes the undeclared members of before that t keeps. They have no control, so an edit leaves them unchanged.
func listKeptMembers(t *value.Type, before jsontext.Value) (members [][]byte) {
	for _, p := range listChildren(before) {
		if _, declared := t.FindMember(p.name); !declared && t.ExtraFields == value.KeepExtra {
			members = append(members, append(append(rawjson.QuoteString(p.name), ':'), p.json...))
		}
	}
	return members
}

// hasNoScalars reports whether json consists only of empty arrays and objects.
func hasNoScalars(json jsontext.Value) bool {
	for _, p := range listChildren(json) {
		if !hasNoScalars(p.json) {
			return false
		}
	}
	return json.Kind() == '{' || json.Kind() == '['
}

func (d formDecoder) readScalar(name string, t *value.Type, text string) jsontext.Value {
	var problem string
	switch {
	case t.Kind == value.JSON && jsontext.Value(text).IsValid(), t.Kind == value.Bool && (text == "true" || text == "false"):
		return jsontext.Value(text)
	case t.Kind == value.Number, t.Kind == value.Money:
		var number string
		number, problem = d.parseNumber(text, t.IsInteger)
		if problem == "" {
			return jsontext.Value(number)
		}
	case t.Kind == value.JSON && t != rawJSONType:
		problem = d.translate("Type valid JSON. Text needs double quotes.")
	case t.Kind == value.Duration:
		problem = d.checkDurationNumbers(text)
	case t.Kind == value.Time:
		text, problem = d.resolveLocalTime(text)
	}
	if problem != "" && d.problems[name] == "" {
		d.problems[name] = problem
	}
	return rawjson.QuoteString(text)
}

// parseWallClock reads the value of a datetime-local control as if it were UTC. Browsers omit seconds that are zero.
func parseWallClock(text string) (time.Time, error) {
	if strings.Count(text, ":") == 1 {
		text += ":00"
	}
	return time.Parse(localTimeLayout, text)
}

// resolveLocalTime adds the UTC offset of the organisation's time zone to a wall-clock time. Any other text is returned unchanged.
// A time that a daylight-saving change skips or repeats is a problem.
func (l locale) resolveLocalTime(text string) (timestamp, problem string) {
	wallClock, err := parseWallClock(text)
	if err != nil {
		return text, ""
	}
	var candidates []string
	for _, nearby := range []time.Time{wallClock.Add(-day), wallClock.Add(day)} {
		_, offset := nearby.In(l.org.Location).Zone()
		candidate := wallClock.Add(-time.Duration(offset) * time.Second).In(l.org.Location)
		if candidate.Format(localTimeLayout) == wallClock.Format(localTimeLayout) {
			candidates = append(candidates, candidate.Format(time.RFC3339))
		}
	}
	candidates = slices.Compact(candidates)
	switch len(candidates) {
	case 0:
		return text, l.translate("Clocks go forward on that day, and skip this time. Choose another.")
	case 1:
		return candidates[0], ""
	}
	return text, l.translate("Clocks go back on that day, so this time occurs twice. Type %s for the first, or %s for the second.", candidates[0], candidates[1])
}

func joinJSON(open byte, parts [][]byte, closing byte) jsontext.Value {
	return append(append([]byte{open}, bytes.Join(parts, []byte{','})...), closing)
}
