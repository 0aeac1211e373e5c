package trail

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/devir-dev/devir/schemas"
)

// Checkpoint is a parsed note in the format of c2sp.org/tlog-checkpoint. Its signatures are not verified.
type Checkpoint struct {
	tlog.Tree
	Origin string
	// Text is the whole note.
	Text string
}

func formatCheckpointBody(origin string, tree tlog.Tree) string {
	return fmt.Sprintf("%s\n%d\n%s\n", origin, tree.N, tree.Hash)
}

var errNotCheckpoint = errors.New("this is not a checkpoint: give what `devir audit checkpoint` printed")

// ParseCheckpoint reads a signed note, or a JSON object that has one as its member "checkpoint".
func ParseCheckpoint(text string) (Checkpoint, error) {
	text = normalizeText(text)
	if strings.HasPrefix(text, "{") {
		var wrapped checkpointLine
		if json.Unmarshal([]byte(text), &wrapped) != nil {
			return Checkpoint{}, errNotCheckpoint
		}
		text = normalizeText(wrapped.Checkpoint)
	}
	lines := strings.Split(text, "\n")
	if len(lines) < 5 {
		return Checkpoint{}, errNotCheckpoint
	}
	size, sizeErr := strconv.ParseUint(lines[1], 10, 62)
	root, rootErr := tlog.ParseHash(lines[2])
	c := Checkpoint{N: int64(size), Hash: root, Origin: lines[0], Text: text + "\n"}
	if sizeErr != nil || rootErr != nil || !strings.HasPrefix(text, formatCheckpointBody(c.Origin, c.Tree)) {
		return Checkpoint{}, errNotCheckpoint
	}
	return c, nil
}

// normalizeText removes a byte order mark and surrounding whitespace, and converts CRLF, as added by shells and editors.
func normalizeText(text string) string {
	return strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n"))
}

// findSigningKey returns the first of keys that signed c. Other signatures, such as a witness's, are ignored.
func (c Checkpoint) findSigningKey(keys []Key) (Key, bool) {
	for _, key := range keys {
		if _, err := note.Open([]byte(c.Text), note.VerifierList(key)); err == nil && key.Name() == c.Origin {
			return key, true
		}
	}
	return Key{}, false
}

// CheckExtends verifies the proof in newer that its tree extends the tree of c.
func (c Checkpoint) CheckExtends(newer *schemas.Checkpoint) error {
	next, err := ParseCheckpoint(newer.Text)
	if err != nil {
		return err
	}
	if next.N < c.N {
		return fmt.Errorf("the trail has %d events, and the earlier checkpoint covers %d: events were removed, or this is another trail", next.N, c.N)
	}
	proof := make(tlog.TreeProof, len(newer.Proof))
	for i, hash := range newer.Proof {
		if proof[i], err = tlog.ParseHash(hash); err != nil {
			return fmt.Errorf("reading the proof: %w", err)
		}
	}
	if tlog.CheckTree(proof, next.N, next.Hash, c.N, c.Hash) != nil {
		return errors.New(c.describeRootMismatch(0))
	}
	return nil
}

// describeRootMismatch describes a tree that differs from c, given that the first matchedSize events are equal.
func (c Checkpoint) describeRootMismatch(matchedSize int64) string {
	return fmt.Sprintf("the trail does not extend the checkpoint of %d events: history was rewritten somewhere in events %d to %d, or this is another trail",
		c.N, matchedSize+1, c.N)
}
