package segment_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/devir-dev/devir/internal/storage/segment"
	"github.com/devir-dev/devir/internal/storage/trail"
	"github.com/devir-dev/devir/internal/testing/eventtest"
	"github.com/devir-dev/devir/internal/testing/expect"
)

// readAllBytes returns every file in directory, and the output of every zstd frame in them, without using their indexes.
func readAllBytes(t *testing.T, directory string) (all []byte) {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderDictRaw(1, []byte(segment.EnvelopeDictionary)))
	expect.NoError(t, err)
	defer decoder.Close()
	entries, err := os.ReadDir(directory)
	expect.NoError(t, err)
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(directory, entry.Name()))
		expect.NoError(t, err)
		all = append(all, data...)
		magic := []byte{0x28, 0xB5, 0x2F, 0xFD}
		for _, frame := range bytes.Split(data, magic)[1:] {
			// The bytes after a frame cause an error, but the frame's output is still returned.
			output, _ := decoder.DecodeAll(slices.Concat(magic, frame), nil)
			all = append(all, output...)
		}
	}
	return all
}

func TestRemovedContentIsInNoFileAndRootIsUnchanged(t *testing.T) {
	t.Parallel()
	directory, options := t.TempDir(), segment.Options{SegmentBytes: 64 << 10}
	events := eventtest.NewGenerator(1).GenerateEvents(50, 600, 4)
	log := openLog(t, directory, options)
	appendAndSync(t, log, events[:300], 50)
	expect.NoError(t, log.Seal())
	appendAndSync(t, log, events[300:], 50)
	expected := slices.Clone(events)
	// The first 32 bytes of a content are its random salt.
	checkFiles := func() {
		t.Helper()
		all := readAllBytes(t, directory)
		for i, event := range events {
			if start, _, form := trail.FindContent(event); form == trail.PlainContent {
				expect.Equal(t, "files hold the salt of "+string(event), bytes.Contains(all, event[start:][:32]), bytes.Equal(expected[i], event))
			}
		}
		expectEvents(t, log, expected)
		expectRoot(t, log, events)
		expect.NoError(t, log.Verify())
	}
	expectEvents(t, log, expected) // This fills the block cache.
	oldDigest := log.ListSealed()[0].Digest

	seqs := []uint64{1, 2, 4, 4, 200, 337, 348}
	for _, seq := range seqs {
		expected[seq-1] = buildLeaf(events[seq-1])
	}
	expect.NoError(t, log.RemoveContent(seqs))
	checkFiles()
	sealed := log.ListSealed()
	expect.Equal(t, "digest is unchanged by a removal", sealed[0].Digest == oldDigest, false)
	expect.NoError(t, log.RemoveContent(seqs))
	expect.Equal(t, "segments are unchanged by a repeated removal", slices.Equal(log.ListSealed(), sealed), true)

	expect.NoError(t, log.RemoveContentWhere(10, 320, func(seq uint64, leaf []byte) bool {
		shouldRemove := seq < 150 || bytes.Contains(leaf, []byte("request.submitted"))
		if shouldRemove {
			expected[seq-1] = leaf
		}
		return shouldRemove
	}))
	checkFiles()
	expect.NoError(t, log.Close())
	log = openLog(t, directory, options)
	checkFiles()
}
