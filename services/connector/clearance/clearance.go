// Package clearance signs the Devir-Clearance header of outbound requests, and publishes the key that verifies it.
//
// A clearance is a JWT, signed with ES256, for one HTTP request to one agent. Every clearance has
// iss, aud, iat, exp, jti, method, path and body_sha256. One for a request that is made for a job also has
// delegation, attempt, skill, requester, originator, approvers and input_sha256. docs/connectors.md defines them.
package clearance

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/devir-dev/devir/schemas"
)

const (
	// Header is the name of the request header that carries a clearance.
	Header = "Devir-Clearance"
	// KeySetPath is where each gateway serves its Signer.
	KeySetPath = "/.well-known/jwks.json"

	issuer   = "devir"
	lifetime = time.Minute
	// keyDerivationLabel separates the signing key from any other use of the secret. Changing it changes every deployment's key.
	keyDerivationLabel = "devir clearance ES256 key 1"
)

// Signer signs clearances, and serves its public key as a JWK Set.
type Signer struct {
	key *ecdsa.PrivateKey
	// keyID is the RFC 7638 thumbprint of the public key.
	keyID  string
	keySet []byte
}

// NewSigner derives the signing key from secret with HKDF, so all processes that share secret have one key.
func NewSigner(secret string) (*Signer, error) {
	if secret == "" {
		return nil, errors.New("derive the clearance key: the secret is empty")
	}
	scalar, deriveErr := hkdf.Key(sha256.New, []byte(secret), nil, keyDerivationLabel, 32)
	key, parseErr := ecdsa.ParseRawPrivateKey(elliptic.P256(), scalar)
	if err := errors.Join(deriveErr, parseErr); err != nil {
		return nil, fmt.Errorf("derive the clearance key: %w", err)
	}
	point, err := key.PublicKey.Bytes() // It is 0x04, x and y.
	if err != nil {
		return nil, err
	}
	encode := base64.RawURLEncoding.EncodeToString
	members := fmt.Sprintf(`"crv":"P-256","kty":"EC","x":%q,"y":%q`, encode(point[1:33]), encode(point[33:]))
	thumbprint := sha256.Sum256([]byte("{" + members + "}"))
	keyID := encode(thumbprint[:])
	return &Signer{key, keyID, fmt.Appendf(nil, `{"keys":[{%s,"alg":"ES256","use":"sig","kid":%q}]}`+"\n", members, keyID)}, nil
}

// ServeHTTP writes the JWK Set.
func (s *Signer) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "public, max-age=60")
	_, _ = w.Write(s.keySet)
}

type jobClaimsKey struct{}

// WithJob returns a context in which each request is signed as one for job, as its worker sees it.
func WithJob(ctx context.Context, job *schemas.Delegation) context.Context {
	originator := job.From
	if len(job.Chain) > 0 {
		originator = job.Chain[0]
	}
	claims := jwt.MapClaims{
		"delegation": job.ID, "attempt": job.Attempt, "skill": job.Skill, "requester": job.From, "originator": originator,
		"approvers": append([]string{}, job.ApprovedBy...), "input_sha256": hashInput(job.Input),
	}
	if job.Verdict != nil && job.Verdict.Observed != nil && len(job.Verdict.Observed.Causes) > 0 {
		claims["observed"] = job.Verdict.Observed.Kind
	}
	return context.WithValue(ctx, jobClaimsKey{}, claims)
}

// hashInput returns the hexadecimal SHA-256 of the RFC 8785 form of input. An absent input is the empty object.
func hashInput(input jsontext.Value) string {
	canonical := jsontext.Value("{}")
	if len(input) > 0 {
		canonical = input.Clone()
		_ = canonical.Canonicalize() // It fails only for invalid JSON, which no cleared input is.
	}
	digest := sha256.Sum256(canonical)
	return hex.EncodeToString(digest[:])
}

// SignRequest sets Header on req, with the audience agent and the job in req's context. If req has a body, it must have GetBody.
func (s *Signer) SignRequest(req *http.Request, agent string) error {
	bodyDigest, err := hashBody(req)
	if err != nil {
		return fmt.Errorf("hash the request's body: %w", err)
	}
	now := time.Now()
	claims := jwt.MapClaims{
		"iss": issuer, "aud": agent, "iat": now.Unix(), "exp": now.Add(lifetime).Unix(), "jti": rand.Text(),
		"method": req.Method, "path": req.URL.RequestURI(), "body_sha256": bodyDigest,
	}
	jobClaims, _ := req.Context().Value(jobClaimsKey{}).(jwt.MapClaims)
	maps.Copy(claims, jobClaims)
	token := jwt.NewWithClaims(jwt.SigningMethodES256, claims)
	token.Header["kid"] = s.keyID
	signed, err := token.SignedString(s.key)
	if err != nil {
		return err
	}
	req.Header.Set(Header, signed)
	return nil
}

func hashBody(req *http.Request) (string, error) {
	hash := sha256.New()
	if req.Body != nil && req.Body != http.NoBody {
		if req.GetBody == nil {
			return "", errors.New("GetBody is nil")
		}
		body, err := req.GetBody()
		if err != nil {
			return "", err
		}
		defer body.Close()
		if _, err := io.Copy(hash, body); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}
