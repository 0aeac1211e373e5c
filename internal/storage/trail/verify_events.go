package trail

import (
	"bytes"
	"encoding/base64"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/devir-dev/devir/schemas"
)

// verifyFullExport rebuilds the tree from every event.
func (v *verifier) verifyFullExport() error {
	var tree Frontier
	// The export's own checkpoints are verified first, so that an edit of the file is not reported as a rewritten history.
	var rewriteErr error
	var matchedSize int64
	for firstUnsignedLine := v.lineNumber + 1; tree.Size() < v.manifest.Size; {
		seq := tree.Size() + 1
		entry, _, err := v.verifyEventLine(seq, false)
		if err != nil {
			return err
		}
		for tree.AddLeaf(entry.Hash); len(v.pendingCheckpoints) > 0 && v.pendingCheckpoints[0].N == seq; v.pendingCheckpoints = v.pendingCheckpoints[1:] {
			if v.pendingCheckpoints[0].Tree == tree.Tree() {
				matchedSize = seq
			} else if rewriteErr == nil {
				rewriteErr = v.errorf("%s", v.pendingCheckpoints[0].describeRootMismatch(matchedSize))
			}
		}
		if seq%CheckpointInterval != 0 && seq != v.manifest.Size {
			continue
		}
		if err := v.verifyCheckpointLine(tree.Tree(), firstUnsignedLine); err != nil {
			return err
		}
		firstUnsignedLine = v.lineNumber + 1
		if rewriteErr != nil {
			return rewriteErr
		}
	}
	if len(v.pendingCheckpoints) > 0 || tree.Tree().Hash != v.manifest.Root {
		return v.errorf("the events do not add up to the manifest's root")
	}
	return nil
}

// verifyCheckpointLine checks that the next line is the signed checkpoint of tree. No earlier checkpoint covers the lines from firstUnsignedLine.
func (v *verifier) verifyCheckpointLine(tree tlog.Tree, firstUnsignedLine int64) error {
	line, err := v.readLine()
	if err != nil {
		return err
	}
	c, err := ParseCheckpoint(string(line))
	if err != nil || c.N != tree.N {
		return v.errorf("the checkpoint after event %d should be here: it was edited, removed or moved, or a line was inserted", tree.N)
	}
	if _, signed := c.findSigningKey([]Key{v.signer}); !signed || !bytes.Equal(line, appendCheckpoint(nil, canonicalizeCheckpoint(c))) {
		return v.errorf("the checkpoint after event %d was edited: its signature does not match", tree.N)
	}
	if c.Tree != tree {
		return &VerificationError{firstUnsignedLine, fmt.Sprintf("one of events %d to %d, from here to line %d, was changed along with its hash: they do not add up to their signed checkpoint",
			tree.N-(v.lineNumber-firstUnsignedLine)+1, tree.N, v.lineNumber-1)}
	}
	return nil
}

// canonicalizeCheckpoint returns the text of c with only its last signature, encoded as a Signer encodes it.
func canonicalizeCheckpoint(c Checkpoint) string {
	signature, _ := base64.StdEncoding.DecodeString(c.Text[strings.LastIndexByte(c.Text, ' ')+1:])
	return formatCheckpointBody(c.Origin, c.Tree) + "\n— " + c.Origin + " " + base64.StdEncoding.EncodeToString(signature) + "\n"
}

// verifyEventLine checks that the next line holds the event at seq with a matching hash, and returns the event's bytes.
func (v *verifier) verifyEventLine(seq int64, hasProof bool) (Entry, []byte, error) {
	line, err := v.readLine()
	if err != nil {
		return Entry{}, nil, err
	}
	header, rest, _ := bytes.Cut(line, []byte(eventPrefix))
	event, hasSuffix := bytes.CutSuffix(rest, []byte(eventSuffix))
	hash, content := v.hasher.HashEvent(event)
	entry := Entry{Seq: seq, Hash: hash}
	if hasProof {
		entry.Proof = parseEntryHeader(header).Proof
	}
	v.headerBuffer = entry.appendHeader(v.headerBuffer[:0])
	if !hasSuffix || !bytes.Equal(header, v.headerBuffer) {
		return entry, nil, v.describeEntryMismatch(entry, parseEntryHeader(header))
	}
	v.result.Events++
	return entry, event, v.checkContent(seq, event, content)
}

// parseEntryHeader decodes the text before eventPrefix. It returns the zero Entry if that is malformed.
func parseEntryHeader(header []byte) Entry {
	var entry Entry
	if json.Unmarshal(append(slices.Clip(header), '}'), &entry) != nil {
		return Entry{}
	}
	return entry
}

func (v *verifier) describeEntryMismatch(expected, got Entry) error {
	switch {
	case got.Seq <= 0:
		return v.errorf("event %d should be here: it was edited or removed, or a line was inserted", expected.Seq)
	case got.Seq > expected.Seq:
		return v.errorf("event %d is missing: it was removed or moved, and event %d is in its place", expected.Seq, got.Seq)
	case got.Seq < expected.Seq:
		return v.errorf("event %d should be here, and this is event %d again: a line was inserted", expected.Seq, got.Seq)
	}
	return v.errorf("event %d was edited: it does not match its hash", expected.Seq)
}

// verifyDelegationExport verifies the inclusion proof of each event.
func (v *verifier) verifyDelegationExport() error {
	m := &v.manifest
	for _, c := range v.pendingCheckpoints {
		if err := v.verifyConsistency(c); err != nil {
			return err
		}
	}
	for _, seq := range m.Sequences {
		entry, event, err := v.verifyEventLine(seq, true)
		if err != nil {
			return err
		}
		if tlog.CheckRecord(entry.Proof, m.Size, m.Root, seq-1, entry.Hash) != nil {
			return v.errorf("event %d was edited: its proof does not lead to the signed root", seq)
		}
		if err := v.checkRevision(seq, event); err != nil {
			return err
		}
	}
	return v.verifyCheckpointLine(tlog.Tree{N: m.Size, Hash: m.Root}, v.lineNumber+1)
}

func (v *verifier) verifyConsistency(c Checkpoint) error {
	m := &v.manifest
	var proof tlog.TreeProof
	if i := slices.IndexFunc(m.ConsistencyProofs, func(l ConsistencyProof) bool { return l.Size == c.N }); i >= 0 {
		proof = m.ConsistencyProofs[i].Proof
	} else if c.N != m.Size {
		return v.errorf("this export of one delegation holds no proof for your checkpoint of %d events: make it again with --checkpoint and that file", c.N)
	}
	if tlog.CheckTree(proof, m.Size, m.Root, c.N, c.Hash) != nil {
		return v.errorf("%s", c.describeRootMismatch(0))
	}
	return nil
}

// checkRevision requires the delegation's revisions to be consecutive, which detects an event omitted from Manifest.Sequences.
func (v *verifier) checkRevision(seq int64, event []byte) error {
	var e schemas.Envelope[struct{}]
	switch r := &v.result; {
	case json.Unmarshal(event, &e) != nil || e.Subject != r.Delegation:
		return v.errorf("event %d does not belong to the delegation %s", seq, r.Delegation)
	case e.Revision > r.Revisions+1:
		return v.errorf("revision %d is missing: the server left it out", r.Revisions+1)
	case e.Revision == r.Revisions+1:
		r.Revisions, r.Closed = e.Revision, r.Closed || e.Type == schemas.ReportFiled.Type()
	}
	return nil
}
