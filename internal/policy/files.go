package policy

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/datatable"
	"github.com/devir-dev/devir/internal/truncate"
)

// Limits on the organisation's files.
const (
	maxOrgBytes = 1 << 20
	// MaxPolicyBytes bounds one policy.md.
	MaxPolicyBytes = 256 << 10
	maxTotalBytes  = 64 << 20
	maxAgents      = 10_000
)

const orgFile = "org.yaml"

// Files maps "org.yaml", "policy.md", each "data/<name>.csv" and each "agents/<id>/policy.md" to its text.
type Files map[string]string

// Problem is an error or a warning, with its location in a file.
type Problem = source.Problem

// Problems is the error type of Load and Compile. It lists every error that was found.
type Problems = source.Problems

func policyPath(agent string) string { return "agents/" + agent + "/policy.md" }

// agentIDFromPath returns the id in "agents/<id>/policy.md", and false for any other path.
func agentIDFromPath(path string) (string, bool) {
	id := strings.TrimSuffix(strings.TrimPrefix(path, "agents/"), "/policy.md")
	return id, path == policyPath(id) && !strings.Contains(id, "/")
}

// ReadDir reads the declared data tables, org.yaml, policy.md and each agents/<id>/policy.md under dir. It returns Problems if a file is misnamed, too large or not text.
func ReadDir(dir string) (Files, error) {
	text, err := readTextFile(filepath.Join(dir, orgFile), maxOrgBytes)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if misnamed := findMisnamedFile(dir, orgFile); misnamed != nil {
			return nil, misnamed
		}
		return nil, fmt.Errorf("%s has no org.yaml; `devir init %[1]s` writes a starter organisation", dir)
	case errors.Is(err, syscall.ENOTDIR):
		return nil, fmt.Errorf("%s is not a directory: give the directory that contains org.yaml", dir)
	case err != nil:
		return nil, err
	}
	files, size := Files{orgFile: text}, len(text)
	entries, err := os.ReadDir(filepath.Join(dir, "agents"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var misnamed Problems
	if err != nil {
		misnamed = findMisnamedFile(dir, "agents")
	}
	for _, entry := range entries {
		if entry.Type().IsRegular() || strings.HasPrefix(entry.Name(), ".") || size > maxTotalBytes || len(files) > maxAgents+1 {
			continue
		}
		path := policyPath(entry.Name())
		text, err := readTextFile(filepath.Join(dir, path), MaxPolicyBytes)
		if errors.Is(err, fs.ErrNotExist) {
			misnamed = append(misnamed, findMisnamedFile(dir, path)...)
			continue
		} else if err != nil {
			return nil, err
		}
		files[path], size = text, size+len(text)
	}
	if err := files.readOrgPolicyFile(dir); err != nil {
		return nil, err
	}
	if err := files.readTableFiles(dir); err != nil {
		return nil, err
	}
	if problems := slices.Concat(misnamed, files.validateFiles()); len(problems) > 0 {
		return nil, problems
	}
	return files, nil
}

// readTextFile reads at most limit+1 bytes, so that the caller can detect an oversized file. A byte-order mark selects the encoding.
func readTextFile(path string, limit int64) (string, error) {
	if info, err := os.Stat(path); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), limit+1))
	return string(text), err
}

// validateFiles checks the paths, sizes and encoding of files, before any is parsed.
func (files Files) validateFiles() Problems {
	var problems Problems
	size := 0
	for _, path := range slices.Sorted(maps.Keys(files)) {
		size += len(files[path])
		if p := validateFile(path, files[path]); p.Message != "" {
			p.File = truncate.BytesWithEllipsis(strings.ToValidUTF8(path, "?"), 200)
			problems = append(problems, p)
		}
	}
	if _, ok := files[orgFile]; !ok {
		problems = append(problems, Problem{File: orgFile, Message: "the file is missing", Fix: "`devir init DIR` writes a starter organisation"})
	}
	if size > maxTotalBytes || len(files) > maxAgents+1 {
		message := fmt.Sprintf("an organisation can have at most %d agents and %d MiB of files", maxAgents, maxTotalBytes>>20)
		problems = append(problems, Problem{File: orgFile, Message: message, Fix: "split it into several organisations"})
	}
	return problems
}

func validateFile(path, text string) Problem {
	limit := MaxPolicyBytes
	if path == orgFile {
		limit = maxOrgBytes
	} else if IsTablePath(path) && utf8.ValidString(path) {
		limit = datatable.MaxBytes
	} else if _, ok := agentIDFromPath(path); !ok && path != OrgPolicyFile || !utf8.ValidString(path) {
		return Problem{Message: "this is not a file of an organisation", Fix: "send only data/<name>.csv, org.yaml, policy.md and agents/<id>/policy.md"}
	}
	if len(text) > limit {
		return Problem{Message: fmt.Sprintf("the file is larger than %d KiB", limit>>10), Fix: "shorten it"}
	}
	number := 0
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			displayText := truncate.BytesWithEllipsis(strings.ToValidUTF8(strings.TrimSpace(line), "?"), 400)
			return Problem{Line: number, Text: displayText, Message: "the file is not UTF-8 text", Fix: "save it with the encoding UTF-8"}
		}
	}
	return Problem{}
}
