package trail

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/devir-dev/devir/internal/testing/expect"
)

func mustSucceed[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// memoryTrail is an in-memory trail that uses tlog's storage scheme.
type memoryTrail struct {
	events [][]byte
	hashes []tlog.Hash
}

// newMemoryTrail makes event n the next revision of the delegation d<n%10>, and applies edits to each event.
func newMemoryTrail(size int, edits ...*strings.Replacer) *memoryTrail {
	memory := new(memoryTrail)
	for n := 1; n <= size; n++ {
		event := fmt.Sprintf(`{"type":"devir.request.submitted.v1","subject":"d%d","revision":%d,"data":{"by":"ann","content":{"task":"task %d"},"n":%d}}`, n%10, (n+9)/10, n, n)
		for _, edit := range edits {
			event = edit.Replace(event)
		}
		memory.appendEvent([]byte(event))
	}
	return memory
}

func (memory *memoryTrail) appendEvent(event []byte) {
	hash, _ := new(LeafHasher).HashEvent(event)
	memory.hashes = append(memory.hashes, mustSucceed(tlog.StoredHashesForRecordHash(int64(len(memory.events)), hash, memory))...)
	memory.events = append(memory.events, event)
}

func (memory *memoryTrail) ReadHashes(indexes []int64) (hashes []tlog.Hash, _ error) {
	for _, index := range indexes {
		hashes = append(hashes, memory.hashes[index])
	}
	return hashes, nil
}

func (memory *memoryTrail) treeAt(size int64) tlog.Tree {
	return tlog.Tree{N: size, Hash: mustSucceed(tlog.TreeHash(size, memory))}
}

func (memory *memoryTrail) checkpointAt(signer *Signer, size int64) Checkpoint {
	return mustSucceed(ParseCheckpoint(signer.SignCheckpoint(memory.treeAt(size)).Text))
}

// exportLines returns the lines of the export that m describes, with their endings.
func (memory *memoryTrail) exportLines(signer *Signer, manifest Manifest) []string {
	manifest.Size = int64(len(memory.events))
	manifest.Root = memory.treeAt(manifest.Size).Hash
	out := mustSucceed(signer.AppendManifest(nil, manifest))
	for seq := int64(1); seq <= manifest.Size; seq++ {
		entry, event := Entry{Seq: seq, Hash: memory.hashes[tlog.StoredHashIndex(0, seq-1)]}, memory.events[seq-1]
		if !manifest.HasContent {
			event, _ = new(LeafHasher).SealContent(event)
		}
		if manifest.Delegation == "" {
			out = AppendEvent(out, entry, event)
		} else if slices.Contains(manifest.Sequences, seq) {
			entry.Proof = mustSucceed(tlog.ProveRecord(manifest.Size, seq-1, memory))
			out = AppendEvent(out, entry, event)
		}
		if seq == manifest.Size || manifest.Delegation == "" && seq%CheckpointInterval == 0 {
			out = signer.AppendCheckpoint(out, memory.treeAt(seq))
		}
	}
	return slices.Collect(strings.Lines(string(out)))
}

func verifyLines(lines []string, trustedSigner *Signer, saved ...Checkpoint) (*Result, error) {
	return VerifyExport(strings.NewReader(strings.Join(lines, "")), mustSucceed(ParseKeys(trustedSigner.Public.Key)), saved)
}

// expectErrorAtLine returns an assertion that a verification failed at line, with substring in its message.
func expectErrorAtLine(t *testing.T, line int, substring string) func(*Result, error) {
	return func(_ *Result, err error) {
		t.Helper()
		verificationErr, ok := errors.AsType[*VerificationError](err)
		if !ok {
			t.Fatalf("got error %v, expected a *VerificationError", err)
		}
		expect.Equal(t, "line of "+err.Error(), verificationErr.Line, int64(line))
		expect.Contains(t, verificationErr.Message, substring)
	}
}

// replaceInLine returns a copy of lines with one replacement in the given line, counted from 1.
func replaceInLine(lines []string, line int, old, replacement string) []string {
	lines = slices.Clone(lines)
	if !strings.Contains(lines[line-1], old) {
		panic(lines[line-1] + " lacks " + old)
	}
	lines[line-1] = strings.Replace(lines[line-1], old, replacement, 1)
	return lines
}
