package schemas

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/hex"
	"strconv"
	"strings"
)

var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// CommandID returns the id of the command that caller sent under key. A request's CommandID is also its delegation's id, so a
// retry finds the same delegation.
func CommandID(caller, key string) string {
	sum := sha256.Sum256([]byte(caller + "." + key))
	return idEncoding.EncodeToString(sum[:15])
}

// AskID returns the id of the nth ask about a delegation.
func AskID(delegation string, n int) string { return delegation + "-" + strconv.Itoa(n) }

// DelegationIDFromAsk returns the delegation id within an ask's id.
func DelegationIDFromAsk(ask string) string {
	delegation, _, _ := strings.Cut(ask, "-")
	return delegation
}

// NewSecret generates the secret of a token, which follows "<id>.".
func NewSecret() string { return rand.Text() }

// HashSecret returns the SHA-256 of secret in hex. It is the only form in which a secret is sent in a command or stored.
func HashSecret(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// SplitToken splits "<id>.<secret>". ok is false if either is empty.
func SplitToken(token string) (caller, secret string, ok bool) {
	caller, secret, _ = strings.Cut(token, ".")
	return caller, secret, caller != "" && secret != ""
}

// TokenID returns the short public id of the token whose secret has this hash.
func TokenID(hash string) string { return hash[:min(12, len(hash))] }
