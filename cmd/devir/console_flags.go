package main

import (
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/internal/loopback"
	"github.com/devir-dev/devir/internal/server/app"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway/console"
)

const envOIDCSecret = "DEVIR_OIDC_SECRET"

// consoleFlags say where people reach the console, and how they sign in.
type consoleFlags struct {
	publicURL, sessionLife, secretFile string
	oidc                               console.OIDC
}

func (f *consoleFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.publicURL, "public-url", "", "the `URL` at which people's browsers reach the console (default: that of --http-listen)")
	flags.StringVar(&f.sessionLife, "session-life", console.DefaultSessionLifetime.String(), "a sign-in to the console lasts this `DURATION`")
	flags.StringVar(&f.oidc.Issuer, "oidc-issuer", "", "let people sign in through the OpenID Connect provider at this `URL`")
	flags.StringVar(&f.oidc.ClientID, "oidc-client-id", "", "Devir's client `ID` at that provider")
	flags.StringVar(&f.secretFile, "oidc-secret-file", "", "the `FILE` that holds its client secret (default: $"+envOIDCSecret+")")
	cmd.MarkFlagsRequiredTogether("oidc-issuer", "oidc-client-id")
}

// applyTo checks the flags, reads the secret, and puts both into c.
func (f *consoleFlags) applyTo(c *app.Config) (err error) {
	if f.publicURL != "" {
		u, ok := parseSecureURL(f.publicURL)
		if !ok || strings.Trim(u.Path, "/") != "" {
			return newUsageError("--public-url takes an address with no path, such as https://devir.example.com; http is only for loopback")
		}
		c.PublicURL = u.Scheme + "://" + strings.ToLower(u.Host)
	}
	life, err := schemas.ParseDuration(f.sessionLife)
	if err != nil || time.Duration(life) < time.Second {
		return newUsageError("--session-life takes a duration of a second or more, such as 12h or 30d")
	}
	c.Console = console.Config{SessionLifetime: life, OIDC: f.oidc}
	if f.oidc.Issuer == "" {
		return nil
	}
	if _, ok := parseSecureURL(f.oidc.Issuer); !ok {
		return newUsageError("--oidc-issuer takes the provider's issuer, such as https://accounts.example.com; http is only for loopback")
	}
	secret := []byte(os.Getenv(envOIDCSecret))
	if f.secretFile != "" {
		secret, err = os.ReadFile(f.secretFile)
	}
	c.Console.OIDC.Secret = strings.TrimSpace(string(secret))
	return err
}

// parseSecureURL accepts an address to which a secret can be sent without travelling in clear.
func parseSecureURL(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.User != nil || strings.ContainsAny(text, "?#") {
		return nil, false
	}
	return u, u.Scheme == "https" || u.Scheme == "http" && loopback.IsHost(u.Hostname())
}
