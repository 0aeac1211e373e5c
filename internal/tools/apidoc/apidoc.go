// Package apidoc generates Devir's JSON Schemas, AsyncAPI and OpenAPI documents from the
// types and comments of package schemas. Its tests check the committed files against
// those types, and a real server's traffic against the files.
//
// After a change to package schemas, run
//
//	go test ./internal/tools/apidoc -update
//
// A new kind of event also needs an entry in eventDocs, and a new push type one in feeds. A new verb or event needs a step in scenario_test.go.
package apidoc

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"

	"github.com/devir-dev/devir/schemas"
)

const forwardCompatibilityNote = " A later release may add members and values, so ignore those that you do not know."

type generator struct {
	source                                   *sourceIndex
	commands, replies, pushes, events, types *schemaFile
	errs                                     []error
}

// Generate returns the content of each generated file, by its slash-separated path under root, the repository's root directory.
func Generate(root string) (map[string][]byte, error) {
	source, err := readSource(filepath.Join(root, "schemas"))
	if err != nil {
		return nil, fmt.Errorf("reading package schemas: %w", err)
	}
	g := newGenerator(source)
	if err := g.checkTablesComplete(); err != nil {
		return nil, err
	}
	g.addMessages()

	files := map[string][]byte{}
	addFile := func(path string, build func() ([]byte, error)) {
		if files[path], err = build(); err != nil {
			g.errs = append(g.errs, fmt.Errorf("writing %s: %w", path, err))
		}
	}
	for _, f := range []*schemaFile{g.commands, g.replies, g.pushes, g.events, g.types} {
		addFile("schemas/json/"+f.name, f.encode)
	}
	addFile("schemas/asyncapi.yaml", g.buildAsyncAPI)
	addFile("schemas/openapi.json", g.buildOpenAPI)
	addFile("docs/events.md", func() ([]byte, error) { return replaceKindsTable(filepath.Join(root, "docs", "events.md")) })
	return files, errors.Join(g.errs...)
}

func newGenerator(source *sourceIndex) *generator {
	return &generator{
		source: source,
		commands: newSchemaFile("commands.json", "Devir: commands and reads", fmt.Sprintf(
			"What callers send, in $defs under each verb: a whole CloudEvent for a command, and plain JSON for a read. "+
				"A message has at most %d bytes, and nests at most %d deep. The gateway counts each maxLength in bytes.",
			schemas.MaxCommandBytes, schemas.MaxNestingDepth)),
		replies: newSchemaFile("replies.json", "Devir: replies", "The reply to each verb, in $defs under its name. Any verb may get `error` instead."+forwardCompatibilityNote),
		pushes:  newSchemaFile("pushes.json", "Devir: pushes", "Any push. Each is in $defs under its CloudEvents type."+forwardCompatibilityNote),
		events:  newSchemaFile("events.json", "Devir: stored events", "Any event of the stream. Each is in $defs under its kind."+forwardCompatibilityNote),
		types:   newSchemaFile("types.json", "Devir: shared types", "Definitions that the other files refer to."),
	}
}

// checkTablesComplete returns an error for each push type that feeds lacks, and each event kind that eventDocs lacks.
func (g *generator) checkTablesComplete() (err error) {
	reportMissing := func(name, table string) {
		err = errors.Join(err, fmt.Errorf("%s is not described: add it to %s", name, table))
	}
	for _, kind := range g.source.describeEnum("PushType").Enum {
		if !slices.ContainsFunc(feeds, func(f feed) bool { return slices.Contains(f.types, schemas.PushType(kind)) }) {
			reportMissing(kind, "feeds in internal/tools/apidoc/pushes.go")
		}
	}
	for _, kind := range schemas.ListKinds() {
		if !slices.ContainsFunc(eventDocs, func(e eventDoc) bool { return e.kind == kind }) {
			reportMissing(string(kind), "eventDocs in internal/tools/apidoc/events.go")
		}
	}
	return err
}

func (g *generator) addMessages() {
	g.commands.Defs.add("Command", newCommandEnvelope())
	g.replies.Defs.add(errorReply, g.describeType(g.replies, reflect.TypeFor[schemas.ErrorReply]()))
	for _, spec := range listSpecsByName() {
		g.addVerb(spec)
	}
	g.pushes.Defs.add("Push", newPushEnvelope())
	for _, f := range feeds {
		g.addFeed(f)
	}
	g.events.Defs.add("StoredEvent", newStoredEnvelope())
	for _, e := range eventDocs {
		g.addEvent(e)
	}
}

var kindsTablePattern = regexp.MustCompile(regexp.QuoteMeta(kindsHeader) + `\n(\|.*\n)*`)

// replaceKindsTable returns the hand-written page at path, with its table of event kinds regenerated.
func replaceKindsTable(path string) ([]byte, error) {
	page, err := os.ReadFile(path)
	if err == nil && !kindsTablePattern.Match(page) {
		err = fmt.Errorf("it has no table that starts %q", kindsHeader)
	}
	return kindsTablePattern.ReplaceAllLiteral(page, []byte(formatKindsTable())), err
}
