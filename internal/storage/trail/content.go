package trail

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
)

const digestPrefix = `"sha256:`

// FindContent returns the form of an event's data.content member, and its value as event[start:end].
func FindContent(event []byte) (start, end int, form ContentForm) {
	start = findMember(event, findMember(event, 0, `"data":`), `"content":`)
	switch {
	case start >= len(event):
		return start, start, NoContent
	case event[start] != '{':
		return start, skipValue(event, start), SealedContent
	}
	return start, skipValue(event, start), PlainContent
}

// AppendDigest appends the JSON string that replaces content with the given SHA-256 in a leaf.
func AppendDigest(out, digest []byte) []byte {
	return append(hex.AppendEncode(append(out, digestPrefix...), digest), '"')
}

// ParseDigest inverts AppendDigest. It reports false for any value that AppendDigest does not produce.
func ParseDigest(value []byte) ([]byte, bool) {
	digest, err := hex.AppendDecode(nil, bytes.TrimSuffix(bytes.TrimPrefix(value, []byte(digestPrefix)), []byte(`"`)))
	return digest, err == nil && len(digest) == sha256.Size && bytes.Equal(AppendDigest(nil, digest), value)
}
