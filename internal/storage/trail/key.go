package trail

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/devir-dev/devir/schemas"
)

// Key is a public key. Text is its encoding as a note verifier key.
type Key struct {
	note.Verifier
	Text string
}

var errNotKey = errors.New("this is not a public key: give what `devir audit key` printed")

func parseKey(text string) (Key, error) {
	verifier, err := note.NewVerifier(text)
	if err != nil {
		return Key{}, errNotKey
	}
	return Key{verifier, text}, nil
}

// ParseKeys reads one key per line, or a JSON object that has one as its member "key". Its error never quotes the text.
func ParseKeys(text string) ([]Key, error) {
	text = normalizeText(text)
	if strings.HasPrefix(text, "{") {
		var wrapped schemas.SigningKey
		if json.Unmarshal([]byte(text), &wrapped) != nil {
			return nil, errNotKey
		}
		text = wrapped.Key
	}
	var keys []Key
	for line := range strings.SplitSeq(text, "\n") {
		key, err := parseKey(line)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// String is the key's name and id, without the key itself.
func (k Key) String() string { return fmt.Sprintf("%s+%08x", k.Name(), k.KeyHash()) }

// verifySignature reports whether signature is k's signature of message, in the canonical base64 of Signer.signMessage.
func (k Key) verifySignature(message, signature string) bool {
	raw, err := base64.StdEncoding.DecodeString(signature)
	return err == nil && base64.StdEncoding.EncodeToString(raw) == signature && k.Verify([]byte(message), raw)
}

func formatHandoverMessage(handover schemas.KeyHandover) string {
	return "devir key handover 1\n" + handover.Old + "\n" + handover.New + "\n"
}

// verifyKeyChain checks that each handover is signed by both its keys, and returns the keys from the first to the current one.
func verifyKeyChain(public schemas.SigningKey) ([]Key, error) {
	next, err := parseKey(public.Key)
	if err != nil {
		return nil, err
	}
	keys := []Key{next}
	for _, handover := range slices.Backward(public.Handovers) {
		old, err := parseKey(handover.Old)
		if message := formatHandoverMessage(handover); err != nil || handover.New != next.Text || !next.verifySignature(message, handover.ByNew) || !old.verifySignature(message, handover.ByOld) {
			return nil, fmt.Errorf("the handover to the key %s is not signed by both keys", next)
		}
		keys, next = append(keys, old), old
	}
	slices.Reverse(keys)
	return keys, nil
}

// KeyFile is the content of the signing key's file: the private key, and the public key with its handovers.
type KeyFile struct {
	Public  schemas.SigningKey `json:"public"`
	Private string             `json:"private"`
}

// Signer signs for one trail.
type Signer struct {
	KeyFile
	signer note.Signer
}

// NewSigner generates the first key of a new trail. The key's name is the trail's origin.
func NewSigner() (*Signer, error) {
	return generateSigner("devir/" + strings.ToLower(rand.Text()[:16]))
}

func generateSigner(origin string) (*Signer, error) {
	private, public, err := note.GenerateKey(rand.Reader, origin)
	if err != nil {
		return nil, err
	}
	return newSignerFromKeyFile(KeyFile{Public: schemas.SigningKey{Key: public}, Private: private})
}

// ParseKeyFile returns the Signer for the JSON of a KeyFile. Its error never quotes data.
func ParseKeyFile(data []byte) (*Signer, error) {
	var keyFile KeyFile
	if json.Unmarshal(data, &keyFile) != nil {
		return nil, errors.New("it is not the JSON that Devir wrote")
	}
	return newSignerFromKeyFile(keyFile)
}

// newSignerFromKeyFile verifies the handovers in keyFile, and that its private key matches its public key.
func newSignerFromKeyFile(keyFile KeyFile) (*Signer, error) {
	signer, err := note.NewSigner(keyFile.Private)
	if err != nil {
		return nil, errors.New("the private key is malformed")
	}
	keys, err := verifyKeyChain(keyFile.Public)
	if err != nil {
		return nil, err
	}
	if keys[len(keys)-1].KeyHash() != signer.KeyHash() {
		return nil, errors.New("the private key does not belong to the public one")
	}
	return &Signer{keyFile, signer}, nil
}

// RotateKey generates the successor of s, with a handover that both keys have signed.
func (s *Signer) RotateKey() (*Signer, error) {
	next, err := generateSigner(s.signer.Name())
	if err != nil {
		return nil, err
	}
	handover := schemas.KeyHandover{Old: s.Public.Key, New: next.Public.Key}
	handover.ByOld, handover.ByNew = s.signMessage(formatHandoverMessage(handover)), next.signMessage(formatHandoverMessage(handover))
	next.Public.Handovers = append(slices.Clip(s.Public.Handovers), handover)
	return next, nil
}

// signMessage returns a base64 signature. For domain separation, message must not
// parse as a checkpoint, and its first line must name its type.
func (s *Signer) signMessage(message string) string {
	signature, _ := s.signer.Sign([]byte(message)) // Ed25519 never fails.
	return base64.StdEncoding.EncodeToString(signature)
}

// SignCheckpoint signs tree.
func (s *Signer) SignCheckpoint(tree tlog.Tree) schemas.Checkpoint {
	origin := s.signer.Name()
	text, _ := note.Sign(&note.Note{Text: formatCheckpointBody(origin, tree)}, s.signer) // It fails only for a name that note.NewSigner rejects.
	return schemas.Checkpoint{Text: string(text), Origin: origin, Size: tree.N, Root: tree.Hash.String()}
}
