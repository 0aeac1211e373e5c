package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/devir-dev/devir/examples"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/testing/expect"
)

var policyDocBlock = regexp.MustCompile("(?ms)^```(\\w*)(?: (file|append)=(\\S+))?\n(.*?)^```$")

// TestPolicyDocs follows each page as a reader would. A block marked file= or
// append= is saved, and each command of a console block must print what the page shows.
func TestPolicyDocs(t *testing.T) {
	for _, page := range []string{"policy-guide.md", "policy-reference.md"} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			dir, files, commands := t.TempDir(), map[string]string{}, 0
			for _, block := range policyDocBlock.FindAllStringSubmatch(readPolicyDoc(t, page), -1) {
				switch language, mode, path, text := block[1], block[2], filepath.Join(dir, block[3]), block[4]; {
				case mode != "":
					if mode == "append" {
						text = files[path] + "\n" + text
					}
					files[path] = text
					savePolicyDocFile(t, path, text)
				case language == "console":
					commands += runPolicyDocSession(t, dir, text)
				default:
					t.Errorf("nothing runs this block:\n%s", text)
				}
			}
			if commands == 0 {
				t.Error("the page has no commands")
			}
			if page == "policy-guide.md" {
				requireSupportExample(t, filepath.Join(dir, "shop"))
			}
		})
	}
}

// requireSupportExample checks that dir has the same files as the example organisation `support`.
func requireSupportExample(t *testing.T, dir string) {
	t.Helper()
	actual, err := policy.ReadDir(dir)
	expect.NoError(t, err)
	expected := examples.LoadOrg("support")
	expect.Equal(t, "file count", len(actual), len(expected))
	for path, text := range expected {
		expect.Equal(t, path, actual[path], text)
	}
}

func readPolicyDoc(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + page)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func savePolicyDocFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func runPolicyDocSession(t *testing.T, dir, session string) int {
	t.Helper()
	steps := strings.Split("\n"+session, "\n$ ")[1:]
	for _, step := range steps {
		command, expected, _ := strings.Cut(step, "\n")
		cmd := exec.CommandContext(t.Context(), "sh", "-c", command)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GORACE=atexit_sleep_ms=0")
		got, err := cmd.CombinedOutput()
		if strings.TrimSpace(string(got)) != strings.TrimSpace(expected) {
			t.Errorf("$ %s (%v)\n%s\nThe page shows:\n%s", command, err, got, expected)
		}
	}
	return len(steps)
}

func TestPolicyReferenceListsEveryKeyword(t *testing.T) {
	page := readPolicyDoc(t, "policy-reference.md")
	for _, word := range keyword.ListAll() {
		if pair := "`" + word.English + "` " + word.Turkish; !strings.Contains(page, pair) {
			t.Errorf("the reference lacks %s", pair)
		}
	}
}
