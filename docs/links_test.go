// Package docs holds the manual, and a test of its links.
package docs

import (
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/devir-dev/devir/internal/testing/expect"
)

var (
	codeBlockPattern = regexp.MustCompile("(?ms)^```.*?^```")
	codeSpanPattern  = regexp.MustCompile("`[^`\n]*`")
	linkPattern      = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	headingPattern   = regexp.MustCompile(`(?m)^#+ (.+)$`)
	// sourcePathPattern matches a path of this repository in a code span.
	sourcePathPattern = regexp.MustCompile("`((?:internal|services|cmd|client|schemas|test|deploy)/[\\w./-]+)`")
)

// readWithoutCodeBlocks returns a Markdown file's text without its fenced code blocks.
func readWithoutCodeBlocks(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	expect.NoError(t, err)
	return codeBlockPattern.ReplaceAllString(string(text), "")
}

// listAnchors returns the fragment that GitHub generates for each heading of a Markdown file.
func listAnchors(t *testing.T, path string) (anchors []string) {
	t.Helper()
	for _, heading := range headingPattern.FindAllStringSubmatch(readWithoutCodeBlocks(t, path), -1) {
		anchors = append(anchors, strings.Map(func(r rune) rune {
			switch {
			case r == ' ':
				return '-'
			case r == '-', r == '_', unicode.IsLetter(r), unicode.IsDigit(r):
				return unicode.ToLower(r)
			}
			return -1
		}, heading[1]))
	}
	return anchors
}

func listMarkdownFiles(t *testing.T) (paths []string) {
	t.Helper()
	expect.NoError(t, filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && slices.Contains([]string{"node_modules", "testdata", "dist", ".git"}, entry.Name()) && entry.IsDir() {
			return fs.SkipDir
		}
		if filepath.Ext(path) == ".md" {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func TestRelativeLinksResolve(t *testing.T) {
	linkCount := 0
	for _, page := range listMarkdownFiles(t) {
		prose := codeSpanPattern.ReplaceAllString(readWithoutCodeBlocks(t, page), "")
		for _, match := range linkPattern.FindAllStringSubmatch(prose, -1) {
			link, err := url.Parse(match[1])
			expect.NoError(t, err)
			if link.IsAbs() {
				continue
			}
			linkCount++
			target := page
			if link.Path != "" {
				target = filepath.Join(filepath.Dir(page), link.Path)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", page, link, err)
			} else if link.Fragment != "" && !slices.Contains(listAnchors(t, target), link.Fragment) {
				t.Errorf("%s links to %s, but %s has no such heading", page, link, target)
			}
		}
	}
	if linkCount == 0 {
		t.Fatal("found no relative link")
	}
}

func TestSourcePathsExist(t *testing.T) {
	for _, page := range listMarkdownFiles(t) {
		for _, match := range sourcePathPattern.FindAllStringSubmatch(readWithoutCodeBlocks(t, page), -1) {
			if _, err := os.Stat(filepath.Join("..", match[1])); err != nil {
				t.Errorf("%s names %s: %v", page, match[1], err)
			}
		}
	}
}
