package schemas

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// FileFragment is a substring of one of an organisation's files. Fragments with the same path are concatenated in order.
type FileFragment struct {
	Path string `json:"path"`
	Text string `json:"text"`
}

// Chunk is a list of fragments that fits in one message.
type Chunk []FileFragment

// maxChunkBytes keeps a Chunk under MaxCommandBytes even if JSON encodes every byte as a six-byte escape.
const maxChunkBytes = 80 << 10

// SplitIntoChunks splits an organisation's files into chunks, deterministically and at rune boundaries.
func SplitIntoChunks(files map[string]string) []Chunk {
	chunks, remaining := []Chunk{{}}, maxChunkBytes
	for _, path := range slices.Sorted(maps.Keys(files)) {
		overhead := len(path) + len(`{"path":"","text":""},`)
		for text, more := files[path], true; more; more = text != "" {
			if remaining < overhead+utf8.UTFMax {
				chunks, remaining = append(chunks, nil), max(maxChunkBytes, overhead+utf8.UTFMax)
			}
			n := min(len(text), remaining-overhead)
			for back := 1; back < utf8.UTFMax && n < len(text) && !utf8.RuneStart(text[n]); back++ {
				n--
			}
			last := &chunks[len(chunks)-1]
			*last = append(*last, FileFragment{path, text[:n]})
			text, remaining = text[n:], remaining-overhead-n
		}
	}
	return chunks
}

// JoinChunks inverts SplitIntoChunks.
func JoinChunks(chunks []Chunk) map[string]string {
	texts := map[string][]string{}
	for _, fragment := range slices.Concat(chunks...) {
		texts[fragment.Path] = append(texts[fragment.Path], fragment.Text)
	}
	files := make(map[string]string, len(texts))
	for path, text := range texts {
		files[path] = strings.Join(text, "")
	}
	return files
}

// OrgDigest returns the SHA-256, in hex, that identifies an organisation's files.
func OrgDigest(files map[string]string) string {
	h := sha256.New()
	for _, path := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(h, "%d:%s%d:%s", len(path), path, len(files[path]), files[path])
	}
	return hex.EncodeToString(h.Sum(nil))
}

// UploadRequest sends one chunk of the files that an ApplyRequest will name. Chunks are sent in order, from index 0. A gateway
// keeps each caller's latest upload for 5 minutes. The reply is {}.
type UploadRequest struct {
	Index int   `json:"index" validate:"min=0,deferred"`
	Chunk Chunk `json:"chunk"`
}

// ApplyRequest makes an organisation the current version, and the reply is its OrgVersion. As the read VerbPreview it changes
// nothing, and the reply is a Preview. Exactly one of Digest and Version is set.
type ApplyRequest struct {
	// Digest is OrgDigest of the caller's upload.
	Digest string `json:"digest,omitzero" validate:"sha256,deferred"`
	// Version is an earlier version to restore.
	Version int    `json:"version,omitzero" validate:"min=1,deferred"`
	Message string `json:"message,omitzero" validate:"maxBytes=MaxShortTextBytes"`
}

// OrgVersion describes one version of the organisation. A list of versions takes a Page, and is sorted newest first.
type OrgVersion struct {
	Version int       `json:"version"`
	Digest  string    `json:"digest"`
	By      string    `json:"by"`
	Time    time.Time `json:"time"`
	Message string    `json:"message,omitzero"`
	// AtStart is set if a starting server read the files from its --org directory.
	AtStart bool `json:"at_start,omitzero"`
	// Uncounted has a loosening for each new or changed total that cannot count some erased or expired delegations in its window.
	Uncounted []OrgDifference `json:"uncounted,omitempty"`
	// Unchanged is set in the reply to an ApplyRequest whose files equal the current version's.
	Unchanged bool   `json:"unchanged,omitzero"`
	Cursor    string `json:"cursor,omitzero"`
}

// OrgFilesRequest reads one Chunk of a version's files. For an index beyond the last, the reply is empty.
type OrgFilesRequest struct {
	// Version defaults to the current version.
	Version int `json:"version,omitzero"`
	Index   int `json:"index,omitzero"`
}
