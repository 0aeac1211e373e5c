package deploy

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/devir-dev/devir/internal/testing/expect"
)

func TestEveryComposeServiceHasAnInitProcess(t *testing.T) {
	content, err := os.ReadFile("compose.yaml")
	expect.NoError(t, err)
	var compose struct{ Services map[string]map[string]any }
	expect.NoError(t, yaml.Unmarshal(content, &compose))
	expect.Equal(t, "services", len(compose.Services), 14)
	for name, service := range compose.Services {
		expect.Equal[any](t, name+"'s init", service["init"], true)
	}
}

func TestDockerignoreKeepsEveryDirectoryThatTheBinaryNeeds(t *testing.T) {
	ignore, err := os.ReadFile("Dockerfile.dockerignore")
	if err != nil {
		t.Fatal(err)
	}
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../cmd/devir").Output()
	if err != nil {
		t.Fatal(err)
	}
	sent, own := strings.Split(string(ignore), "\n"), 0
	for name := range strings.FieldsSeq(string(packages)) {
		path, ours := strings.CutPrefix(name, "github.com/devir-dev/devir/")
		if !ours {
			continue
		}
		own++
		if directory, _, _ := strings.Cut(path, "/"); !slices.Contains(sent, "!"+directory) {
			t.Errorf("Dockerfile.dockerignore leaves out %s", path)
		}
	}
	if own == 0 {
		t.Fatal("none of the packages is this module's")
	}
}
