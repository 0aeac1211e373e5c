package apidoc

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/devir-dev/devir/schemas"
)

// errorReply is the name of the reply that any verb may get.
const errorReply = "error"

const idPattern = `^[0-9a-hjkmnp-tv-z]{24}$`

func (g *generator) addVerb(spec schemas.VerbSpec) {
	request := g.describeType(g.commands, spec.RequestType)
	if spec.RequiredMembers != nil {
		request = &schema{AllOf: []*schema{request, requireMembers(spec.RequiredMembers...)}}
	}
	if spec.IsCommand {
		request = g.describeCommand(spec.Verb, request)
		if g.isDataRequired(spec.RequestType) {
			request.OneOf = []*schema{requireMembers("data"), requireMembers("data_base64")}
		}
	}
	request.Description = spec.Summary
	g.commands.Defs.add(string(spec.Verb), request)
	g.replies.Defs.add(string(spec.Verb), g.describeReply(g.replies, spec))
}

func (g *generator) describeReply(from *schemaFile, spec schemas.VerbSpec) *schema {
	reply := g.describeType(from, spec.ReplyType)
	if spec.AllowsEmptyReply {
		return &schema{OneOf: []*schema{reply, {Type: "object", MaxProperties: new(0)}}}
	}
	return reply
}

// isDataRequired reports whether a command of requestType is invalid without data. An empty Deputy is valid: it is a withdrawal.
func (g *generator) isDataRequired(requestType reflect.Type) bool {
	data := g.commands.Defs.get(requestType.Name())
	return data != nil && (data.Required != nil || data.OneOf != nil && requestType != reflect.TypeFor[schemas.Deputy]())
}

// describeCommand returns the schema of verb as a structured CloudEvent.
func (g *generator) describeCommand(verb schemas.Verb, data *schema) *schema {
	return narrowEnvelope(g.commands.newRef(g.commands, "Command"), verb.Type(), data)
}

func (g *generator) addFeed(f feed) {
	descriptions := map[schemas.PushType]string{}
	for _, name := range g.source.enums["PushType"] {
		descriptions[schemas.PushType(g.source.values[name])] = g.source.formatDoc(name, nil)
	}
	for _, kind := range f.types {
		s := narrowEnvelope(g.pushes.newRef(g.pushes, "Push"), string(kind), g.describeType(g.pushes, f.data))
		s.Description = descriptions[kind]
		g.pushes.addMessage(string(kind), s)
	}
}

func (g *generator) addEvent(e eventDoc) {
	data := g.describeType(g.events, reflect.TypeOf(e.kind.NewPayload()))
	if e.belongsToDelegation() {
		data = &schema{AllOf: []*schema{data, requireMembers("from", "to")}}
	}
	s := narrowEnvelope(g.events.newRef(g.events, "StoredEvent"), e.kind.Type(), data)
	s.Description = e.description
	authors := new(schema)
	for _, service := range e.authors {
		authors.Enum = append(authors.Enum, service.Source())
	}
	s.Properties.add("source", authors)
	for _, attribute := range []entry[bool]{
		{"subject", e.belongsToDelegation()},
		{"revision", e.belongsToDelegation() && e.kind.HasRevision()},
		{"after", e.belongsToDelegation() && e.kind.HasRevision() && e.kind != schemas.RequestSubmitted},
	} {
		if attribute.value {
			s.Required = append(s.Required, attribute.name)
		} else {
			s.Properties.add(attribute.name, falseSchema)
		}
	}
	g.events.addMessage(string(e.kind), s)
}

// narrowEnvelope restricts the CloudEvent schema general to one type and its data.
func narrowEnvelope(general *schema, eventType string, data *schema) *schema {
	return &schema{AllOf: []*schema{general}, Properties: orderedMap[*schema]{{"type", newConstSchema(eventType)}, {"data", data}}}
}

// newCloudEventSchema returns a schema with the attributes that CloudEvents requires, and those in more.
func newCloudEventSchema(description string, id, source *schema, required []string, more orderedMap[*schema]) *schema {
	id.Type, id.MinLength = "string", 1
	source.Type, source.MinLength = "string", 1
	return &schema{
		Type: "object", Description: description,
		Required: append([]string{"specversion", "id", "source", "type"}, required...),
		Properties: append(orderedMap[*schema]{
			{"specversion", newConstSchema(schemas.SpecVersion)}, {"id", id}, {"source", source}, {"type", &schema{Type: "string"}},
			{"time", &schema{Type: "string", Format: "date-time"}}, {"data", &schema{Type: "object"}},
		}, more...),
	}
}

func newCommandEnvelope() *schema {
	s := newCloudEventSchema("A command as a structured CloudEvent. In binary mode the attributes are `ce-` headers, and the body is the data.",
		&schema{MaxLength: schemas.MaxNameBytes, Description: "The idempotency key. A retry gets the same outcome, and other content under the same key is an error."},
		&schema{Description: "Never trusted: the caller is known from the subject."},
		nil, orderedMap[*schema]{
			{"datacontenttype", &schema{Type: "string", Pattern: `^application/json\s*(;|$)`}},
			{"data_base64", &schema{Type: "string", Pattern: base64Pattern, Description: "The data's JSON, in place of `data`."}},
			{"traceparent", &schema{
				Description: "On a request, the W3C trace context that follows it to the worker. An invalid one is ignored.",
				Not:         &schema{AnyOf: []*schema{{Type: "object"}, {Type: "array"}}},
			}},
		})
	s.Additional = &schema{
		Description: "Other attributes are accepted, and not stored.",
		Not:         &schema{AnyOf: []*schema{{Type: "object"}, {Type: "array"}}},
	}
	return s
}

func newPushEnvelope() *schema {
	return newCloudEventSchema("A push, as a structured CloudEvent.",
		&schema{Description: "The same from every gateway, so that a repeat can be recognised."},
		newConstSchema(schemas.Gateway.Source()),
		[]string{"subject", "time", "data"}, orderedMap[*schema]{delegationSubject})
}

func newStoredEnvelope() *schema {
	return newCloudEventSchema("A message of the stream, as a structured CloudEvent.",
		&schema{Description: "`<subject>:<revision>`, or random for an event without a revision."},
		&schema{Description: "The service that emitted it."},
		[]string{"time", "data"}, orderedMap[*schema]{
			delegationSubject,
			{"revision", &schema{Type: "integer", Minimum: new(1), Description: "Numbers a delegation's events from 1."}},
			{"after", &schema{Type: "integer", Minimum: new(1), Description: "The latest revision that the author knew to have taken effect."}},
		})
}

var delegationSubject = entry[*schema]{"subject", &schema{Type: "string", Pattern: idPattern, Description: "The delegation's id."}}

// listSpecsByName returns the table of verbs in alphabetical order.
func listSpecsByName() []schemas.VerbSpec {
	return slices.SortedFunc(slices.Values(schemas.ListVerbSpecs()), func(a, b schemas.VerbSpec) int { return cmp.Compare(a.Verb, b.Verb) })
}
