package trail

import (
	"encoding/base64"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strconv"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/devir-dev/devir/schemas"
)

// Format is the version of the export's format.
const Format = 1

// CheckpointInterval is the number of events between the checkpoints of a full export. It is
// the precision with which VerifyExport locates an edit whose hashes were recomputed.
const CheckpointInterval = 256

// Manifest is the signed content of an export's first line. Size and Root identify the exported tree.
type Manifest struct {
	Format int       `json:"format"`
	Size   int64     `json:"size"`
	Root   tlog.Hash `json:"root"`
	// HasContent is false if every event is sealed.
	HasContent bool               `json:"content"`
	Signer     schemas.SigningKey `json:"signer"`
	// Expiry is set in an export with content, if retention has removed any that the export would have.
	Expiry *ExpiryProof `json:"expiry,omitzero"`

	// The remaining fields are set in the export of one delegation. Sequences lists its events.
	Delegation        string             `json:"delegation,omitzero"`
	Sequences         []int64            `json:"positions,omitempty"`
	ConsistencyProofs []ConsistencyProof `json:"links,omitempty"`
}

// ConsistencyProof proves that the manifest's tree extends the tree of the first Size events.
type ConsistencyProof struct {
	Size  int64          `json:"size"`
	Proof tlog.TreeProof `json:"proof"`
}

type manifestLine struct {
	Export    jsontext.Value `json:"export"`
	Signature string         `json:"signature"`
}

func (l manifestLine) signedMessage() string { return "devir export\n" + string(l.Export) + "\n" }

func (l manifestLine) String() string {
	return `{"export":` + string(l.Export) + `,"signature":"` + l.Signature + "\"}\n"
}

// AppendManifest fills in m's format and signer, and appends its line.
func (s *Signer) AppendManifest(out []byte, m Manifest) ([]byte, error) {
	m.Format, m.Signer = Format, s.Public
	body, err := json.Marshal(m)
	line := manifestLine{Export: body}
	line.Signature = s.signMessage(line.signedMessage())
	return append(out, line.String()...), err
}

type checkpointLine struct {
	Checkpoint string `json:"checkpoint"`
}

// AppendCheckpoint appends the line that signs tree.
func (s *Signer) AppendCheckpoint(out []byte, tree tlog.Tree) []byte {
	return appendCheckpoint(out, s.SignCheckpoint(tree).Text)
}

func appendCheckpoint(out []byte, text string) []byte {
	out, _ = jsontext.AppendQuote(append(out, `{"checkpoint":`...), text) // A note is valid UTF-8.
	return append(out, "}\n"...)
}

// Entry holds the members of an event's line other than the event.
type Entry struct {
	Seq  int64     `json:"seq"`
	Hash tlog.Hash `json:"hash"`
	// Proof is set in the export of one delegation.
	Proof tlog.RecordProof `json:"proof"`
}

// eventPrefix and eventSuffix enclose the event in its line.
const (
	eventPrefix = `,"event":`
	eventSuffix = "}\n"
)

// AppendEvent appends an event's line.
func AppendEvent(out []byte, e Entry, event []byte) []byte {
	return append(append(append(e.appendHeader(out), eventPrefix...), event...), eventSuffix...)
}

// appendHeader writes the line up to eventPrefix.
func (e Entry) appendHeader(out []byte) []byte {
	out = strconv.AppendInt(append(out, `{"seq":`...), e.Seq, 10)
	out = appendHash(append(out, `,"hash":`...), e.Hash)
	if len(e.Proof) == 0 {
		return out
	}
	out = append(out, `,"proof":[`...)
	for _, hash := range e.Proof {
		out = append(appendHash(out, hash), ',')
	}
	return append(out[:len(out)-1], ']')
}

func appendHash(out []byte, hash tlog.Hash) []byte {
	return append(base64.StdEncoding.AppendEncode(append(out, '"'), hash[:]), '"')
}
