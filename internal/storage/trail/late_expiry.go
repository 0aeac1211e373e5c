package trail

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// LateExpiry proves a content.expired event that was committed while an export was being written, and that
// removed content which the export had yet to write. It is the signed content of that export's last line.
type LateExpiry struct {
	// Size and Root identify a tree that holds Expiry.
	Size int64     `json:"size"`
	Root tlog.Hash `json:"root"`
	// ConsistencyProof proves that this tree extends the manifest's.
	ConsistencyProof tlog.TreeProof `json:"link"`
	Expiry           ExpiryProof    `json:"expiry"`
}

const lateExpiryPrefix = `{"late_expiry":`

type lateExpiryLine struct {
	LateExpiry jsontext.Value `json:"late_expiry"`
	Signature  string         `json:"signature"`
}

func (l lateExpiryLine) signedMessage() string {
	return "devir late expiry\n" + string(l.LateExpiry) + "\n"
}

func (l lateExpiryLine) String() string {
	return lateExpiryPrefix + string(l.LateExpiry) + `,"signature":"` + l.Signature + "\"}\n"
}

// AppendLateExpiry appends the line of late, which follows the last checkpoint.
func (s *Signer) AppendLateExpiry(out []byte, late LateExpiry) ([]byte, error) {
	body, err := json.Marshal(late)
	line := lateExpiryLine{LateExpiry: body}
	line.Signature = s.signMessage(line.signedMessage())
	return append(out, line.String()...), err
}

// verifyLateExpiry verifies the line text, and removes from v.missing the events that its expiry covers.
func (v *verifier) verifyLateExpiry(text []byte) error {
	if !bytes.HasPrefix(text, []byte(lateExpiryPrefix)) {
		return v.newTrailingDataError()
	}
	var line lateExpiryLine
	var late LateExpiry
	if json.Unmarshal(text, &line) != nil || line.String() != string(text) || json.Unmarshal(line.LateExpiry, &late) != nil ||
		!v.signer.verifySignature(line.signedMessage(), line.Signature) {
		return v.errorf("the late expiry was edited or truncated: its signature does not match")
	}
	if tlog.CheckTree(late.ConsistencyProof, late.Size, late.Root, v.manifest.Size, v.manifest.Root) != nil {
		return v.errorf("the late expiry's tree does not extend the manifest's")
	}
	expiry, err := v.verifyExpiryProof(late.Expiry, tlog.Tree{N: late.Size, Hash: late.Root})
	if err != nil {
		return err
	}
	missingCount := len(v.missing)
	v.missing = slices.DeleteFunc(v.missing, func(m missingContent) bool { return expiry.Covers(m.owner, uint64(m.seq)) })
	if len(v.missing) == missingCount {
		return v.errorf("the late expiry covers no missing content, so it was added to this export")
	}
	v.result.Expired += int64(missingCount - len(v.missing))
	return nil
}
