package mcpapi

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/devir-dev/devir/internal/protocol/rawjson"
	"github.com/devir-dev/devir/schemas"
)

const (
	// maxReplyBytes bounds the JSON of every reply. A token is at least one byte, so it also bounds the tokens.
	maxReplyBytes = 20_000
	// maxContentBytes leaves room in a page or a chunk for the members around its content.
	maxContentBytes = maxReplyBytes - 1000
	// minOmittedBytes is the size below which a member is kept, since its notice would save little.
	minOmittedBytes = 300
	// minItemBytes is the size below which an item of a page keeps all its members.
	minItemBytes = 1000
)

// encodeWithin returns the JSON of an object, with its largest members replaced by notices until it has at
// most limit bytes. The notice for `result` is `result_omitted`, and names howToRead, the call that returns it.
func encodeWithin(object any, limit int, howToRead string) (jsontext.Value, error) {
	encoded, err := schemas.Marshal(object)
	if err != nil || len(encoded) <= limit {
		return encoded, err
	}
	type member struct {
		name  string
		value jsontext.Value
	}
	var members []*member
	for name, value := range rawjson.IterateChildren(encoded) {
		members = append(members, &member{name, value})
	}
	size := len(encoded)
	for _, m := range slices.SortedStableFunc(slices.Values(members), func(a, b *member) int { return cmp.Compare(len(b.value), len(a.value)) }) {
		if size <= limit || len(m.value) < minOmittedBytes {
			break
		}
		size -= len(m.name) + len(m.value)
		m.name, m.value = m.name+"_omitted", rawjson.QuoteString(fmt.Sprintf("It has %d bytes. To read it, call %s and member=%s.", len(m.value), howToRead, m.name))
		size += len(m.name) + len(m.value)
	}
	reduced := append(make(jsontext.Value, 0, size), '{')
	for _, m := range members {
		reduced = rawjson.AppendMember(reduced, m.name, m.value)
	}
	return append(reduced, '}'), nil
}

// encodePage returns the JSON of as many items as fit one reply, and at least one.
// If they do not all fit whole, large members are omitted before any item is.
func encodePage[T any](items []T, howToRead string) ([]jsontext.Value, error) {
	page, err := encodePrefix(items, maxContentBytes, howToRead)
	if err != nil || len(page) == len(items) {
		return page, err
	}
	return encodePrefix(items, max(maxContentBytes/len(items)-1, minItemBytes), howToRead)
}

func encodePrefix[T any](items []T, itemLimit int, howToRead string) (page []jsontext.Value, err error) {
	size := 0
	for _, item := range items {
		encoded, err := encodeWithin(item, itemLimit, howToRead)
		if err != nil {
			return nil, err
		}
		size += len(encoded) + len(",")
		if size > maxContentBytes && len(page) > 0 {
			break
		}
		page = append(page, encoded)
	}
	return page, nil
}

// memberSelector is in the arguments of each tool that can return an omitted member.
type memberSelector struct {
	Member string `json:"member,omitzero" jsonschema:"Read only this member, in chunks. Use it for one that a reply says it has omitted."`
	Offset int    `json:"offset,omitzero" jsonschema:"With member, the next_offset of the previous chunk."`
}

// memberChunk is a byte range of one member's JSON.
type memberChunk struct {
	Next       string `json:"next"`
	Member     string `json:"member"`
	Text       string `json:"text"`
	TotalBytes int    `json:"total_bytes"`
	NextOffset int    `json:"next_offset,omitzero"`
}

// encodeSelection returns a chunk of the selected member of object or, if none is selected, what fits of object.
func (m memberSelector) encodeSelection(object any, howToRead string) (jsontext.Value, error) {
	if m.Member == "" {
		return encodeWithin(object, maxReplyBytes, howToRead)
	}
	encoded, err := schemas.Marshal(object)
	if err != nil {
		return nil, err
	}
	for name, value := range rawjson.IterateChildren(encoded) {
		if name == m.Member {
			return m.encodeChunk(value)
		}
	}
	return nil, schemas.Errorf(schemas.CodeNotFound, "There is no member %.100q. Leave member out to see those that exist.", m.Member)
}

func (m memberSelector) encodeChunk(value jsontext.Value) (jsontext.Value, error) {
	if m.Offset < 0 || m.Offset >= len(value) || !utf8.RuneStart(value[m.Offset]) {
		return nil, schemas.Errorf(schemas.CodeBadRequest, "offset must be 0 or a chunk's next_offset, not %d. The member has %d bytes.", m.Offset, len(value))
	}
	end := m.Offset
	// Compact JSON has no control characters, so only quotes and backslashes grow when the chunk is quoted.
	for size := 0; end < len(value) && (size < maxContentBytes || !utf8.RuneStart(value[end])); end++ {
		size++
		if value[end] == '"' || value[end] == '\\' {
			size++
		}
	}
	chunk := memberChunk{Next: "This is the last chunk of the member's JSON.", Member: m.Member, Text: string(value[m.Offset:end]), TotalBytes: len(value)}
	if end < len(value) {
		chunk.Next, chunk.NextOffset = fmt.Sprintf("The member's JSON continues. Repeat the call with offset=%d.", end), end
	}
	return schemas.Marshal(chunk)
}
