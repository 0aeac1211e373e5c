package apidoc

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/protocol/constraint"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

const repositoryRoot = "../../.."

var update = flag.Bool("update", false, "write the generated files")

func TestGenerateMatchesCommittedFiles(t *testing.T) {
	files, err := Generate(repositoryRoot)
	if err != nil {
		t.Fatalf("%v\nThen run: go test ./internal/tools/apidoc -update", err)
	}
	for name, expected := range files {
		path := filepath.Join(repositoryRoot, name)
		switch got, _ := os.ReadFile(path); {
		case bytes.Equal(got, expected):
		case !*update:
			t.Errorf("%s is stale. Run: go test ./internal/tools/apidoc -update", name)
		default:
			if err := os.WriteFile(path, expected, 0o644); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestGenerateReportsMissingTableEntries(t *testing.T) {
	allEvents, allFeeds := eventDocs, feeds
	defer func() { eventDocs, feeds = allEvents, allFeeds }()
	eventDocs, feeds = eventDocs[1:], feeds[1:]

	_, err := Generate(repositoryRoot)
	for _, name := range []string{string(schemas.RequestSubmitted), string(schemas.PushOffered)} {
		if err == nil || !strings.Contains(err.Error(), name+" is not described") {
			t.Errorf("got the error %v, expected one that names %s", err, name)
		}
	}
}

func TestValidatedEnumsMatchDeclaredConstants(t *testing.T) {
	source, err := readSource(filepath.Join(repositoryRoot, "schemas"))
	expect.NoError(t, err)
	for enumType, values := range constraint.EnumValues {
		expect.Equal(t, "constraint.EnumValues of "+enumType.Name(), strings.Join(values, " "), strings.Join(source.describeEnum(enumType.Name()).Enum, " "))
	}
}
