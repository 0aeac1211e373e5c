// Package datadir manages the data directory.
//
// # Layout
//
//	FORMAT                   format version, in decimal
//	secrets.json             Secrets
//	server.json              ServerInfo; `devir up` writes it when ready and removes it on exit
//	ca.pem                   certificates that clients of this directory trust, if TLS is enabled
//	jetstream/               the embedded NATS server's store
//	checkpoint-<process>.db  see package checkpoint; <process> is "all" or <service>[-<instance>]
//	watermark-<process>      see Watermark
//	trail-<process>/         see package segment
//	trail-key.json           the audit-writer's signing key
//	reserve                  see DiskSpace
//	migration-*-<process>    exists only during a migration; see package migration
//	restoring/               exists only during a restore
//	<service>/               one service's data directory, from `devir setup`
//
// # Invariants
//
//   - Create writes FORMAT last, so a directory that has it is initialised.
//   - Open rejects a format above Format, and modifies nothing.
//   - WriteFile is atomic and durable, and its files have mode 0600.
//   - Only the stream and IrreplaceableFiles are needed to rebuild the state.
package datadir

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Format is the version of the directory's layout and of all data in it.
const Format = 2

// FormatFile is the name of the file with the directory's format version.
const FormatFile = "FORMAT"

const (
	secretsFile = "secrets.json"
	serverFile  = "server.json"
	caFile      = "ca.pem"
	streamDir   = "jetstream"
)

// AllServices is the <process> of `devir up`.
const AllServices = "all"

// RestoreDirName is the subdirectory in which a restore stages its files.
const RestoreDirName = "restoring"

// IrreplaceableFiles names the files that, unlike checkpoints and the trail, cannot be rebuilt from the stream.
var IrreplaceableFiles = []string{FormatFile, TrailKeyFile}

// Dir is an open data directory.
type Dir struct {
	// Path is absolute.
	Path string
	// Format is the version in the directory's FormatFile.
	Format  int
	Secrets Secrets
}

// Create opens the data directory at path, and first initialises it if it is new.
func Create(path string) (*Dir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("creating the data directory: %w", err)
	}
	if pathExists(filepath.Join(path, RestoreDirName)) {
		return nil, fmt.Errorf("a restore into %s has not finished: wait for it, or empty the directory and restore again", path)
	}
	if pathExists(filepath.Join(path, FormatFile)) {
		if _, err := readFormat(path); err != nil {
			return nil, err
		}
		if err := (&Dir{Path: path}).createSecrets(); err != nil {
			return nil, err
		}
		return Open(path)
	}
	if pathExists(filepath.Join(path, streamDir)) {
		return nil, fmt.Errorf("%s holds a stream but no %s file, so Devir cannot tell how to read it: restore that file, or use an empty directory", path, FormatFile)
	}
	// FormatFile is written last, so that an interrupted initialisation is repeated.
	d := &Dir{Path: path}
	if err := d.createSecrets(); err != nil {
		return nil, err
	}
	if err := d.UpgradeFormat(); err != nil {
		return nil, err
	}
	return Open(path)
}

// Open opens an existing data directory. It modifies nothing.
func Open(path string) (*Dir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	format, err := readFormat(path)
	if err != nil {
		return nil, err
	}
	d := &Dir{Path: path, Format: format}
	return d, d.readJSON(secretsFile, &d.Secrets)
}

// UpgradeFormat marks the directory with the current Format, so that older releases refuse it.
// Call it before removing anything that they need.
func (d *Dir) UpgradeFormat() error {
	if d.Format == Format {
		return nil
	}
	d.Format = Format
	return d.WriteFile(FormatFile, fmt.Appendln(nil, Format))
}

func readFormat(path string) (int, error) {
	text, err := os.ReadFile(filepath.Join(path, FormatFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, fmt.Errorf("%s is not a Devir data directory: `devir up` or `devir setup` makes one", path)
	}
	if err != nil {
		return 0, err
	}
	format, err := strconv.Atoi(strings.TrimSpace(string(text)))
	switch {
	case err != nil || format < 1:
		return 0, fmt.Errorf("%s does not hold a format version: restore it from a backup", filepath.Join(path, FormatFile))
	case format > Format:
		return 0, fmt.Errorf("%s has format %d, and this release reads up to format %d: use a newer devir. Nothing was changed", path, format, Format)
	}
	return format, nil
}

// HasFile reports whether d has an entry called name.
func (d *Dir) HasFile(name string) bool { return pathExists(d.FilePath(name)) }

// HasEmbeddedStore reports whether a NATS server has stored its data in d itself.
func (d *Dir) HasEmbeddedStore() bool { return d.HasFile(streamDir) }

// FilePath returns the path of name in d.
func (d *Dir) FilePath(name string) string { return filepath.Join(d.Path, name) }

// CheckpointPath returns the path of the checkpoint of processName.
func (d *Dir) CheckpointPath(processName string) string {
	return d.FilePath("checkpoint-" + processName + ".db")
}

// TrailDirPath returns the directory of the trail of processName.
func (d *Dir) TrailDirPath(processName string) string { return d.FilePath("trail-" + processName) }

// TrailKeyFile is the name of the file with the audit-writer's signing key. Unlike the trail, it cannot be rebuilt.
const TrailKeyFile = "trail-key.json"

// IssuedSizesFile is the name of the file with the sizes of the checkpoints that the audit-writer signed last.
const IssuedSizesFile = "issued-checkpoints"

// WriteFile atomically and durably replaces the file name in d, with mode 0600.
func (d *Dir) WriteFile(name string, data []byte) error {
	return d.writeAtomically(name, data, os.Rename)
}

// writeAtomically writes and syncs a temporary file, and calls install to give it its name.
func (d *Dir) writeAtomically(name string, data []byte, install func(from, to string) error) error {
	f, err := os.CreateTemp(d.Path, name+".*.tmp")
	if err != nil {
		return fmt.Errorf("writing %s: %w", d.FilePath(name), err)
	}
	defer os.Remove(f.Name())
	_, err = f.Write(data)
	err = errors.Join(err, f.Sync(), f.Close())
	if err == nil {
		err = install(f.Name(), d.FilePath(name))
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", d.FilePath(name), err)
	}
	if dir, err := os.Open(d.Path); err == nil {
		// Windows cannot sync a directory, and does not need to.
		_ = dir.Sync()
		return dir.Close()
	}
	return nil
}

func (d *Dir) readJSON(name string, target any) error {
	data, err := os.ReadFile(d.FilePath(name))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, target); err != nil {
		return fmt.Errorf("reading %s: %w", d.FilePath(name), err)
	}
	return nil
}

func marshalIndented[T any](value T) ([]byte, error) {
	data, err := json.Marshal(value, jsontext.WithIndent("  "))
	return append(data, '\n'), err
}

func pathExists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
