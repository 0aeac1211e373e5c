// Package a2aparts reads the parts of A2A messages without rounding a number.
//
// The A2A SDK decodes a data part through `any`, which makes every number a
// float64. So ExtractDataParts replaces each data part with a placeholder that holds its
// index in a list, before the SDK decodes the JSON. The placeholder is an object, as A2A 0.3 requires.
package a2aparts

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// RawDataParts holds the data parts of one JSON document, byte for byte.
type RawDataParts []jsontext.Value

// ExtractDataParts returns document with each data part replaced by {"value": its index in the RawDataParts}.
// It returns invalid JSON unchanged.
func ExtractDataParts(document []byte) ([]byte, RawDataParts) {
	e := extractor{document: document, dec: jsontext.NewDecoder(bytes.NewBuffer(document), jsontext.AllowDuplicateNames(true))}
	if e.walkValue("") != nil || e.dataParts == nil {
		return document, nil
	}
	return append(e.output, document[e.copiedOffset:]...), e.dataParts
}

type extractor struct {
	document  []byte
	dec       *jsontext.Decoder
	dataParts RawDataParts
	// output is the rewritten form of document[:copiedOffset].
	output       []byte
	copiedOffset int
}

// walkValue reads the next value, which is in the member called name.
func (e *extractor) walkValue(name string) error {
	start, err := e.dec.ReadToken()
	kind := start.Kind()
	if kind != jsontext.KindBeginObject && kind != jsontext.KindBeginArray {
		return err
	}
	for err == nil && e.dec.PeekKind() != jsontext.KindEndObject && e.dec.PeekKind() != jsontext.KindEndArray {
		if kind == jsontext.KindBeginArray {
			err = e.walkValue(name)
		} else {
			err = e.walkMember(name)
		}
	}
	if err == nil {
		_, err = e.dec.ReadToken()
	}
	return err
}

func (e *extractor) walkMember(within string) error {
	token, err := e.dec.ReadToken()
	if err != nil {
		return err
	}
	if name := token.String(); within != "parts" || name != "data" || e.dec.PeekKind() == jsontext.KindNull {
		return e.walkValue(name)
	}
	value, err := e.dec.ReadValue()
	if err != nil {
		return err
	}
	end := int(e.dec.InputOffset())
	start := end - len(value)
	e.output = fmt.Appendf(append(e.output, e.document[e.copiedOffset:start]...), `{"value":%d}`, len(e.dataParts))
	e.dataParts, e.copiedOffset = append(e.dataParts, e.document[start:end:end]), end
	return nil
}

// Content is the content of a list of parts, by type.
type Content struct {
	// Text is the concatenation of the text parts.
	Text string
	// Field is the FieldKey of the last text part, or "".
	Field string
	Data  []jsontext.Value
	// FileCount counts the parts that are bytes or a URL.
	FileCount int
}

// IsEmpty reports whether there is no data, no file, and no text but white space.
func (c Content) IsEmpty() bool {
	return strings.TrimSpace(c.Text) == "" && len(c.Data) == 0 && c.FileCount == 0
}

var errInvalidPart = errors.New("a part is null, or its data is not valid JSON under the names `parts` and `data`")

// ReadContent groups parts by type, and joins their texts with separator. parts must be decoded from the document that
// ExtractDataParts returned with the receiver. It skips the parts that are marked as a trace or as a duplicate.
func (r RawDataParts) ReadContent(parts []*a2a.Part, separator string) (c Content, err error) {
	var texts []string
	for _, part := range parts {
		if part == nil {
			return c, errInvalidPart
		}
		if IsTrace(part.Metadata) || part.Metadata[DuplicateKey] == true {
			continue
		}
		switch content := part.Content.(type) {
		case a2a.Text:
			texts = append(texts, string(content))
			c.Field, _ = part.Metadata[FieldKey].(string)
		case a2a.Data:
			data := r.resolvePlaceholder(content.Value)
			if data == nil {
				return c, errInvalidPart
			}
			c.Data = append(c.Data, data)
		default:
			c.FileCount++
		}
	}
	c.Text = strings.Join(texts, separator)
	return c, nil
}

// resolvePlaceholder returns the data part for a decoded placeholder, or nil if there is none.
//
// Over A2A 0.3 the Go SDK sends data that is not a map as {"value": data}, with the metadata data_part_compat, and
// unwraps such a part on receipt. That leaves the bare index of the placeholder, so the raw part is unwrapped here too.
func (r RawDataParts) resolvePlaceholder(placeholder any) jsontext.Value {
	object, isObject := placeholder.(map[string]any)
	if isObject {
		placeholder = object["value"]
	}
	index, ok := placeholder.(float64)
	if !ok || index < 0 || index >= float64(len(r)) {
		return nil
	}
	if isObject {
		return r[int(index)]
	}
	var wrapper map[string]jsontext.Value
	if json.Unmarshal(r[int(index)], &wrapper) != nil {
		return nil
	}
	return wrapper["value"]
}
