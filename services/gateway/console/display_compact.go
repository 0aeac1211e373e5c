package console

import (
	"bytes"
	"encoding/json/jsontext"
	"strings"

	"github.com/devir-dev/devir/internal/policy/value"
)

// compactValue is a list or an object past maxExpandedValues. It is shown in full as plain text, whose size is
// proportional to that of its JSON. The text is built on demand, since a summary needs only its start.
type compactValue struct {
	locale
	json      jsontext.Value
	valueType *value.Type
}

// formatText returns one line for each child. It ends with an ellipsis at the first child that starts after maxBytes.
func (c *compactValue) formatText(maxBytes int) string {
	writer := compactWriter{locale: c.locale, decoder: jsontext.NewDecoder(bytes.NewBuffer(c.json), jsontext.AllowDuplicateNames(true)), maxBytes: maxBytes}
	writer.out.Grow(min(maxBytes, len(c.json)))
	if !writer.writeChildren(c.valueType, "\n") {
		writer.out.WriteString("…")
	}
	return writer.out.String()
}

// compactWriter reads all nested values with one decoder, since a decoder for each would allocate many times their size.
type compactWriter struct {
	locale
	decoder  *jsontext.Decoder
	out      strings.Builder
	maxBytes int
}

// writeChildren consumes the next value, a list or an object of type t. It returns false after maxBytes or a syntax error.
func (w *compactWriter) writeChildren(t *value.Type, separator string) (isComplete bool) {
	opening, err := w.decoder.ReadToken()
	kind, prefix := opening.Kind(), ""
	for err == nil && w.decoder.PeekKind() != ']' && w.decoder.PeekKind() != '}' {
		if w.out.Len() > w.maxBytes {
			return false
		}
		w.out.WriteString(prefix)
		prefix = separator
		var name string
		if kind == '{' {
			token, _ := w.decoder.ReadToken() // writeValue fails on the same error.
			name = token.String()
			w.out.WriteString(name + ": ")
		}
		childType, _ := findChildType(kind, t, name)
		if !w.writeValue(childType) {
			return false
		}
	}
	_, err = w.decoder.ReadToken()
	return err == nil
}

func (w *compactWriter) writeValue(t *value.Type) (isComplete bool) {
	kind := w.decoder.PeekKind()
	if kind == '[' || kind == '{' {
		brackets := "[]"
		if kind == '{' {
			brackets = "{}"
		}
		w.out.WriteByte(brackets[0])
		isComplete = w.writeChildren(t, "; ")
		w.out.WriteByte(brackets[1])
		return isComplete
	}
	json, err := w.decoder.ReadValue()
	switch {
	case err != nil:
		return false
	case kind == '"':
		// The quotes and escapes keep a text from imitating further members or items.
		w.out.Write(json)
	default:
		w.out.WriteString(w.formatScalar(json, t))
	}
	return true
}
