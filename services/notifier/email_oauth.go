package notifier

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/devir-dev/devir/internal/org/source"
)

// accessTokenSource gets and caches the access token of an XOAUTH2 login. It is safe for concurrent use.
// oauth2.ReuseTokenSource is unsuitable: it binds one context permanently, and cannot drop a revoked token.
type accessTokenSource struct {
	client clientcredentials.Config
	// refreshToken selects the refresh-token grant. If it is empty, the grant is client credentials.
	refreshToken string
	cached       atomic.Pointer[oauth2.Token]
}

// readOAuth reads the mapping under a mail channel's key oauth, and adds its secrets to parent's.
func readOAuth(parent *configSection, mapping *source.Node) *accessTokenSource {
	s := newConfigSection(parent.File, mapping, mapping.Line)
	tokens := &accessTokenSource{client: clientcredentials.Config{
		TokenURL: s.readURL(s.getRequired("token_url")).String(), ClientSecret: s.readSecret(s.getRequired("client_secret")), AuthStyle: oauth2.AuthStyleInParams,
	}}
	if n := s.getRequired("client_id"); n != nil {
		tokens.client.ClientID = s.ReadText(n)
	}
	if n := s.getOptional("scope"); n != nil {
		tokens.client.Scopes = strings.Fields(s.ReadText(n))
	}
	tokens.refreshToken = s.readSecret(s.getOptional("refresh_token"))
	s.reportUnknownKeys()
	parent.secrets = append(parent.secrets, s.secrets...)
	return tokens
}

// getToken returns the cached access token, or a new one if that has expired.
func (s *accessTokenSource) getToken(ctx context.Context) (string, error) {
	token := s.cached.Load()
	if token.Valid() {
		return token.AccessToken, nil
	}
	token, err := s.requestToken(context.WithValue(ctx, oauth2.HTTPClient, httpClient))
	if retrieveErr, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The error's own text can contain the whole response body.
		return "", fmt.Errorf("oauth.token_url answered %s: %s %s", retrieveErr.Response.Status, retrieveErr.ErrorCode, retrieveErr.ErrorDescription)
	}
	if err != nil {
		return "", fmt.Errorf("requesting an access token from oauth.token_url: %w", err)
	}
	s.cached.Store(token)
	return token.AccessToken, nil
}

func (s *accessTokenSource) requestToken(ctx context.Context) (*oauth2.Token, error) {
	if s.refreshToken == "" {
		return s.client.Token(ctx)
	}
	config := oauth2.Config{
		ClientID: s.client.ClientID, ClientSecret: s.client.ClientSecret,
		Endpoint: oauth2.Endpoint{TokenURL: s.client.TokenURL, AuthStyle: s.client.AuthStyle},
	}
	return config.TokenSource(ctx, &oauth2.Token{RefreshToken: s.refreshToken}).Token()
}

// discardToken makes the next attempt request a new token, after the mail server has refused the cached one.
func (s *accessTokenSource) discardToken() { s.cached.Store(nil) }
