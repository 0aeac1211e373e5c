package console

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/truncate"
	"github.com/devir-dev/devir/schemas"
)

// OIDC identifies an OpenID Connect provider, and Devir's client registration with it.
type OIDC struct {
	Issuer, ClientID string
	// Secret is empty for a public client.
	Secret string
}

const (
	// oidcAttemptLifetime bounds the time from the redirect to the provider until the callback.
	oidcAttemptLifetime = 15 * time.Minute
	providerTimeout     = 10 * time.Second
)

var errProviderUnavailable = schemas.Errorf(schemas.CodeUnavailable, "The identity provider cannot be reached. Try again, or use a one-time link.")

// providerCache holds the provider's metadata, which is discovered on first use so that Devir can start during a provider outage.
type providerCache struct{ discovered atomic.Pointer[oidc.Provider] }

func (rc *requestContext) loadOAuthConfig() (context.Context, *oidc.Provider, *oauth2.Config, error) {
	if rc.OIDC.Issuer == "" {
		return nil, nil, nil, errPageNotFound
	}
	ctx := oidc.ClientContext(rc.ctx, &http.Client{Timeout: providerTimeout})
	p := rc.provider.discovered.Load()
	if p == nil {
		var err error
		if p, err = oidc.NewProvider(ctx, rc.OIDC.Issuer); err != nil {
			rc.log.Warn("OpenID Connect discovery failed", "issuer", rc.OIDC.Issuer, "error", err)
			return nil, nil, nil, errProviderUnavailable
		}
		rc.provider.discovered.Store(p)
	}
	return ctx, p, &oauth2.Config{
		ClientID: rc.OIDC.ClientID, ClientSecret: rc.OIDC.Secret, Endpoint: p.Endpoint(),
		RedirectURL: rc.publicURL + "/signin/oidc/callback", Scopes: []string{oidc.ScopeOpenID, "email"},
	}, nil
}

// oidcAttempt is a random secret in oidcCookie. The state, nonce and PKCE verifier derive from it, so any gateway can finish the sign-in.
type oidcAttempt string

func (a oidcAttempt) deriveState() string    { return schemas.HashSecret("state " + string(a)) }
func (a oidcAttempt) deriveNonce() string    { return schemas.HashSecret("nonce " + string(a)) }
func (a oidcAttempt) deriveVerifier() string { return schemas.HashSecret("verifier " + string(a)) }

func startOIDC(rc *requestContext) error {
	_, _, config, err := rc.loadOAuthConfig()
	if err != nil {
		return err
	}
	a := oidcAttempt(rand.Text())
	rc.setCookie(oidcCookie, string(a), oidcAttemptLifetime)
	return rc.redirectTo(config.AuthCodeURL(a.deriveState(), oidc.Nonce(a.deriveNonce()), oauth2.S256ChallengeOption(a.deriveVerifier())), "")
}

// showOIDCCallback renders a form that turns the provider's redirect, a GET, into a same-origin POST.
func showOIDCCallback(rc *requestContext) error {
	if rc.getQueryParam("code") == "" {
		rc.logOIDCRefusal(fmt.Errorf("the provider returned no code: %s: %s", truncate.RunesWithEllipsis(rc.getQueryParam("error"), 64), truncate.RunesWithEllipsis(rc.getQueryParam("error_description"), 300)))
		return rc.refuseSignIn(rc.translate("The identity provider did not sign you in."))
	}
	return rc.renderSignInPage(signInPage{Code: rc.getQueryParam("code"), State: rc.getQueryParam("state")})
}

func finishOIDC(rc *requestContext) error {
	a := oidcAttempt(rc.consumeCookie(oidcCookie))
	if a == "" || !equalConstantTime(rc.getFormValue("state"), a.deriveState()) {
		rc.logOIDCRefusal(errors.New("the state does not match the browser's cookie"))
		return rc.refuseSignIn(rc.translate("This sign-in took too long, or began in another browser. Start again."))
	}
	email, err := rc.exchangeCode(a)
	switch {
	case errors.Is(err, errProviderUnavailable), errors.Is(err, errPageNotFound):
		return err
	case errors.Is(err, errUnverifiedEmail):
		rc.logOIDCRefusal(err)
		return rc.refuseSignIn(rc.translate("The identity provider has not verified your e-mail address."))
	case err != nil:
		rc.logOIDCRefusal(err)
		return rc.refuseSignIn(rc.translate("The identity provider did not sign you in."))
	}
	snapshot, err := rc.gatewayServer.ReadGlobalState(rc.ctx)
	if err != nil {
		return err
	}
	var matches []*org.Person
	if snapshot.Org != nil {
		matches = slices.DeleteFunc(slices.Clone(snapshot.Org.People()), func(p *org.Person) bool { return !p.HasEmail(email) })
	}
	if len(matches) != 1 {
		rc.logOIDCRefusal(fmt.Errorf("%d people in org.yaml have the address %q, expected 1", len(matches), email))
		return rc.refuseSignIn(rc.translate("%s is not the address of exactly one person in the organisation.", email))
	}
	token, err := rc.gatewayServer.SignIn(matches[0].ID, rc.SessionLifetime)
	if err != nil {
		return err
	}
	return rc.startSession(token)
}

func (rc *requestContext) logOIDCRefusal(cause error) {
	rc.log.Warn("an OpenID Connect sign-in was refused", "issuer", rc.OIDC.Issuer, "error", truncate.RunesWithEllipsis(cause.Error(), 1000))
}

// exchangeCode redeems the posted authorization code, and returns the account's verified e-mail address.
func (rc *requestContext) exchangeCode(a oidcAttempt) (email string, err error) {
	ctx, p, config, err := rc.loadOAuthConfig()
	if err != nil {
		return "", err
	}
	tokens, err := config.Exchange(ctx, rc.getFormValue("code"), oauth2.VerifierOption(a.deriveVerifier()))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The error description can quote the client secret.
		return "", fmt.Errorf("the token endpoint answered %s: %s", refusal.Response.Status, refusal.ErrorCode)
	} else if err != nil {
		return "", err
	}
	signed, _ := tokens.Extra("id_token").(string)
	id, err := p.Verifier(&oidc.Config{ClientID: config.ClientID}).Verify(ctx, signed)
	if err != nil {
		return "", err
	}
	if !equalConstantTime(id.Nonce, a.deriveNonce()) {
		return "", errors.New("the ID token's nonce does not match this sign-in attempt")
	}
	return getVerifiedEmail(ctx, p, id, tokens)
}
