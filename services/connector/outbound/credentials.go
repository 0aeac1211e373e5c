package outbound

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

const (
	// EnvPrefix followed by a credential's name in upper case is the environment variable that holds it.
	EnvPrefix = "DEVIR_CREDENTIAL_"
	// CredentialsDir is the subdirectory of the data directory with a file for each credential that no variable holds.
	CredentialsDir = "credentials"
	// a2aEnvPrefix and a2aCredentialsDir are documented alternatives to EnvPrefix and CredentialsDir, for any protocol.
	a2aEnvPrefix, a2aCredentialsDir = "DEVIR_A2A_", "a2a-credentials"
	// minTokenLength keeps a token from matching ordinary words when it is redacted from replies.
	minTokenLength = 8
)

// readCredential returns the token of the named credential, or "" if name is empty. It is called for each request,
// so that a file can be replaced at any time. No error quotes the token.
//
// Whoever applies org.yaml chooses both name and the agent's URL. So name selects only within
// EnvPrefix and CredentialsDir, and each credential states the one origin to which it may be sent.
func readCredential(dataDir, name, origin string) (string, error) {
	if name == "" {
		return "", nil
	}
	value, err := lookupCredential(dataDir, name)
	if err != nil {
		return "", err
	}
	fields := strings.Fields(strings.TrimPrefix(value, "\ufeff"))
	if len(fields) != 2 || len(fields[1]) < minTokenLength {
		return "", fmt.Errorf("the credential %s must be its server's URL, a space, and a token of at least %d characters", name, minTokenLength)
	}
	if u, err := url.Parse(fields[0]); err != nil || FormatOrigin(u) != origin {
		return "", fmt.Errorf("the credential %s is not for %s", name, origin)
	}
	return fields[1], nil
}

// lookupCredential returns the value of the credential's environment variable, or else the content of its file.
func lookupCredential(dataDir, name string) (string, error) {
	suffix := strings.ToUpper(name)
	value := cmp.Or(os.Getenv(EnvPrefix+suffix), os.Getenv(a2aEnvPrefix+suffix))
	if value != "" {
		return value, nil
	}
	for _, directory := range []string{CredentialsDir, a2aCredentialsDir} {
		text, err := os.ReadFile(filepath.Join(dataDir, directory, name))
		if err == nil {
			return string(text), nil
		}
	}
	return "", fmt.Errorf("the credential %s is not in $%s or $%s, or a readable file in the data directory's %s or %s",
		name, EnvPrefix+suffix, a2aEnvPrefix+suffix, CredentialsDir, a2aCredentialsDir)
}
