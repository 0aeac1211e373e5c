package policy

import (
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/devir-dev/devir/internal/org/source"
)

// findMisnamedFile returns a Problem if the missing file at relativePath exists under a similar name: another
// letter case, another extension or a typo, such as Policy.md, policy.md.txt or org.yml. Otherwise it returns nil.
func findMisnamedFile(root, relativePath string) Problems {
	directory, expectedName := path.Split(relativePath)
	expectedStem, _, _ := strings.Cut(expectedName, ".")
	entries, _ := os.ReadDir(filepath.Join(root, directory)) // The caller reports the file as missing.
	for _, entry := range entries {
		stem, _, _ := strings.Cut(entry.Name(), ".")
		if entry.Name() != expectedName && entry.IsDir() == (expectedName == expectedStem) && source.FindNearestName(stem, []string{expectedStem}) != "" {
			return Problems{{
				File:    strings.ToValidUTF8(directory+entry.Name(), "?"),
				Message: "this is not read, because its name is not exactly " + source.QuoteText(expectedName),
				Fix:     "rename it to " + source.QuoteText(expectedName),
			}}
		}
	}
	return nil
}
