package trail

import (
	"bytes"
	"crypto/sha256"

	"golang.org/x/mod/sumdb/tlog"
)

// LeafHasher seals and hashes stored events. It reuses a buffer, so it is not safe for concurrent use.
type LeafHasher struct{ buffer []byte }

// ContentForm is the form of an event's data.content member.
type ContentForm int

// The member is absent, an object, or any other value, which is taken to be a digest.
const (
	NoContent ContentForm = iota
	PlainContent
	SealedContent
)

// SealContent returns event with data.content replaced by "sha256:<hex>" if that is an object,
// and the form that it had. The result is valid until the next call.
//
// The offset of the content depends only on the bytes before it. So two events with
// the same leaf have the same bytes, or one is the sealed form of the other.
func (l *LeafHasher) SealContent(event []byte) ([]byte, ContentForm) {
	start, end, form := FindContent(event)
	if form != PlainContent {
		return event, form
	}
	digest := sha256.Sum256(event[start:end])
	l.buffer = append(AppendDigest(append(l.buffer[:0], event[:start]...), digest[:]), event[end:]...)
	return l.buffer, PlainContent
}

// HashEvent returns the leaf hash of event, and the form of its content.
func (l *LeafHasher) HashEvent(event []byte) (tlog.Hash, ContentForm) {
	sealed, content := l.SealContent(event)
	return tlog.RecordHash(sealed), content
}

// ExtractSubject returns the CloudEvents subject of a stored event, which is its delegation's ID, or nil.
func ExtractSubject(event []byte) []byte {
	start := findMember(event, 0, `"subject":`)
	return bytes.Trim(event[start:skipValue(event, start)], `"`)
}

// findMember returns the offset of the value of the first member that starts with name, in the compact
// object at data[offset], or len(data). Like skipValue and skipString it accepts any bytes, and does not validate JSON.
func findMember(data []byte, offset int, name string) int {
	for delimiter := byte('{'); offset < len(data) && data[offset] == delimiter; delimiter = ',' {
		offset++
		if len(data)-offset >= len(name) && string(data[offset:offset+len(name)]) == name {
			return offset + len(name)
		}
		offset = skipValue(data, skipString(data, offset)+1)
	}
	return len(data)
}

// skipValue returns the offset after the value at data[offset].
func skipValue(data []byte, offset int) int {
	for depth := 0; offset < len(data); offset++ {
		switch data[offset] {
		case '"':
			offset = skipString(data, offset) - 1
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth <= 0 {
				return offset + 1 + depth
			}
		case ',':
			if depth == 0 {
				return offset
			}
		}
	}
	return len(data)
}

// skipString returns the offset after the string whose opening quote is data[offset].
func skipString(data []byte, offset int) int {
	start := offset + 1
	for offset = start; offset < len(data); {
		length := bytes.IndexByte(data[offset:], '"')
		if length < 0 {
			break
		}
		quote, backslashCount := offset+length, 0
		for quote-backslashCount > start && data[quote-backslashCount-1] == '\\' {
			backslashCount++
		}
		if offset = quote + 1; backslashCount%2 == 0 {
			return offset
		}
	}
	return len(data)
}
