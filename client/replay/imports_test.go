package replay_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
)

func TestPackageLinksNeitherBboltNorPolicyCompiler(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	expect.NoError(t, err)
	dependencies := strings.Fields(string(output))
	expect.Equal(t, "core/state is listed", slices.Contains(dependencies, "github.com/devir-dev/devir/internal/core/state"), true)
	for _, path := range dependencies {
		for _, forbidden := range []string{"/bbolt", "/internal/policy", "/cel-go"} {
			if strings.Contains(path, forbidden) {
				t.Errorf("client/replay depends on %s", path)
			}
		}
	}
}
