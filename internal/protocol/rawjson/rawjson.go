// Package rawjson splits and joins JSON without decoding it, so that numbers keep their digits and members their order.
package rawjson

import (
	"bytes"
	"encoding/json/jsontext"
	"iter"
)

// IterateChildren yields the members of an object, including duplicates, or the items of an array with the name "". Each value is
// a subslice of container. A scalar has no children, and iteration stops at the first syntax error.
func IterateChildren(container jsontext.Value) iter.Seq2[string, jsontext.Value] {
	return func(yield func(string, jsontext.Value) bool) {
		kind := container.Kind()
		if kind != jsontext.KindBeginObject && kind != jsontext.KindBeginArray {
			return
		}
		dec := jsontext.NewDecoder(bytes.NewBuffer(container), jsontext.AllowDuplicateNames(true))
		_, _ = dec.ReadToken() // It is the opening bracket.
		for dec.PeekKind() != jsontext.KindEndObject && dec.PeekKind() != jsontext.KindEndArray {
			var name string
			if kind == jsontext.KindBeginObject {
				token, err := dec.ReadToken()
				if err != nil {
					return
				}
				name = token.String()
			}
			child, err := dec.ReadValue()
			if end := int(dec.InputOffset()); err != nil || !yield(name, container[end-len(child):end:end]) {
				return
			}
		}
	}
}

// QuoteString returns text as a JSON string, with any invalid UTF-8 replaced.
func QuoteString(text string) jsontext.Value {
	quoted, _ := jsontext.AppendQuote(nil, text) // Its only error reports the replaced bytes.
	return quoted
}

// AppendMember adds a member to an object that has its opening brace and lacks its closing one.
func AppendMember(object []byte, name string, value jsontext.Value) []byte {
	if len(object) > 1 {
		object = append(object, ',')
	}
	return append(append(append(object, QuoteString(name)...), ':'), value...)
}
