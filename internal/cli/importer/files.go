package importer

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/policy"
)

const orgPath = "org.yaml"

// importRecord is the content of imported.json: each operation that an import has seen in the policy, by folded name.
type importRecord map[string]recordedOperation

type recordedOperation struct {
	IsReadOnly bool `json:"read_only"`
	// Fields has the formatFieldKey of each field.
	Fields []string `json:"fields"`
}

// readFiles returns no files if directory has no organisation yet.
func readFiles(directory string) (policy.Files, error) {
	_, orgErr := os.Stat(filepath.Join(directory, orgPath))
	files, err := policy.ReadDir(directory)
	if errors.Is(orgErr, fs.ErrNotExist) && !errors.As(err, new(policy.Problems)) {
		if _, agentsErr := os.Stat(filepath.Join(directory, "agents")); errors.Is(agentsErr, fs.ErrNotExist) {
			return policy.Files{}, nil
		}
	}
	return files, err
}

// findPolicyPath returns the path of agent's policy.md, whose directory may differ from the id in letter case.
func (im *importer) findPolicyPath(agent string) string {
	expected := "agents/" + agent + "/policy.md"
	for existing := range im.files {
		if strings.EqualFold(existing, expected) {
			return existing
		}
	}
	return expected
}

func (im *importer) getRecordPath() string {
	return path.Join(path.Dir(im.findPolicyPath(im.report.Agent)), "imported.json")
}

// readRecord ignores the record of a policy that has been deleted, so that deleting policy.md starts again.
func (im *importer) readRecord() error {
	im.record = importRecord{}
	name := filepath.Join(im.options.Directory, im.getRecordPath())
	data, err := os.ReadFile(name)
	if im.isNewPolicy || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var stored importRecord
	if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w; restore it, or delete it to have deleted skills offered again", name, err)
	}
	maps.Copy(im.record, stored)
	return nil
}

// writeChanges writes each file that differs from before: the policies, then org.yaml, then the record.
func (im *importer) writeChanges(before policy.Files) error {
	for _, name := range slices.Sorted(maps.Keys(im.files)) {
		if im.files[name] != before[name] {
			im.report.Files = append(im.report.Files, name)
		}
	}
	if im.options.DryRun {
		return nil
	}
	for _, name := range im.report.Files {
		if err := replaceFile(filepath.Join(im.options.Directory, name), []byte(im.files[name])); err != nil {
			return err
		}
	}
	record, err := json.Marshal(im.record, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	return replaceFile(filepath.Join(im.options.Directory, im.getRecordPath()), append(record, '\n'))
}

// replaceFile writes name atomically. It follows a symbolic link, and keeps the permissions of an existing file.
func replaceFile(name string, data []byte) error {
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(name); err == nil {
		mode = info.Mode().Perm()
		name, err = filepath.EvalSymlinks(name)
		if err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(name), ".import-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return fmt.Errorf("writing %s: %w", name, err)
	}
	return os.Rename(file.Name(), name)
}

// editText applies edit to text with LF line endings, and restores CRLF afterwards.
func editText(text string, edit func(string) (string, error)) (string, error) {
	lineEnding := "\n"
	if strings.Contains(text, "\r\n") {
		lineEnding = "\r\n"
	}
	normalized := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	if !strings.HasSuffix(normalized, "\n") {
		normalized += "\n"
	}
	edited, err := edit(normalized)
	if err != nil || edited == normalized {
		return text, err
	}
	return strings.ReplaceAll(edited, "\n", lineEnding), nil
}
