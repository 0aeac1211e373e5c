package trail

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/devir-dev/devir/internal/core/state"
)

// maxLineBytes exceeds the size of the largest event that the stream accepts, with its proof.
const maxLineBytes = 16 << 20

// Result describes an export that has been verified.
type Result struct {
	Origin  string `json:"origin"`
	Size    int64  `json:"size"`
	Root    string `json:"root"`
	Events  int64  `json:"events"`
	Content bool   `json:"content"`
	// Erased and Expired count the events of an export with content that lack theirs because of an erasure, and of retention.
	Erased  int64 `json:"erased"`
	Expired int64 `json:"expired"`
	// Key signed the export. Rotations is the number of handovers to it from the latest trusted key.
	Key       string `json:"key"`
	Rotations int    `json:"rotations"`
	// Extends lists the saved checkpoints, in ascending order of size.
	Extends []ExtendedCheckpoint `json:"extends"`

	// The remaining fields are set for the export of one delegation. It has all revisions
	// from 1 to Revisions, and Closed is set if the closing report is among them.
	Delegation string `json:"delegation,omitzero"`
	Revisions  int    `json:"revisions,omitzero"`
	Closed     bool   `json:"closed,omitzero"`
}

// ExtendedCheckpoint is a checkpoint that an export extends, and the key that signed it.
type ExtendedCheckpoint struct {
	Size int64  `json:"size"`
	Key  string `json:"key"`
}

// VerificationError locates the first verification failure in an export. Line starts at 1.
type VerificationError struct {
	Line    int64
	Message string
}

func (e *VerificationError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

type verifier struct {
	lines      *bufio.Scanner
	lineNumber int64

	manifest Manifest
	signer   Key
	// pendingCheckpoints holds the saved checkpoints that have not been compared yet, in ascending order of size.
	pendingCheckpoints []Checkpoint
	hasher             LeafHasher
	headerBuffer       []byte
	result             Result

	expiry   state.Expiry
	erasures ErasureIndex
	missing  []missingContent
}

// VerifyExport reads export to its end. It must be signed by a key in trusted or by a successor of one, and
// must extend every checkpoint in saved. The error for an invalid export is a *VerificationError.
func VerifyExport(export io.Reader, trusted []Key, saved []Checkpoint) (*Result, error) {
	v := &verifier{lines: bufio.NewScanner(export)}
	v.pendingCheckpoints = slices.SortedFunc(slices.Values(saved), func(a, b Checkpoint) int { return cmp.Compare(a.N, b.N) })
	v.lines.Buffer(make([]byte, 256<<10), maxLineBytes)
	v.lines.Split(scanLinesWithEnding)
	if err := v.verifyManifest(trusted); err != nil {
		return nil, err
	}
	if err := v.verifyExpiry(); err != nil {
		return nil, err
	}
	verifyEvents := v.verifyFullExport
	if v.manifest.Delegation != "" {
		verifyEvents = v.verifyDelegationExport
	}
	if err := verifyEvents(); err != nil {
		return nil, err
	}
	if err := v.verifyEnd(); err != nil {
		return nil, err
	}
	if err := v.checkMissingContent(); err != nil {
		return nil, err
	}
	return &v.result, nil
}

// verifyEnd reads what follows the last checkpoint, which is nothing or one LateExpiry.
func (v *verifier) verifyEnd() error {
	v.lineNumber++
	if v.lines.Scan() {
		err := v.verifyLateExpiry(v.lines.Bytes())
		if err != nil {
			return err
		}
		v.lineNumber++
	}
	if v.lines.Scan() || errors.Is(v.lines.Err(), bufio.ErrTooLong) {
		return v.newTrailingDataError()
	}
	return v.lines.Err()
}

func (v *verifier) newTrailingDataError() error {
	return v.errorf("this was added after the export's last checkpoint")
}

// scanLinesWithEnding is a bufio.SplitFunc that keeps line endings, since those are verified too.
func scanLinesWithEnding(data []byte, atEOF bool) (int, []byte, error) {
	if i := bytes.IndexByte(data, '\n'); i >= 0 {
		return i + 1, data[:i+1], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

func (v *verifier) errorf(format string, args ...any) error {
	return &VerificationError{v.lineNumber, fmt.Sprintf(format, args...)}
}

// readLine returns the next line, which must exist and end with LF.
func (v *verifier) readLine() ([]byte, error) {
	v.lineNumber++
	hasLine := v.lines.Scan()
	switch line, err := v.lines.Bytes(), v.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, v.errorf("this line is longer than any that Devir writes")
	case err != nil:
		return nil, err
	case v.lineNumber == 1 && !hasLine:
		return nil, v.errorf("the file is empty")
	case !hasLine || line[len(line)-1] != '\n':
		return nil, v.errorf("the export is truncated: it ends after %d events, without its last checkpoint", v.result.Events)
	case bytes.HasSuffix(line, []byte("\r\n")):
		return nil, v.errorf("the line ending was changed to CRLF: copy the export as a binary file")
	default:
		return line, nil
	}
}

// verifyManifest verifies the first line, and sets v.manifest and v.signer.
func (v *verifier) verifyManifest(trusted []Key) error {
	text, err := v.readLine()
	if err != nil {
		return err
	}
	var line manifestLine
	m := &v.manifest
	if json.Unmarshal(text, &line) != nil || line.String() != string(text) || json.Unmarshal(line.Export, m) != nil {
		return v.errorf("this is not an export's manifest: the line was edited or removed, or the file is not from `devir audit export`")
	}
	if m.Format != Format {
		return v.errorf("the export has format %d, and this release reads format %d", m.Format, Format)
	}
	keys, err := verifyKeyChain(m.Signer)
	if err != nil {
		return v.errorf("the manifest was edited: %v", err)
	}
	v.signer = keys[len(keys)-1]
	if !v.signer.verifySignature(line.signedMessage(), line.Signature) {
		return v.errorf("the manifest was edited: its signature does not match")
	}
	v.result = Result{
		Origin: v.signer.Name(), Size: m.Size, Root: m.Root.String(), Content: m.HasContent, Key: v.signer.String(), Delegation: m.Delegation,
	}
	if err := v.checkSignerTrusted(keys, trusted); err != nil {
		return err
	}
	return v.checkSavedCheckpoints(slices.Concat(keys, trusted))
}

// checkSignerTrusted requires a trusted key among keys, which are the signer and its predecessors.
// A trusted successor is not enough: the signer may have been retired because it was compromised.
func (v *verifier) checkSignerTrusted(keys, trusted []Key) error {
	for i, key := range slices.Backward(keys) {
		if slices.ContainsFunc(trusted, func(t Key) bool { return t.Text == key.Text }) {
			v.result.Rotations = len(keys) - 1 - i
			return nil
		}
	}
	if slices.ContainsFunc(trusted, func(t Key) bool { return t.Name() == v.signer.Name() }) {
		return v.errorf("the export is signed by the key %s, which is not yours and did not take over from yours. "+
			"If it was made before a rotation, make a new export, or give the key of that time: `devir audit key --all` lists them", v.signer)
	}
	return v.errorf("the export is signed by the key %s, and yours is for another trail", v.signer)
}

func (v *verifier) checkSavedCheckpoints(keys []Key) error {
	for _, c := range v.pendingCheckpoints {
		key, signed := c.findSigningKey(keys)
		switch {
		case c.N > v.manifest.Size:
			return v.errorf("the export ends at event %d, and your checkpoint covers %d: either events were removed, or the export is the older of the two. "+
				"Make a new export", v.manifest.Size, c.N)
		case !signed:
			return fmt.Errorf("the checkpoint of %d events is not signed by a key of this trail: it was edited, or is from another trail", c.N)
		}
		v.result.Extends = append(v.result.Extends, ExtendedCheckpoint{c.N, key.String()})
	}
	return nil
}
