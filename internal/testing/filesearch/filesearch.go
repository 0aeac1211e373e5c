// Package filesearch finds markers in the files under a directory, also inside S2 and zstd data.
package filesearch

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/devir-dev/devir/internal/testing/expect"
)

var (
	s2Magic   = []byte("\xff\x06\x00\x00S2sTwO")
	zstdMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}
)

// maxDepth allows for a zstd segment inside an S2 block.
const maxDepth = 2

// Match says that the file at Path, which is relative and has forward slashes, holds Marker.
type Match struct{ Path, Marker string }

// FindMarkers searches every file under directory. A server may be running on it.
func FindMarkers(directory string, markers ...string) (matches []Match, err error) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	err = fs.WalkDir(os.DirFS(directory), ".", func(path string, entry fs.DirEntry, err error) error {
		var data []byte
		if err == nil && entry.Type().IsRegular() {
			data, err = os.ReadFile(filepath.Join(directory, path))
		}
		parts := decompressAll(decoder, data, maxDepth)
		for _, marker := range markers {
			if slices.ContainsFunc(parts, func(part []byte) bool { return bytes.Contains(part, []byte(marker)) }) {
				matches = append(matches, Match{Path: path, Marker: marker})
			}
		}
		if errors.Is(err, fs.ErrNotExist) && path != "." {
			return nil
		}
		return err
	})
	return matches, err
}

// ListPaths returns the paths under directory that hold marker, one on each line. It omits Raft logs.
func ListPaths(t testing.TB, directory, marker string) string {
	t.Helper()
	matches, err := FindMarkers(directory, marker)
	expect.NoError(t, err)
	var paths []string
	for _, match := range matches {
		if !IsRaftLog(match.Path) {
			paths = append(paths, match.Path)
		}
	}
	return strings.Join(paths, "\n")
}

// IsRaftLog reports whether path belongs to one of NATS's Raft logs, which keep messages until their compaction.
func IsRaftLog(path string) bool { return strings.Contains(path, "/_js_/") }

// decompressAll returns data, and whatever decodes from each S2 or zstd magic number in it, down to depth levels.
func decompressAll(decoder *zstd.Decoder, data []byte, depth int) [][]byte {
	parts := [][]byte{data}
	if depth == 0 {
		return parts
	}
	// Other bytes usually follow the compressed data, so each decoder's error is expected.
	for _, offset := range findOffsets(data, s2Magic) {
		decoded, _ := io.ReadAll(s2.NewReader(bytes.NewReader(data[offset:])))
		parts = append(parts, decompressAll(decoder, decoded, depth-1)...)
	}
	offsets := append(findOffsets(data, zstdMagic), len(data))
	for index, offset := range offsets[:len(offsets)-1] {
		// The magic number can also occur inside a frame, so the input extends past the next one.
		decoded, _ := decoder.DecodeAll(data[offset:offsets[min(index+2, len(offsets)-1)]], nil)
		parts = append(parts, decompressAll(decoder, decoded, depth-1)...)
	}
	return parts
}

func findOffsets(data, magic []byte) (offsets []int) {
	for start := 0; ; {
		index := bytes.Index(data[start:], magic)
		if index < 0 {
			return offsets
		}
		offsets, start = append(offsets, start+index), start+index+1
	}
}
