package importer

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"strings"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/policy/draft"
	"github.com/devir-dev/devir/internal/protocol/mcptool"
)

// FetchMCP lists the tools of the MCP server at endpoint.
func FetchMCP(ctx context.Context, endpoint Endpoint) (Service, error) {
	client, err := endpoint.newHTTPClient()
	if err != nil {
		return Service{}, err
	}
	service, err := listTools(ctx, mcptool.Server{URL: endpoint.Remote.URL, HTTPClient: client})
	service.Remote = endpoint.Remote
	service.Remote.Protocol = org.ProtocolMCP
	return service, err
}

// FetchStdioMCP starts command, lists its tools, and stops it. stderr may be nil.
func FetchStdioMCP(ctx context.Context, command []string, stderr io.Writer) (Service, error) {
	return listTools(ctx, mcptool.Server{Command: command, Stderr: stderr})
}

func listTools(ctx context.Context, server mcptool.Server) (Service, error) {
	client := mcptool.NewClient(server)
	defer client.Close()
	tools, err := client.ListTools(ctx)
	if err != nil {
		return Service{}, fmt.Errorf("listing the MCP server's tools: %w", err)
	}
	return DescribeMCP(tools), nil
}

// DescribeMCP returns the Service of an MCP server with these tools. It has no Remote.
func DescribeMCP(tools []mcptool.Tool) Service {
	service := Service{SharedFields: []draft.Field{
		{Name: mcptool.EnvelopeField, Skill: "all", Type: "json", IsResult: true, Optional: true, Description: "The tool's result, as the server sent it"},
	}}
	for _, tool := range tools {
		op, err := convertTool(tool)
		if err != nil {
			service.Skipped = append(service.Skipped, Remark{Skill: tool.Name, Text: err.Error()})
			continue
		}
		service.Operations = append(service.Operations, op)
	}
	return service
}

func convertTool(tool mcptool.Tool) (Operation, error) {
	op := Operation{Name: tool.Name, Description: cmp.Or(tool.Description, tool.Title), IsReadOnly: tool.Annotations.ReadOnlyHint}
	input, output := newSchemaReader(tool.InputSchema), newSchemaReader(tool.OutputSchema)
	schema := input.resolveSchema(input.root)
	if err := input.addProperties(&op, schema); err != nil {
		return op, err
	}
	if input.root != nil && allowsUndeclared(schema) {
		op.Omissions = append(op.Omissions, "only the arguments that its schema allows without naming them; declare those that you need")
	}
	for _, field := range output.convertResult(output.resolveSchema(output.root)) {
		if !strings.EqualFold(field.Name, mcptool.EnvelopeField) {
			op.Fields = append(op.Fields, field)
		}
	}
	return op, nil
}

// newSchemaReader returns a reader with no root if schema is missing or is not an object.
func newSchemaReader(schema jsontext.Value) (reader schemaReader) {
	if json.Unmarshal(schema, &reader.root) != nil {
		return schemaReader{}
	}
	return reader
}
