package datadir

import (
	"errors"
	"io/fs"
	"os"

	"github.com/nats-io/nkeys"

	"github.com/devir-dev/devir/schemas"
)

// Secrets is the content of secrets.json. Anyone who can read all of it can act as any caller.
// No stored data depends on it, so Create generates new secrets if the file is missing.
type Secrets struct {
	// ServicePasswords holds each service's NATS password.
	ServicePasswords map[schemas.Service]string `json:"parts"`
	// Operator is the secret of the operator's token.
	Operator string `json:"operator,omitzero"`
	// Issuer is the NKey seed that signs callers' permissions, and XKey the one that encrypts auth callout requests.
	// The key that signs clearances is derived from Issuer.
	Issuer string `json:"issuer,omitzero"`
	XKey   string `json:"xkey,omitzero"`
	// Route is the password between the nodes of a cluster.
	Route string `json:"route,omitzero"`
}

// OperatorToken returns the token that a command uses when it is given --data.
func (s Secrets) OperatorToken() string { return schemas.Operator + "." + s.Operator }

// ForService returns the subset of s that service needs.
func (s Secrets) ForService(service schemas.Service) Secrets {
	subset := Secrets{ServicePasswords: map[schemas.Service]string{service: s.ServicePasswords[service]}}
	if service == schemas.Gateway {
		subset.Operator, subset.Issuer, subset.XKey = s.Operator, s.Issuer, s.XKey
	}
	return subset
}

// createSecrets never replaces an existing file, so two concurrent first startups use the same secrets.
func (d *Dir) createSecrets() error {
	if pathExists(d.FilePath(secretsFile)) {
		return nil
	}
	s := Secrets{ServicePasswords: map[schemas.Service]string{}, Operator: schemas.NewSecret(), Route: schemas.NewSecret()}
	for _, service := range schemas.Services {
		s.ServicePasswords[service] = schemas.NewSecret()
	}
	var issuerErr, xkeyErr error
	s.Issuer, issuerErr = extractSeed(nkeys.CreateAccount())
	s.XKey, xkeyErr = extractSeed(nkeys.CreateCurveKeys())
	data, err := marshalIndented(s)
	if err = errors.Join(issuerErr, xkeyErr, err); err != nil {
		return err
	}
	if err := d.writeAtomically(secretsFile, data, os.Link); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func extractSeed(keys nkeys.KeyPair, err error) (string, error) {
	if err != nil {
		return "", err
	}
	seed, err := keys.Seed()
	return string(seed), err
}

// WriteServiceDir writes a data directory inside d that has only the credential of service.
func (d *Dir) WriteServiceDir(service schemas.Service) (*Dir, error) {
	serviceDir := &Dir{Path: d.FilePath(string(service)), Secrets: d.Secrets.ForService(service)}
	secrets, err := marshalIndented(serviceDir.Secrets)
	if err = errors.Join(err, os.MkdirAll(serviceDir.Path, 0o700)); err != nil {
		return nil, err
	}
	return serviceDir, errors.Join(serviceDir.WriteFile(secretsFile, secrets), d.CopyFilesTo(serviceDir, FormatFile, serverFile, caFile))
}

// CopyFilesTo copies the named files from d to target, and skips those that d lacks.
func (d *Dir) CopyFilesTo(target *Dir, names ...string) error {
	return target.CopyFilesFrom(os.DirFS(d.Path), names...)
}

// CopyFilesFrom copies the named files from source to d, and skips those that source lacks.
func (d *Dir) CopyFilesFrom(source fs.FS, names ...string) error {
	for _, name := range names {
		data, err := fs.ReadFile(source, name)
		if err == nil {
			err = d.WriteFile(name, data)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
