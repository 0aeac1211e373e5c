package scenariotest

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

const stateDir = "../../core/state"

func readFiles(t *testing.T, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	expect.NoError(t, err)
	var text strings.Builder
	for _, path := range paths {
		data, err := os.ReadFile(path)
		expect.NoError(t, err)
		text.Write(data)
		text.WriteString("\n")
	}
	return text.String()
}

// readExpectedOutput returns the expected output of all the state machine's scenario files.
func readExpectedOutput(t *testing.T) string {
	t.Helper()
	var output strings.Builder
	for _, b := range parseBlocks(readFiles(t, stateDir+"/testdata/*.txt")) {
		output.WriteString(b.expected + "\n")
	}
	return output.String()
}

func TestStateScenariosApplyEveryEventKind(t *testing.T) {
	applied := map[schemas.Kind]bool{}
	for line := range strings.Lines(readExpectedOutput(t)) {
		for word := range strings.FieldsSeq(line) {
			applied[schemas.Kind(word)] = applied[schemas.Kind(word)] || !strings.Contains(line, noOpPrefix)
		}
	}
	for _, kind := range schemas.ListKinds() {
		if !applied[kind] {
			t.Errorf("no file in %s/testdata expects an applied %s event", stateDir, kind)
		}
	}
}

// The reasons are read from the source, so that a new constant cannot be missed.
func TestStateScenariosShowEveryNoOpReason(t *testing.T) {
	constants := regexp.MustCompile(`(\w+) +NoOpReason = "(.+)"`).FindAllStringSubmatch(readFiles(t, stateDir+"/*.go"), -1)
	if len(constants) == 0 {
		t.Fatalf("found no NoOpReason constant in %s", stateDir)
	}
	output := readExpectedOutput(t)
	for _, constant := range constants {
		if !strings.Contains(output, noOpPrefix+constant[2]) {
			t.Errorf("no file in %s/testdata expects a no-op event with the reason %s", stateDir, constant[1])
		}
	}
}
