package apidoc

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/devir-dev/devir/internal/testing/expect"
)

// spec is the committed files, read as a user of them would.
type spec struct {
	compiler *jsonschema.Compiler
	Channels map[string]struct {
		Address  string
		Messages map[string]struct {
			Name    string
			Payload struct {
				Ref string `yaml:"$ref"`
			}
		}
	}
}

// baseURL represents the schemas directory. Nothing is fetched from it.
const baseURL = "mem:///"

// loadSpec reads the files. With closed, an object fails if it has a member that is not documented.
func loadSpec(t *testing.T, closed bool) *spec {
	t.Helper()
	s := &spec{compiler: jsonschema.NewCompiler()}
	s.compiler.AssertFormat()
	paths, err := filepath.Glob(filepath.Join(repositoryRoot, "schemas", "json", "*.json"))
	expect.NoError(t, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		expect.NoError(t, err)
		doc := parseJSON(t, text)
		if closed {
			closeObjects(doc)
		}
		expect.NoError(t, s.compiler.AddResource(baseURL+"json/"+filepath.Base(path), doc))
	}
	text, err := os.ReadFile(filepath.Join(repositoryRoot, "schemas", "asyncapi.yaml"))
	expect.NoError(t, err)
	expect.NoError(t, yaml.Unmarshal(text, s))
	return s
}

func closeObjects(doc any) {
	for _, def := range findObject(doc, "$defs") {
		if def := findObject(def); def["type"] == "object" && def["additionalProperties"] == nil {
			def["additionalProperties"] = false
		}
	}
}

// compileSchema compiles a reference as asyncapi.yaml writes them.
func (s *spec) compileSchema(t *testing.T, ref string) *jsonschema.Schema {
	t.Helper()
	compiled, err := s.compiler.Compile(baseURL + ref)
	expect.NoError(t, err)
	return compiled
}

// findPayloadSchema is the schema of the named message, on the one channel whose address fits subject. Replies have the subject "".
func (s *spec) findPayloadSchema(t *testing.T, subject, name string) *jsonschema.Schema {
	t.Helper()
	var refs []string
	for _, c := range s.Channels {
		for _, m := range c.Messages {
			if m.Name == name && regexp.MustCompile(`^`+parameterPattern.ReplaceAllString(strings.ReplaceAll(c.Address, ".", `\.`), `[^.]+`)+`$`).MatchString(subject) {
				refs = append(refs, m.Payload.Ref)
			}
		}
	}
	if len(refs) != 1 {
		t.Fatalf("asyncapi.yaml has %d channels that carry %s on %q, expected 1", len(refs), name, subject)
	}
	return s.compileSchema(t, refs[0])
}

func (s *spec) validateMessage(t *testing.T, subject, name string, message []byte) {
	t.Helper()
	if err := s.findPayloadSchema(t, subject, name).Validate(parseJSON(t, message)); err != nil {
		t.Errorf("%s: %v\n%s", name, err, message)
	}
}

func parseJSON(t *testing.T, text []byte) any {
	t.Helper()
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	expect.NoError(t, err)
	return value
}

// findObject finds an object inside value. It is nil if there is none.
func findObject(value any, path ...string) map[string]any {
	found, _ := value.(map[string]any)
	if len(path) > 0 {
		return findObject(found[path[0]], path[1:]...)
	}
	return found
}
