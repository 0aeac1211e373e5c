package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/draft"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/internal/truncate"
)

var errUnresolved = errors.New("it has a $ref that is not in this document; bundle the document into one file")

// Limits on the descriptions from an OpenAPI document, in runes.
const (
	maxSkillDescription = 400
	maxFieldDescription = 200
)

// operationBuilder converts one OpenAPI operation.
type operationBuilder struct {
	schemaReader
	Operation
	// path and query are the parts of the route.
	path  string
	query []string
	// hasBody is set if the method sends the fields outside the route as a JSON body, and not as a query.
	hasBody bool
}

// convertOperation returns an Operation with a Name even if there is an error.
func (r schemaReader) convertOperation(path, method string, item object) (Operation, error) {
	definition := getAs[object](item, method)
	b := operationBuilder{schemaReader: r, path: path, hasBody: method == "post" || method == "put" || method == "patch"}
	b.Name = deriveSkillName(cmp.Or(getAs[string](definition, "operationId"), method+" "+path))
	b.Description = truncate.RunesWithEllipsis(cmp.Or(getAs[string](definition, "description"), getAs[string](definition, "summary")), maxSkillDescription)
	b.IsReadOnly = method == "get" || method == "head"
	if len(getAs[[]any](definition, "servers"))+len(getAs[[]any](item, "servers")) > 0 {
		return b.Operation, errors.New("it has a server of its own")
	}
	if err := b.addBody(definition["requestBody"]); err != nil {
		return b.Operation, err
	}
	if err := b.addParameters(slices.Concat(getAs[[]any](definition, "parameters"), getAs[[]any](item, "parameters"))); err != nil {
		return b.Operation, err
	}
	b.addResult(getAs[object](definition, "responses"))
	for i, field := range b.Fields {
		b.Fields[i].Description = truncate.RunesWithEllipsis(field.Description, maxFieldDescription)
	}
	route, err := org.ParseRoute(method + " " + b.path + "?" + strings.Join(b.query, "&"))
	b.Route = route.String()
	return b.Operation, err
}

// findJSONSchema returns the schema of the JSON media type in the content of a body or a response.
func findJSONSchema(holder object) (schema any, found bool) {
	content := getAs[object](holder, "content")
	for _, mediaType := range slices.Sorted(maps.Keys(content)) {
		essence, _, _ := strings.Cut(strings.ToLower(mediaType), ";")
		if essence == "application/json" || essence == "*/*" || strings.HasSuffix(essence, "+json") {
			return getAs[object](content, mediaType)["schema"], true
		}
	}
	return nil, false
}

func (b *operationBuilder) addBody(node any) error {
	body := b.followReference(node)
	unresolved, isJSON := findJSONSchema(body)
	schema := b.resolveSchema(unresolved)
	switch typeName := getAs[string](schema, "type"); {
	case node == nil:
		return nil
	case body == nil || (unresolved != nil && b.followReference(unresolved) == nil):
		return errUnresolved
	case !b.hasBody:
		return errors.New("it has a body, which Devir sends only with POST, PUT and PATCH")
	case !isJSON:
		return fmt.Errorf("its body is %s, and Devir sends only JSON", strings.Join(slices.Sorted(maps.Keys(getAs[object](body, "content"))), " or "))
	case typeName != "" && typeName != "object":
		return fmt.Errorf("its body has the type %s, and Devir sends only an object", typeName)
	}
	return b.addProperties(&b.Operation, schema)
}

// ignoredHeaders are the header parameters that Devir sets itself.
var ignoredHeaders = []string{"accept", "authorization", "content-type", "idempotency-key", "x-idempotency-key", "devir-clearance"}

// addParameters puts the fields of nodes before those of the body. Of two parameters with one name and location, the first applies.
func (b *operationBuilder) addParameters(nodes []any) error {
	bodyFieldCount, isSeen, pathParameters := len(b.Fields), map[string]bool{}, map[string]object{}
	for _, node := range nodes {
		parameter := b.followReference(node)
		name, location := getAs[string](parameter, "name"), getAs[string](parameter, "in")
		switch {
		case parameter == nil:
			return errUnresolved
		case isSeen[location+" "+name], location == "header" && slices.Contains(ignoredHeaders, strings.ToLower(name)):
		case location == "path":
			pathParameters[name] = parameter
		case location == "query" && b.addQueryParameter(name, parameter):
		case parameter["required"] == true:
			return fmt.Errorf("it requires the %s parameter %q, which Devir cannot send", location, name)
		default:
			b.Omissions = append(b.Omissions, fmt.Sprintf("only its optional %s parameter %q, which Devir cannot send", location, name))
		}
		isSeen[location+" "+name] = true
	}
	queryEnd, placeholders := len(b.Fields), map[string]string{}
	b.path = org.PlaceholderPattern.ReplaceAllStringFunc(b.path, func(placeholder string) string {
		if name := strings.Trim(placeholder, "{}"); placeholders[placeholder] == "" {
			placeholders[placeholder] = b.addPlaceholder("path", name, pathParameters[name])
		}
		return placeholders[placeholder]
	})
	b.Fields = slices.Concat(b.Fields[queryEnd:], b.Fields[bodyFieldCount:queryEnd], b.Fields[:bodyFieldCount])
	return nil
}

// addQueryParameter reports whether the parameter can be sent.
func (b *operationBuilder) addQueryParameter(name string, parameter object) bool {
	field, typeName := b.convertParameter(name, parameter), getAs[string](b.resolveSchema(parameter["schema"]), "type")
	if separator := findListSeparator(parameter); typeName == "array" && separator != "" {
		// A list field would repeat the parameter, and the service would read only one of its values.
		field.Type, field.Description = "text", strings.TrimSpace("Values separated by "+separator+". "+field.Description)
	}
	switch {
	case typeName == "object":
		// Devir sends an object as JSON text, which no style of OpenAPI means.
		return false
	case !b.hasBody && b.isNameAvailable(name):
		b.Fields = append(b.Fields, field)
	case !field.Optional && isScalarType(field.Type):
		b.query = append(b.query, url.QueryEscape(name)+"="+b.addPlaceholder("query", name, parameter))
	default:
		return false
	}
	return true
}

// findListSeparator returns the name of the separator between the values of an array in a query, or "" if the parameter is repeated.
func findListSeparator(parameter object) string {
	style := getAs[string](parameter, "style")
	switch {
	case parameter["explode"] == true:
		return ""
	case style == "spaceDelimited":
		return "spaces"
	case style == "pipeDelimited":
		return "vertical bars"
	case parameter["explode"] == false:
		return "commas"
	}
	return ""
}

// addPlaceholder declares a required scalar field for a parameter, and returns its placeholder. The field's name
// has location as a prefix if name is taken or invalid.
func (b *operationBuilder) addPlaceholder(location, name string, parameter object) string {
	for attempt := 0; !b.isNameAvailable(name) && attempt < 3; attempt++ {
		name = location + "_" + nameSeparator.ReplaceAllString(name, "_")
	}
	field := b.convertParameter(name, parameter)
	field.Optional = false
	if !isScalarType(field.Type) {
		field.Type = "text"
	}
	b.Fields = append(b.Fields, field)
	return "{" + name + "}"
}

func (b *operationBuilder) convertParameter(name string, parameter object) draft.Field {
	schema := b.resolveSchema(parameter["schema"])
	// A URL has no null, and no nested members that rows could describe.
	schema = object{
		"type": schema["type"], "enum": schema["enum"], "items": schema["items"], "format": schema["format"], "minimum": schema["minimum"],
		"default": schema["default"], "description": cmp.Or(getAs[string](parameter, "description"), getAs[string](schema, "description")),
	}
	rows := b.convertProperty("", property{name, schema, parameter["required"] == true})
	if len(rows) > 1 {
		rows[0].Type = "json"
	}
	return rows[0]
}

func (b *operationBuilder) isNameAvailable(name string) bool {
	return condition.CheckFieldName(name, false) == nil &&
		!slices.ContainsFunc(b.Fields, func(field draft.Field) bool { return keyword.FoldCase(field.Name) == keyword.FoldCase(name) })
}

func isScalarType(cell string) bool {
	t, err := value.ParseType(cell)
	return err == nil && t.IsScalar()
}

// addResult declares the scalar members of the first successful response, for rules to read. extra_fields keeps the others.
// A response that is not known to be an object gets the one field that receives it.
func (b *operationBuilder) addResult(responses object) {
	var response object
	for _, status := range slices.Sorted(maps.Keys(responses)) {
		if strings.HasPrefix(status, "2") && response == nil {
			response = b.followReference(responses[status])
		}
	}
	unresolved, isJSON := findJSONSchema(response)
	schema := b.resolveSchema(unresolved)
	switch {
	case len(getAs[object](response, "content")) == 0:
		// A skill without result fields takes both JSON and text.
	case !isJSON:
		b.Fields = append(b.Fields, draft.Field{Name: "text", Type: "text", IsResult: true, Optional: true})
	case len(getAs[object](schema, "properties")) == 0 && schema["type"] != "object":
		b.Fields = append(b.Fields, draft.Field{Name: "body", Type: "json", IsResult: true, Optional: true})
	}
	b.Fields = append(b.Fields, b.convertResult(schema)...)
}
