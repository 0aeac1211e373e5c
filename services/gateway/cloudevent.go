package gateway

import (
	"cmp"
	"encoding/base64"
	"encoding/json/jsontext"
	"mime"
	"slices"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/cloudevents/sdk-go/v2/types"

	"github.com/devir-dev/devir/internal/protocol/rawjson"
	"github.com/devir-dev/devir/schemas"
)

// eventAttributes maps the name of each CloudEvents attribute to its text. An absent or null attribute is "".
type eventAttributes map[string]string

// textAttributes are the attributes that CloudEvents 1.0 defines, all of which are JSON strings.
var textAttributes = []string{"specversion", "id", "source", "type", "subject", "time", "datacontenttype", "dataschema"}

// ParseMessage sets Key, Data and Traceparent from a NATS message or an HTTP request. A command
// is a CloudEvent in structured or binary mode, and a read is plain JSON.
func (c *Call) ParseMessage(header map[string][]string, body []byte) error {
	if !c.Verb.IsCommand() {
		return c.ParseData("", body)
	}
	headers, err := normalizeHeaders(header)
	if err != nil {
		return err
	}
	var attributes eventAttributes
	if headers["ce-specversion"] == "" {
		attributes, c.Data, err = parseStructuredEvent(body)
	} else {
		attributes, c.Data, err = parseBinaryEvent(headers, body)
	}
	if err != nil {
		return err
	}
	c.Key = attributes["id"]
	c.Traceparent = cmp.Or(schemas.NormalizeTraceparent(attributes["traceparent"]), schemas.NormalizeTraceparent(headers["ce-traceparent"]), headers["traceparent"])
	return validateAttributes(attributes, c.Verb)
}

// normalizeHeaders lower-cases each name, and joins different values of one name with commas, as HTTP does.
// It rejects an attribute with two different values, since the idempotency key would otherwise depend on their order.
func normalizeHeaders(header map[string][]string) (map[string]string, error) {
	if len(header) == 0 {
		return nil, nil
	}
	headers := make(map[string]string, len(header))
	for name, values := range header {
		name = strings.ToLower(name)
		for _, value := range values {
			previous, repeated := headers[name]
			switch {
			case !repeated || previous == value:
				headers[name] = value
			case strings.HasPrefix(name, "ce-"):
				return nil, newInvalidEventError("it gives %q twice", truncateEcho(name))
			default:
				headers[name] = previous + "," + value
			}
		}
	}
	return headers, nil
}

func parseBinaryEvent(headers map[string]string, body []byte) (attributes eventAttributes, data []byte, err error) {
	attributes = make(eventAttributes, len(textAttributes))
	for _, name := range textAttributes {
		attributes[name] = headers["ce-"+name]
	}
	attributes["datacontenttype"] = cmp.Or(attributes["datacontenttype"], headers["content-type"])
	if len(body) > 0 {
		err = checkJSON(body)
	}
	return attributes, body, err
}

// parseStructuredEvent splits an event into its attributes and its data. The SDK's own JSON
// decoder is not used, because it rounds the data's numbers and panics on some attributes.
func parseStructuredEvent(body []byte) (attributes eventAttributes, data []byte, err error) {
	if err := checkJSON(body); err != nil {
		return nil, nil, err
	}
	if jsontext.Value(body).Kind() != jsontext.KindBeginObject {
		return nil, nil, newInvalidEventError("it must be a JSON object")
	}
	attributes = make(eventAttributes, len(textAttributes))
	for name, value := range rawjson.IterateChildren(body) {
		key := strings.TrimSuffix(name, "_base64")
		if _, repeated := attributes[key]; repeated {
			return nil, nil, newInvalidEventError("it gives %q twice", truncateEcho(key))
		}
		switch name {
		case "data":
			attributes[key], data = "", value
		case "data_base64":
			attributes[key] = ""
			data, err = decodeBase64Data(value)
		default:
			attributes[name], err = parseAttribute(name, value)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return attributes, data, nil
}

// parseAttribute checks an attribute's name and type. It returns "" for a value that is not a string.
func parseAttribute(name string, value jsontext.Value) (string, error) {
	if name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789") != "" {
		return "", newInvalidEventError("%q is not an attribute's name, which has only a-z and 0-9", truncateEcho(name))
	}
	switch kind := value.Kind(); {
	case kind == jsontext.KindString:
		text, err := jsontext.AppendUnquote(nil, value)
		return string(text), err
	case kind == jsontext.KindBeginObject, kind == jsontext.KindBeginArray, kind != jsontext.KindNull && slices.Contains(textAttributes, name):
		return "", newInvalidEventError("%q has the wrong type", truncateEcho(name))
	}
	return "", nil
}

func decodeBase64Data(value jsontext.Value) ([]byte, error) {
	encoded, err := jsontext.AppendUnquote(nil, value)
	if err != nil {
		return nil, newInvalidEventError("data_base64 must be a string")
	}
	data, err := base64.StdEncoding.AppendDecode(nil, encoded)
	if err != nil {
		return nil, newInvalidEventError("data_base64 is not base64")
	}
	if len(data) == 0 {
		return nil, nil
	}
	return data, checkJSON(data)
}

// validateAttributes checks the version, the type and the content type first, and then has the SDK validate the other attributes.
func validateAttributes(attributes eventAttributes, verb schemas.Verb) error {
	if attributes["specversion"] != schemas.SpecVersion {
		return newInvalidEventError("its specversion must be %q", schemas.SpecVersion)
	}
	if attributes["type"] != verb.Type() {
		return newInvalidEventError("on this subject its type must be %q", verb.Type())
	}
	if contentType := attributes["datacontenttype"]; contentType != "" {
		mediaType, _, err := mime.ParseMediaType(contentType)
		if err != nil || mediaType != event.ApplicationJSON {
			return newInvalidEventError("its data must be %s", event.ApplicationJSON)
		}
	}
	if _, err := types.ParseTimestamp(attributes["time"]); err != nil {
		return newInvalidEventError("its time must be in RFC 3339")
	}
	e := event.New(event.CloudEventsVersionV1)
	e.SetID(attributes["id"])
	e.SetSource(attributes["source"])
	e.SetType(attributes["type"])
	e.SetDataSchema(attributes["dataschema"])
	if err := e.Validate(); err != nil {
		return newInvalidEventError("%s", truncateEcho(strings.Join(strings.Fields(err.Error()), " ")))
	}
	return nil
}

func newInvalidEventError(format string, args ...any) error {
	return schemas.Errorf(schemas.CodeMalformed, "A command must be a CloudEvent, and this is not a valid one: "+format+".", args...)
}
