package console

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// errUnverifiedEmail means that the provider authenticated an account, but did not assert that it owns its address.
var errUnverifiedEmail = errors.New("the e-mail address is not verified")

// verificationClaims assert that an account owns its email claim.
// Entra ID sends xms_edov (e-mail domain owner verified), and never email_verified.
var verificationClaims = []string{"email_verified", "xms_edov"}

// claimSet holds the claims of one ID token or userinfo response. A struct would also match names in another letter case.
type claimSet map[string]any

func (c claimSet) getEmail() string {
	email, _ := c["email"].(string)
	return email
}

// checkVerification reports whether c has a verification claim. The error names one that is present and not true.
func (c claimSet) checkVerification() (present bool, err error) {
	for _, name := range verificationClaims {
		switch value := c[name]; value {
		case nil:
		case true, "true", "True", "1", 1.0:
			present = true
		default:
			return true, fmt.Errorf("%w: %s is %v for %q", errUnverifiedEmail, name, value, c.getEmail())
		}
	}
	return present, nil
}

// getVerifiedEmail returns an address only together with a verification claim from the same response.
// It asks the userinfo endpoint if the ID token lacks either, as Okta's does in the code flow.
func getVerifiedEmail(ctx context.Context, provider *oidc.Provider, idToken *oidc.IDToken, tokens *oauth2.Token) (string, error) {
	var tokenClaims claimSet
	if err := idToken.Claims(&tokenClaims); err != nil {
		return "", fmt.Errorf("decoding the ID token's claims: %w", err)
	}
	present, err := tokenClaims.checkVerification()
	tokenEmail := tokenClaims.getEmail()
	switch {
	case err != nil:
		return "", err
	case present && tokenEmail != "":
		return tokenEmail, nil
	}
	userClaims, err := fetchUserClaims(ctx, provider, idToken.Subject, tokens)
	if err != nil {
		return "", err
	}
	present, err = userClaims.checkVerification()
	email := userClaims.getEmail()
	switch {
	case err != nil:
		return "", err
	case !present || email == "":
		return "", fmt.Errorf("%w: neither the ID token nor userinfo has email with email_verified or xms_edov, for subject %q; "+
			"in Entra ID, add the optional claims email and xms_edov to the ID token", errUnverifiedEmail, idToken.Subject)
	case tokenEmail != "" && !strings.EqualFold(tokenEmail, email):
		return "", fmt.Errorf("%w: the ID token has %q, but userinfo verifies %q", errUnverifiedEmail, tokenEmail, email)
	}
	return email, nil
}

// fetchUserClaims returns no claims if the provider has no userinfo endpoint.
func fetchUserClaims(ctx context.Context, provider *oidc.Provider, subject string, tokens *oauth2.Token) (claims claimSet, err error) {
	if provider.UserInfoEndpoint() == "" {
		return nil, nil
	}
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil {
		// The error quotes the response body, which may quote the access token.
		return nil, errors.New("requesting userinfo: " + strings.ReplaceAll(err.Error(), tokens.AccessToken, "[access token]"))
	}
	// OpenID Connect Core 5.3.2 requires this comparison.
	if info.Subject != subject {
		return nil, fmt.Errorf("userinfo is for subject %q, and the ID token for %q", info.Subject, subject)
	}
	err = info.Claims(&claims)
	return claims, err
}
