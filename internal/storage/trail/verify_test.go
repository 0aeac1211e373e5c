package trail

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/devir-dev/devir/internal/testing/expect"
)

var fullManifest = Manifest{HasContent: true}

func TestVerifyExportAcceptsAnyEarlierCheckpoint(t *testing.T) {
	signer := mustSucceed(NewSigner())
	for _, size := range []int64{1, 2, CheckpointInterval - 1, CheckpointInterval, CheckpointInterval + 1, 600} {
		memory := newMemoryTrail(int(size))
		var saved []Checkpoint
		for n := size; n > 0; n -= 1 + n/8 {
			saved = append(saved, memory.checkpointAt(signer, n))
		}
		for _, content := range []bool{true, false} {
			lines := memory.exportLines(signer, Manifest{HasContent: content})
			result, err := verifyLines(lines, signer, append(saved, mustSucceed(ParseCheckpoint(lines[len(lines)-1])))...)
			expect.NoError(t, err)
			expect.Equal(t, "Events", result.Events, size)
			expect.Equal(t, "Content", result.Content, content)
			expect.Equal(t, "extended checkpoint count", len(result.Extends), len(saved)+1)
			expect.Equal(t, "first event has its content", strings.Contains(lines[1], "task 1"), content)
		}
	}
}

func TestVerifyExportLocatesTampering(t *testing.T) {
	signer, memory := mustSucceed(NewSigner()), newMemoryTrail(600)
	valid, sealed := memory.exportLines(signer, fullManifest), memory.exportLines(signer, Manifest{})
	// Line 301 holds event 299, after the manifest and one checkpoint.
	rehashed := newMemoryTrail(600, strings.NewReplacer("task 299", "task 0")).exportLines(signer, fullManifest)[300]
	const content = `"content":{"task":"task 299"}`
	for name, c := range map[string]struct {
		lines     []string
		line      int
		substring string
	}{
		"envelope":           {replaceInLine(valid, 301, "ann", "bob"), 301, "event 299 was edited"},
		"content":            {replaceInLine(valid, 301, "task 299", "task 0"), 301, "event 299 was edited"},
		"whitespace":         {replaceInLine(valid, 301, `"content":`, `"content": `), 301, "event 299 was edited"},
		"an escape":          {replaceInLine(valid, 301, "ann", `\u0061nn`), 301, "event 299 was edited"},
		"moved content":      {replaceInLine(valid, 301, `"by":"ann",`+content, content+`,"by":"ann"`), 301, "event 299 was edited"},
		"second content":     {replaceInLine(valid, 301, content, content+`,"content":{}`), 301, "event 299 was edited"},
		"content beside it":  {replaceInLine(sealed, 301, `"content":`, `"content":{},"content":`), 301, "event 299 was edited"},
		"second event":       {replaceInLine(valid, 301, "}\n", `,"event":{}}`+"\n"), 301, "event 299 was edited"},
		"side member":        {replaceInLine(valid, 301, `,"hash"`, `,"ok":true,"hash"`), 301, "event 299 was edited"},
		"content taken out":  {replaceInLine(valid, 301, valid[300], sealed[300]), 301, "taken out"},
		"content put in":     {replaceInLine(sealed, 301, sealed[300], valid[300]), 301, "has content"},
		"edit with its hash": {replaceInLine(valid, 301, valid[300], rehashed), 259, "events 257 to 512, from here to line 514"},
		"removal":            {replaceInLine(valid, 301, valid[300], ""), 301, "event 299 is missing"},
		"repeat":             {replaceInLine(valid, 301, valid[300], valid[9]+valid[300]), 301, "a line was inserted"},
		"blank line":         {replaceInLine(valid, 301, valid[300], "\n"+valid[300]), 301, "a line was inserted"},
		"swap":               {slices.Concat(valid[:300], valid[301:302], valid[300:301], valid[302:]), 301, "event 299 is missing"},
		"no checkpoint":      {replaceInLine(valid, 258, valid[257], ""), 258, "checkpoint after event 256"},
		"extra signature":    {replaceInLine(valid, 258, `\n"}`, `\n— other AAAAAAAA\n"}`), 258, "checkpoint after event 256"},
		"cut at a line":      {valid[:400], 401, "truncated"},
		"cut at a signature": {valid[:515], 516, "ends after 512 events"},
		"cut in a line":      {replaceInLine(valid[:400], 400, "}}\n", ""), 400, "truncated"},
		"shortened manifest": {replaceInLine(valid[:515], 1, `"size":600`, `"size":512`), 1, "manifest was edited"},
		"no manifest":        {valid[1:], 1, "not an export's manifest"},
		"addition":           {append(slices.Clone(valid), valid[9]), 605, "added after"},
		"CRLF":               {replaceInLine(valid, 1, "\n", "\r\n"), 1, "CRLF"},
		"empty":              {nil, 1, "empty"},
	} {
		t.Run(name, func(t *testing.T) { expectErrorAtLine(t, c.line, c.substring)(verifyLines(c.lines, signer)) })
	}
}

func TestVerifyExportRejectsEveryChangedByte(t *testing.T) {
	memory := newMemoryTrail(3)
	signer := mustSucceed(NewSigner())
	delegationManifest := Manifest{Delegation: "d2", Sequences: []int64{2}}
	for _, lines := range [][]string{memory.exportLines(signer, fullManifest), memory.exportLines(signer, delegationManifest)} {
		for n, line := range lines {
			for i := range len(line) {
				changed := line[:i] + string([]byte{line[i] ^ 1}) + line[i+1:]
				_, err := verifyLines(replaceInLine(lines, n+1, line, changed), signer)
				expect.Contains(t, fmt.Sprintf("%v, for %s", err, changed), fmt.Sprintf("line %d: ", n+1))
			}
		}
	}
}

func TestVerifyExportDetectsRewriteWithSavedCheckpoints(t *testing.T) {
	signer, memory := mustSucceed(NewSigner()), newMemoryTrail(100)
	saved := []Checkpoint{memory.checkpointAt(signer, 60), memory.checkpointAt(signer, 20)}
	rewritten := newMemoryTrail(100, strings.NewReplacer("task 30", "task 0")).exportLines(signer, fullManifest)
	mustSucceed(verifyLines(rewritten, signer, saved[1]))
	expectErrorAtLine(t, 61, "events 21 to 60")(verifyLines(rewritten, signer, saved...))
	expectErrorAtLine(t, 1, "events were removed")(verifyLines(newMemoryTrail(59).exportLines(signer, fullManifest), signer, saved...))

	forged := saved[0]
	forged.Text = strings.Replace(forged.Text, "\n60\n", "\n50\n", 1)
	for _, c := range []Checkpoint{mustSucceed(ParseCheckpoint(forged.Text)), memory.checkpointAt(mustSucceed(NewSigner()), 60)} {
		_, err := verifyLines(memory.exportLines(signer, fullManifest), signer, c)
		expect.Contains(t, fmt.Sprint(err), "not signed")
	}
}

func TestCheckExtendsAcceptsOnlyConsistentCheckpoint(t *testing.T) {
	signer, memory := mustSucceed(NewSigner()), newMemoryTrail(100)
	newer := signer.SignCheckpoint(memory.treeAt(90))
	for _, hash := range mustSucceed(tlog.ProveTree(90, 60, memory)) {
		newer.Proof = append(newer.Proof, hash.String())
	}
	expect.NoError(t, memory.checkpointAt(signer, 60).CheckExtends(&newer))
	for _, older := range []Checkpoint{newMemoryTrail(60, strings.NewReplacer("task 30", "")).checkpointAt(signer, 60), memory.checkpointAt(signer, 100)} {
		if older.CheckExtends(&newer) == nil {
			t.Errorf("CheckExtends returned nil for %s", older.Text)
		}
	}
}

func TestVerifyExportOfOneDelegation(t *testing.T) {
	signer, memory := mustSucceed(NewSigner()), newMemoryTrail(40)
	m := Manifest{HasContent: true, Delegation: "d3", Sequences: []int64{3, 13, 23, 33}, ConsistencyProofs: []ConsistencyProof{{17, mustSucceed(tlog.ProveTree(40, 17, memory))}}}
	valid := memory.exportLines(signer, m)
	result := mustSucceed(verifyLines(valid, signer, memory.checkpointAt(signer, 17), memory.checkpointAt(signer, 40)))
	expect.Equal(t, "Events", result.Events, 4)
	expect.Equal(t, "Revisions", result.Revisions, 4)
	expect.Equal(t, "Closed", result.Closed, false)
	other := newMemoryTrail(40, strings.NewReplacer("task 13", "task 0"))
	expectErrorAtLine(t, 3, "event 13 was edited")(verifyLines(replaceInLine(valid, 3, valid[2], other.exportLines(signer, m)[2]), signer))
	expectErrorAtLine(t, 3, "event 13 is missing")(verifyLines(replaceInLine(valid, 3, valid[2], ""), signer))
	expectErrorAtLine(t, 5, "event 33 should be here")(verifyLines(replaceInLine(valid, 5, valid[4], ""), signer))
	expectErrorAtLine(t, 1, "no proof for your checkpoint")(verifyLines(valid, signer, memory.checkpointAt(signer, 18)))
	expectErrorAtLine(t, 1, "rewritten")(verifyLines(valid, signer, other.checkpointAt(signer, 17)))
	expectErrorAtLine(t, 1, "rewritten")(verifyLines(valid, signer, other.checkpointAt(signer, 40)))

	m.Sequences = []int64{3, 23}
	expectErrorAtLine(t, 3, "revision 2 is missing")(verifyLines(memory.exportLines(signer, m), signer))
	m.Sequences = []int64{3, 14}
	expectErrorAtLine(t, 3, "does not belong")(verifyLines(memory.exportLines(signer, m), signer))
}

func TestVerifyExportFollowsKeyRotations(t *testing.T) {
	memory, first := newMemoryTrail(30), mustSucceed(NewSigner())
	second := mustSucceed(first.RotateKey())
	third := mustSucceed(second.RotateKey())
	saved := []Checkpoint{memory.checkpointAt(first, 10), memory.checkpointAt(second, 20), memory.checkpointAt(third, 30)}
	for rotations, trusted := range []*Signer{third, second, first} {
		result := mustSucceed(verifyLines(memory.exportLines(third, fullManifest), trusted, saved...))
		expect.Equal(t, "Rotations", result.Rotations, rotations)
	}

	// A verifier that trusts the second key rejects the retired first key, and any other successor of it.
	expectErrorAtLine(t, 1, "did not take over from yours")(verifyLines(memory.exportLines(first, fullManifest), second))
	expectErrorAtLine(t, 1, "did not take over from yours")(verifyLines(memory.exportLines(mustSucceed(first.RotateKey()), fullManifest), second))
	expectErrorAtLine(t, 1, "another trail")(verifyLines(memory.exportLines(mustSucceed(NewSigner()), fullManifest), first))

	// A handover that the old key did not sign is rejected.
	unrelated := mustSucceed(mustSucceed(generateSigner(first.signer.Name())).RotateKey())
	handover := &unrelated.Public.Handovers[0]
	handover.Old = first.Public.Key
	handover.ByNew = unrelated.signMessage(formatHandoverMessage(*handover))
	expectErrorAtLine(t, 1, "not signed by both keys")(verifyLines(memory.exportLines(unrelated, fullManifest), first))
}

func TestParseCheckpointAndKeysTolerateWhitespaceChanges(t *testing.T) {
	signer, memory := mustSucceed(NewSigner()), newMemoryTrail(5)
	expected := memory.checkpointAt(signer, 5)
	for _, text := range []string{strings.TrimSpace(expected.Text), "\ufeff" + strings.ReplaceAll(expected.Text, "\n", "\r\n")} {
		expect.Equal(t, "parsed checkpoint", mustSucceed(ParseCheckpoint(text)), expected)
	}
	witnessed := mustSucceed(ParseCheckpoint(expected.Text + "— witness.example AAAAAAAA\n"))
	mustSucceed(verifyLines(memory.exportLines(signer, fullManifest), signer, witnessed))
	_, err := ParseKeys(signer.Private)
	expect.Equal(t, "error for a private key", err, errNotKey)
}
