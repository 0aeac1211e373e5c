package trail

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

// The sequences of the events that newRemovalTrail appends.
const (
	erasureRequestSeq = 31
	erasureSeq        = 32
	globalSeq         = 33
	expirySeq         = 34
)

// newRemovalTrail has 30 events of d0 to d9. Then d1 is erased with the void event 25, and events 1 to 10 expire, except those of d1 and d2.
func newRemovalTrail() *memoryTrail {
	memory := newMemoryTrail(30)
	base := schemas.EventBase{Content: &schemas.Content{Message: "kept"}}
	for _, event := range []schemas.Event{
		{Kind: schemas.ErasureRequested, Delegation: "d1", Data: &base},
		{Kind: schemas.ContentErased, Delegation: "d1", Data: &schemas.ContentErasedData{FirstSeq: 1, VoidSeqs: []uint64{25}}},
		{Kind: schemas.AuditSigned, Data: &base},
		{Kind: schemas.ContentExpired, Data: &schemas.ContentExpiredData{Through: 10, Except: []string{"d1", "d2"}}},
	} {
		memory.appendEvent(mustSucceed(event.Encode()))
	}
	return memory
}

// withoutContent returns a copy of memory in which the events at seqs are in their leaf form.
func (memory *memoryTrail) withoutContent(seqs ...int64) *memoryTrail {
	events := slices.Clone(memory.events)
	for _, seq := range seqs {
		events[seq-1], _ = new(LeafHasher).SealContent(events[seq-1])
	}
	return &memoryTrail{events, memory.hashes}
}

func (memory *memoryTrail) proveExpiry(seq int64) *ExpiryProof {
	return &ExpiryProof{Seq: seq, Event: string(memory.events[seq-1]), Proof: mustSucceed(tlog.ProveRecord(int64(len(memory.events)), seq-1, memory))}
}

func TestVerifyExportTellsRecordedRemovalFromTampering(t *testing.T) {
	signer, original := mustSucceed(NewSigner()), newRemovalTrail()
	memory := original.withoutContent(1, 11, 21, 25, 3, 4, 5, 6, 7, 8, 9, 10)
	manifest := Manifest{HasContent: true, Expiry: memory.proveExpiry(expirySeq)}
	result, err := verifyLines(memory.exportLines(signer, manifest), signer, original.checkpointAt(signer, 30))
	expect.NoError(t, err)
	expect.Equal(t, "Erased", result.Erased, 4)
	expect.Equal(t, "Expired", result.Expired, 8)

	for name, seq := range map[string]int64{
		"excepted delegation": 2, "after through": 13, "same delegation as the void event": 15, "erasure's reason": erasureRequestSeq, "global event": globalSeq,
	} {
		t.Run(name, func(t *testing.T) {
			expectErrorAtLine(t, int(seq)+1, "taken out")(verifyLines(memory.withoutContent(seq).exportLines(signer, manifest), signer))
		})
	}
	expectErrorAtLine(t, 4, "event 3 was edited")(verifyLines(memory.exportLines(signer, fullManifest), signer))
}

// The files were written by the first release. Never regenerate them.
func TestVerifyExportAcceptsFirstRelease(t *testing.T) {
	readFile := func(name string) string {
		return string(mustSucceed(os.ReadFile(filepath.Join("testdata", "format1", name))))
	}
	keys, saved := mustSucceed(ParseKeys(readFile("key.txt"))), []Checkpoint{mustSucceed(ParseCheckpoint(readFile("checkpoint.txt")))}
	for _, name := range []string{"all.jsonl", "no_content.jsonl", "delegation.jsonl"} {
		_, err := VerifyExport(strings.NewReader(readFile(name)), keys, saved)
		expect.NoError(t, err)
		_, err = VerifyExport(strings.NewReader(strings.Replace(readFile(name), `"state":"denied"`, `"state":"failed"`, 1)), keys, saved)
		expect.Contains(t, fmt.Sprint(err), "was edited")
	}
}

func TestVerifyExportRejectsForgedExpiry(t *testing.T) {
	signer, memory := mustSucceed(NewSigner()), newRemovalTrail().withoutContent(20)
	widened, moved := memory.proveExpiry(expirySeq), memory.proveExpiry(expirySeq)
	widened.Event = strings.Replace(widened.Event, `"through":10`, `"through":20`, 1)
	moved.Seq = 1000
	for substring, expiry := range map[string]*ExpiryProof{
		"is not event 34": widened, "is not event 1000": moved, "is not a content.expired event": memory.proveExpiry(erasureSeq),
	} {
		expectErrorAtLine(t, 1, substring)(verifyLines(memory.exportLines(signer, Manifest{HasContent: true, Expiry: expiry}), signer))
	}
}

func TestVerifyDelegationExportRequiresCoveringEvent(t *testing.T) {
	signer, memory := mustSucceed(NewSigner()), newRemovalTrail().withoutContent(1, 11, 21, 2, 3)
	verifyDelegation := func(id string, expiry *ExpiryProof, sequences ...int64) (*Result, error) {
		return verifyLines(memory.exportLines(signer, Manifest{HasContent: true, Delegation: id, Sequences: sequences, Expiry: expiry}), signer)
	}
	expect.Equal(t, "Erased", mustSucceed(verifyDelegation("d1", nil, 1, 11, 21, erasureRequestSeq, erasureSeq)).Erased, 3)
	expectErrorAtLine(t, 2, "taken out")(verifyDelegation("d1", nil, 1, 11, 21, erasureRequestSeq))

	expiry := memory.proveExpiry(expirySeq)
	expect.Equal(t, "Expired", mustSucceed(verifyDelegation("d3", expiry, 3, 13, 23)).Expired, 1)
	expectErrorAtLine(t, 2, "taken out")(verifyDelegation("d3", nil, 3, 13, 23))
	expectErrorAtLine(t, 2, "taken out")(verifyDelegation("d2", expiry, 2, 12, 22))
}

func TestVerifyExportChecksLateExpiry(t *testing.T) {
	signer, later := mustSucceed(NewSigner()), newRemovalTrail()
	late := LateExpiry{
		Size: expirySeq, Root: later.treeAt(expirySeq).Hash, ConsistencyProof: mustSucceed(tlog.ProveTree(expirySeq, 30, later)), Expiry: *later.proveExpiry(expirySeq),
	}
	line := string(mustSucceed(signer.AppendLateExpiry(nil, late)))
	verifyWithEnd := func(end string, removedSeqs ...int64) (*Result, error) {
		return verifyLines(append(newMemoryTrail(30).withoutContent(removedSeqs...).exportLines(signer, fullManifest), end), signer)
	}
	expect.Equal(t, "Expired", mustSucceed(verifyWithEnd(line, 3, 4)).Expired, 2)
	expectErrorAtLine(t, 4, "taken out")(verifyWithEnd("", 3))
	expectErrorAtLine(t, 3, "taken out")(verifyWithEnd(line, 2, 3))
	expectErrorAtLine(t, 14, "taken out")(verifyWithEnd(line, 3, 13))
	expectErrorAtLine(t, 33, "covers no missing content")(verifyWithEnd(line))
	expectErrorAtLine(t, 34, "added after")(verifyWithEnd(line+line, 3))
	expectErrorAtLine(t, 33, "signature")(verifyWithEnd(strings.Replace(line, `"size":34`, `"size":35`, 1), 3))

	unlinked, widened := late, late
	unlinked.ConsistencyProof = nil
	widened.Expiry.Event = strings.Replace(late.Expiry.Event, `"through":10`, `"through":20`, 1)
	for substring, forged := range map[string]LateExpiry{"does not extend": unlinked, "is not event 34": widened} {
		expectErrorAtLine(t, 33, substring)(verifyWithEnd(string(mustSucceed(signer.AppendLateExpiry(nil, forged))), 3))
	}
}
