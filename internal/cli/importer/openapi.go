package importer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/source"
)

// FetchOpenAPI reads the OpenAPI document at location, which is a URL or a file's path. endpoint.Remote.URL is the
// service's base URL. If it is empty, the document's first server is used, and endpoint.Token goes to the origin of location.
func FetchOpenAPI(ctx context.Context, location string, endpoint Endpoint) (Service, error) {
	data, documentURL, err := loadDocument(ctx, location, endpoint)
	if err != nil {
		return Service{}, err
	}
	document, err := decodeDocument(data)
	if err != nil {
		return Service{}, fmt.Errorf("%s: %w", location, err)
	}
	service := describeOpenAPI(document)
	service.Remote = endpoint.Remote
	service.Remote.Protocol = org.ProtocolHTTP
	if service.Remote.URL == "" {
		service.Remote.URL, err = findServerURL(document, documentURL)
	}
	return service, err
}

// loadDocument returns an empty documentURL for a file.
func loadDocument(ctx context.Context, location string, endpoint Endpoint) (data []byte, documentURL *url.URL, err error) {
	documentURL, err = url.Parse(location)
	if err == nil && (documentURL.Scheme == "http" || documentURL.Scheme == "https") {
		endpoint.Remote.URL = cmp.Or(endpoint.Remote.URL, location)
		data, err = endpoint.fetchDocument(ctx, location)
		return data, documentURL, err
	}
	file, err := os.Open(strings.TrimPrefix(location, "file://"))
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	data, err = readDocument(file)
	return data, &url.URL{}, err
}

func decodeDocument(data []byte) (document object, err error) {
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	switch {
	case err != nil:
	case bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")):
		err = json.Unmarshal(data, &document, jsontext.AllowDuplicateNames(true))
	default:
		data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
		if err := source.CheckYAMLLimits(string(data)); err != nil {
			return nil, err
		}
		err = yaml.UnmarshalWithOptions(data, &document, yaml.AllowDuplicateMapKey())
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("it is not a JSON or YAML object: %s", yaml.FormatError(err, false, false))
	case document["swagger"] != nil:
		return nil, errors.New("it is Swagger 2.0: convert it to OpenAPI 3")
	case !strings.HasPrefix(getAs[string](document, "openapi"), "3.") && getAs[float64](document, "openapi") < 3:
		return nil, errors.New("it is not an OpenAPI 3 document: it has no `openapi: 3.x`")
	}
	return document, nil
}

// findServerURL returns the document's first server, with its variables at their defaults.
func findServerURL(document object, documentURL *url.URL) (string, error) {
	var server object
	if servers := getAs[[]any](document, "servers"); len(servers) > 0 {
		server, _ = servers[0].(object)
	}
	address := org.PlaceholderPattern.ReplaceAllStringFunc(cmp.Or(getAs[string](server, "url"), "/"), func(placeholder string) string {
		variable := getAs[object](getAs[object](server, "variables"), strings.Trim(placeholder, "{}"))
		switch defaultValue := variable["default"].(type) {
		case string, float64, uint64:
			return fmt.Sprint(defaultValue)
		}
		return placeholder
	})
	resolved, err := documentURL.Parse(address)
	if err != nil || resolved.Host == "" || strings.Contains(address, "{") {
		return "", fmt.Errorf("the document's server is %q, which is not a complete URL: give the service's base URL with --server", address)
	}
	return strings.TrimSuffix(resolved.String(), "/"), nil
}

var openAPIMethods = []string{"get", "head", "post", "put", "patch", "delete", "options", "trace", "query"}

// maxOperations bounds the work for one document.
const maxOperations = 5000

func describeOpenAPI(document object) Service {
	service, reader, paths := Service{Settings: []string{keepExtraFields}}, schemaReader{document}, getAs[object](document, "paths")
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		item := reader.followReference(paths[path])
		switch {
		case strings.HasPrefix(path, "x-"):
			continue
		case item == nil:
			service.Skipped = append(service.Skipped, Remark{Skill: path, Text: errUnresolved.Error()})
		case len(service.Operations) >= maxOperations:
			service.Skipped = append(service.Skipped, Remark{Skill: path, Text: fmt.Sprintf("the document has more than %d operations", maxOperations)})
			continue
		}
		for _, method := range openAPIMethods {
			if getAs[object](item, method) == nil {
				continue
			}
			op, err := reader.convertOperation(path, method, item)
			if err != nil {
				service.Skipped = append(service.Skipped, Remark{Skill: op.Name, Text: fmt.Sprintf("%s %s: %v", strings.ToUpper(method), path, err)})
				continue
			}
			service.Operations = append(service.Operations, op)
		}
	}
	return service
}
