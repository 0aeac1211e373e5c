package value

import (
	"encoding/json/jsontext"
	"strconv"
)

// EncodeJSON encodes a Record that has no Violations: declared members in declaration order, then any
// others sorted by name. Reading the output gives the same Record.
func (r Record) EncodeJSON(t *Type, sizeHint int) jsontext.Value {
	return append(appendMembers(append(make([]byte, 0, sizeHint+64), '{'), r.Value, t), '}')
}

// EncodeJSON encodes one value of type t.
func EncodeJSON(v Value, t *Type) jsontext.Value { return appendValue(nil, v, t) }

func appendValue(out []byte, v Value, t *Type) []byte {
	switch {
	case len(out) > MaxJSONBytes:
		return out // Defaults can multiply a small input. The caller refuses output of this size.
	case t.Kind <= Money:
		return v.Number.Append(out, 'f')
	case t.Kind == Bool:
		return strconv.AppendBool(out, v.Bool)
	case t.Kind == JSON:
		return append(out, v.Text...)
	case t.Kind == Object:
		return append(appendMembers(append(out, '{'), v, t), '}')
	case t.Kind == List:
		out = append(out, '[')
		for _, item := range v.Items {
			out = appendValue(appendComma(out), item, t.Elem)
		}
		return append(out, ']')
	case v.originalText != nil:
		return appendString(out, *v.originalText)
	}
	return appendString(out, v.Text)
}

func appendMembers(out []byte, v Value, t *Type) []byte {
	for i, m := range t.Members {
		if v.Items[i].State == Present {
			out = appendValue(appendName(out, m.Name), v.Items[i], m.Type)
		}
	}
	if v.Text != "" {
		out = append(appendComma(out), v.Text...)
	}
	return out
}

func appendName(out []byte, name string) []byte {
	return append(appendString(appendComma(out), name), ':')
}

func appendComma(out []byte) []byte {
	if last := out[len(out)-1]; last == '{' || last == '[' {
		return out
	}
	return append(out, ',')
}

func appendString(out []byte, text string) []byte {
	out, _ = jsontext.AppendQuote(out, text) // It fails only for invalid UTF-8, which it replaces.
	return out
}
