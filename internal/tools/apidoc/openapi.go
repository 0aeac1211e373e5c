package apidoc

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/devir-dev/devir/internal/protocol/httpwire"
	"github.com/devir-dev/devir/schemas"
)

const openAPIDescription = "Governed hand-offs between agents. A refusal by policy is a delegation whose state is `denied`, not an error. " +
	"Any plain member of a body may be given in the query instead. A command is also accepted as a CloudEvent in binary mode." + forwardCompatibilityNote

// buildOpenAPI returns a self-contained document, which defines the types again as components.
func (g *generator) buildOpenAPI() ([]byte, error) {
	g = newGenerator(g.source)
	g.commands.component, g.types.component = componentPrefix+"Sent", componentPrefix
	g.commands.Defs.add("Command", newCommandEnvelope())
	g.types.Defs.add("Push", newPushEnvelope())

	doc := &openAPIDocument{OpenAPI: "3.1.0", Security: []orderedMap[[]string]{{{"token", nil}}}}
	doc.Info = orderedMap[string]{{"title", "Devir"}, {"version", "1"}, {"description", openAPIDescription}}
	var commands []*schema
	for _, spec := range schemas.ListVerbSpecs() {
		op := g.buildOperation(spec)
		doc.addOperation(spec.Method, spec.Path, op)
		if spec.IsCommand {
			commands = append(commands, g.describeCommand(spec.Verb, g.describeType(g.commands, spec.RequestType)))
		}
	}
	doc.addOperation("POST", httpwire.CommandsPath, &httpOperation{
		ID: "command", Summary: "Send any command as a CloudEvent. Its type says which.",
		Body:      &httpBody{Required: true, Content: orderedMap[mediaType]{{schemas.ContentType, mediaType{Schema: &schema{OneOf: commands}}}}},
		Responses: buildResponses("The command's own reply.", "application/json", mediaType{Schema: &schema{}}),
	})
	g.addStreams(doc)

	doc.Components.Security.add("token", orderedMap[string]{{"type", "http"}, {"scheme", "bearer"}})
	failure := g.describeType(g.types, reflect.TypeFor[schemas.ErrorReply]())
	for _, status := range listErrorStatuses() {
		doc.Components.Responses.add(formatErrorName(status), buildErrorResponse(status, failure))
	}
	doc.Components.Schemas = g.types.Defs
	for _, def := range g.commands.Defs {
		doc.Components.Schemas.add("Sent"+def.name, def.value)
	}
	data, err := json.Marshal(doc, marshalFalseSchema, jsontext.WithIndent("  "))
	return append(data, '\n'), err
}

func (g *generator) buildOperation(spec schemas.VerbSpec) *httpOperation {
	reply := g.describeReply(g.types, spec)
	op := &httpOperation{ID: toIdentifier(string(spec.Verb)), Summary: spec.Summary, Responses: buildResponses("Done.", "application/json", mediaType{Schema: reply})}
	data := g.describeStruct(g.commands, spec.RequestType)
	data.Required = append(data.Required, spec.RequiredMembers...)
	for _, p := range data.Properties {
		if p.name == httpwire.PathParameter(spec) {
			op.Parameters = append(op.Parameters, httpParameter{Name: p.name, In: "path", Required: true, Schema: p.value})
		} else if !httpwire.HasBody(spec) {
			op.Parameters = append(op.Parameters, httpParameter{Name: p.name, In: "query", Required: slices.Contains(data.Required, p.name), Schema: p.value})
		}
	}
	data.Required = slices.DeleteFunc(data.Required, func(name string) bool { return name == httpwire.PathParameter(spec) })
	if httpwire.HasBody(spec) {
		op.Body = &httpBody{Required: len(data.Required) > 0, Content: orderedMap[mediaType]{{"application/json", mediaType{Schema: data}}}}
	}
	if spec.IsCommand {
		op.Parameters = append(op.Parameters, keyParameter)
	}
	if spec.IsCommand && httpwire.HasBody(spec) {
		op.Body.Content.add(schemas.ContentType, mediaType{Schema: g.describeCommand(spec.Verb, &schema{Ref: formatBodyPointer(spec)})})
	}
	if spec.Verb == schemas.VerbRequest {
		op.Parameters = append(op.Parameters, newHeaderParameter("traceparent", "The W3C trace context that follows the request to its worker."))
	}
	return op
}

func formatBodyPointer(spec schemas.VerbSpec) string {
	path := strings.NewReplacer("/", "~1", "{", "%7B", "}", "%7D").Replace(spec.Path)
	return "#/paths/" + path + "/" + strings.ToLower(spec.Method) + "/requestBody/content/application~1json/schema"
}

var keyParameter = newHeaderParameter(httpwire.KeyHeader, "A retry with the same key gets the same outcome. Without one, every request is a new command.")

func newHeaderParameter(name, description string) httpParameter {
	return httpParameter{Name: name, In: "header", Description: description, Schema: &schema{Type: "string"}}
}

func (g *generator) addStreams(doc *openAPIDocument) {
	general, pushes := g.types.newRef(nil, "Push"), new(schema)
	for _, f := range feeds {
		for _, kind := range f.types {
			pushes.OneOf = append(pushes.OneOf, narrowEnvelope(general, string(kind), g.describeType(g.types, f.data)))
		}
	}
	stream := func(data *schema) orderedMap[httpResponse] {
		return buildResponses("Server-sent events. The data of each is a CloudEvent, as in x-data.", "text/event-stream", mediaType{&schema{Type: "string"}, data})
	}
	doc.addOperation("GET", httpwire.EventsPath, &httpOperation{
		ID: "events", Summary: "Follow every event of the delegations that the caller may see.",
		Parameters: []httpParameter{
			newHeaderParameter("Last-Event-ID", "Resume after this event, at any gateway. It overrides `after`."),
			{Name: "after", In: "query", Description: "An event's id, or 0 for the start. The default is now.", Schema: &schema{Type: "integer", Minimum: new(0)}},
		},
		Responses: stream(narrowEnvelope(general, schemas.ChangeType, g.describeType(g.types, reflect.TypeFor[schemas.Change]()))),
	})
	doc.addOperation("GET", httpwire.InboxPath, &httpOperation{ID: "inbox", Summary: "Receive the caller's pushes. One can be lost or duplicated.", Responses: stream(pushes)})
}

func buildResponses(description, contentType string, m mediaType) orderedMap[httpResponse] {
	all := orderedMap[httpResponse]{{"200", httpResponse{Description: description, Content: orderedMap[mediaType]{{contentType, m}}}}}
	for _, status := range listErrorStatuses() {
		all.add(strconv.Itoa(status), httpResponse{Ref: "#/components/responses/" + formatErrorName(status)})
	}
	return all
}

func listErrorStatuses() []int {
	return slices.Compact(slices.Sorted(maps.Values(httpwire.StatusByErrorCode)))
}

func formatErrorName(status int) string { return fmt.Sprint("Error", status) }

func buildErrorResponse(status int, failure *schema) httpResponse {
	codes := new(schema)
	for _, code := range slices.Sorted(maps.Keys(httpwire.StatusByErrorCode)) {
		if httpwire.StatusByErrorCode[code] == status {
			codes.Enum = append(codes.Enum, string(code))
		}
	}
	narrowed := &schema{AllOf: []*schema{failure}, Properties: orderedMap[*schema]{{"error", &schema{Properties: orderedMap[*schema]{{"code", codes}}}}}}
	return httpResponse{Description: strings.Join(codes.Enum, ", "), Content: orderedMap[mediaType]{{"application/json", mediaType{Schema: narrowed}}}}
}
