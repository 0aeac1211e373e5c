package console

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json/v2"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"

	"github.com/devir-dev/devir/internal/server/app"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/services/gateway/console"
)

type claims = map[string]any

// providerProfile is a provider's documented layout, and the claims that it puts in every ID token.
type providerProfile struct {
	issuerPath, userinfoPath string
	tokenClaims              claims
}

var (
	// Entra ID has an issuer for each tenant, and serves userinfo from Microsoft Graph. It never sends email_verified.
	entraID = providerProfile{"/7f3c1a52/v2.0", "/oidc/userinfo", claims{"ver": "2.0", "tid": "7f3c1a52", "preferred_username": "manager@example.com"}}
	// Okta's ID token in the code flow has email, and leaves email_verified to userinfo.
	okta = providerProfile{"/oauth2/default", "/oauth2/default/v1/userinfo", claims{"ver": 1, "amr": []string{"pwd"}}}
)

// signInCase holds the provider's claims for one account, and the expected outcome.
type signInCase struct {
	name string
	// The userinfo endpoint fails if userinfo is nil.
	idToken, userinfo claims
	// expectedLog is part of the logged refusal. It is empty if the sign-in must succeed.
	expectedLog string
}

// stubProvider serves the authorization code flow with PKCE for one client.
type stubProvider struct {
	providerProfile
	t    *testing.T
	url  string
	keys *mockoidc.Keypair

	mu            sync.Mutex
	account       signInCase
	authorization url.Values
}

const stubAccessToken = "opaque-access-token"

func startStubProvider(t *testing.T, profile providerProfile) *stubProvider {
	keys, err := mockoidc.DefaultKeypair()
	expect.NoError(t, err)
	p := &stubProvider{providerProfile: profile, t: t, keys: keys}
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *stubProvider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	var err error
	switch r.URL.Path {
	case p.issuerPath + "/.well-known/openid-configuration":
		err = json.MarshalWrite(w, claims{
			"issuer": p.url + p.issuerPath, "authorization_endpoint": p.url + "/authorize", "token_endpoint": p.url + "/token",
			"jwks_uri": p.url + "/keys", "userinfo_endpoint": p.url + p.userinfoPath, "id_token_signing_alg_values_supported": []string{"RS256"},
		})
	case "/keys":
		var keys []byte
		keys, err = p.keys.JWKS()
		_, _ = w.Write(keys)
	case "/authorize":
		p.authorization = r.URL.Query()
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+url.Values{"code": {"code"}, "state": {r.FormValue("state")}}.Encode(), http.StatusFound)
	case "/token":
		err = p.serveToken(w, r)
	case p.userinfoPath:
		if r.Header.Get("Authorization") != "Bearer "+stubAccessToken || p.account.userinfo == nil {
			http.Error(w, "cannot use "+r.Header.Get("Authorization"), http.StatusUnauthorized)
			return
		}
		err = json.MarshalWrite(w, p.account.userinfo)
	}
	if err != nil {
		p.t.Errorf("serving %s: %v", r.URL.Path, err)
	}
}

func (p *stubProvider) serveToken(w http.ResponseWriter, r *http.Request) error {
	digest := sha256.Sum256([]byte(r.FormValue("code_verifier")))
	if base64.RawURLEncoding.EncodeToString(digest[:]) != p.authorization.Get("code_challenge") {
		w.WriteHeader(http.StatusBadRequest)
		return json.MarshalWrite(w, claims{"error": "invalid_grant"})
	}
	payload := jwt.MapClaims{
		"iss": p.url + p.issuerPath, "aud": "devir", "sub": "1", "nonce": p.authorization.Get("nonce"), "exp": time.Now().Add(time.Hour).Unix(),
	}
	maps.Copy(payload, p.tokenClaims)
	maps.Copy(payload, p.account.idToken)
	signed, err := p.keys.SignJWT(payload)
	if err != nil {
		return err
	}
	return json.MarshalWrite(w, claims{"token_type": "Bearer", "expires_in": 3600, "access_token": stubAccessToken, "id_token": signed})
}

func runSignInCases(t *testing.T, profile providerProfile, cases []signInCase) {
	t.Parallel()
	provider := startStubProvider(t, profile)
	logFile, err := os.Create(filepath.Join(t.TempDir(), "log"))
	expect.NoError(t, err)
	t.Cleanup(func() { logFile.Close() })
	readLog := func() string {
		text, err := os.ReadFile(logFile.Name())
		expect.NoError(t, err)
		return string(text)
	}
	e := startServerWithConfig(t, app.Config{
		Logger:  slog.New(slog.NewTextHandler(logFile, nil)),
		Console: console.Config{OIDC: console.OIDC{Issuer: provider.url + profile.issuerPath, ClientID: "devir", Secret: "secret"}},
	})
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			provider.mu.Lock()
			provider.account = c
			provider.mu.Unlock()
			earlierLog, b := readLog(), newBrowser(e)
			b.getPage("/signin/oidc").requirePath("/signin/oidc/callback").submitForm("/signin/oidc")
			expect.Equal(t, "has a session", b.getSessionToken() != "", c.expectedLog == "")
			if c.expectedLog != "" {
				expect.Contains(t, strings.TrimPrefix(readLog(), earlierLog), "sign-in was refused", c.expectedLog)
			}
		})
	}
	expect.NotContains(t, readLog(), stubAccessToken)
}

func TestSignInWithEntraID(t *testing.T) {
	const email = "manager@example.com"
	graph := claims{"sub": "1", "email": email}
	runSignInCases(t, entraID, []signInCase{
		{"verified domain", claims{"email": email, "xms_edov": true}, nil, ""},
		{"verified domain as text", claims{"email": email, "xms_edov": "1"}, nil, ""},
		{"unverified domain", claims{"email": email, "xms_edov": false}, graph, "xms_edov is false"},
		{"optional claim not configured", claims{"email": email}, graph, "add the optional claims"},
		{"only preferred_username", claims{"xms_edov": true}, graph, "neither the ID token nor userinfo"},
		{"contradictory claims", claims{"email": email, "xms_edov": true, "email_verified": false}, graph, "email_verified is false"},
		{"claim of another type", claims{"email": email, "xms_edov": []bool{true}}, graph, "xms_edov is [true]"},
		{"another tenant", claims{"email": email, "xms_edov": true, "iss": "https://login.example/other/v2.0"}, graph, "different provider"},
	})
}

func TestSignInWithOkta(t *testing.T) {
	const email = "manager@example.com"
	thinToken, verified := claims{"email": email}, claims{"sub": "1", "email": email, "email_verified": true}
	runSignInCases(t, okta, []signInCase{
		{"verified at userinfo", thinToken, verified, ""},
		{"address only at userinfo", nil, verified, ""},
		{"verified as text at userinfo", thinToken, claims{"sub": "1", "email": email, "email_verified": "true"}, ""},
		{"verified as text in the token", claims{"email": email, "email_verified": "true"}, nil, ""},
		{"unverified at userinfo", thinToken, claims{"sub": "1", "email": email, "email_verified": false}, "email_verified is false"},
		{"unverified as text in the token", claims{"email": email, "email_verified": "false"}, verified, "email_verified is false"},
		{"claim in another letter case", claims{"email": email, "Email_Verified": true}, claims{"sub": "1"}, "neither the ID token nor userinfo"},
		{"another address at userinfo", thinToken, claims{"sub": "1", "email": "desk@example.com", "email_verified": true}, "but userinfo verifies"},
		{"another subject at userinfo", thinToken, claims{"sub": "2", "email": email, "email_verified": true}, "userinfo is for subject"},
		{"userinfo fails", thinToken, nil, "401 Unauthorized"},
		{"unknown address", nil, claims{"sub": "1", "email": "nobody@example.com", "email_verified": true}, "0 people in org.yaml"},
	})
}
