// Package starter embeds the minimal organisation that `devir init` writes.
package starter

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

//go:embed files
var embeddedFiles embed.FS

// WriteFiles writes the organisation to dir, which it creates if needed, and returns the files' paths.
// It writes nothing if dir already has an org.yaml or an agents directory.
func WriteFiles(dir string) ([]string, error) {
	for _, name := range []string{"org.yaml", "agents"} {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return nil, fmt.Errorf("%s already exists, so nothing was written; choose another directory", filepath.Join(dir, name))
		}
	}
	files, err := fs.Sub(embeddedFiles, "files")
	if err != nil {
		return nil, err
	}
	policies, err := fs.Glob(files, "agents/*/policy.md")
	if err != nil {
		return nil, err
	}
	paths := append([]string{"org.yaml"}, policies...)
	for i, path := range paths {
		paths[i] = filepath.Join(dir, path)
	}
	return paths, os.CopyFS(dir, files)
}
