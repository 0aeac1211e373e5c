package apidoc

import "strings"

const componentPrefix = "#/components/schemas/"

// openAPIDocument is the subset of OpenAPI 3.1 that Devir uses.
type openAPIDocument struct {
	OpenAPI    string                                  `json:"openapi"`
	Info       orderedMap[string]                      `json:"info"`
	Security   []orderedMap[[]string]                  `json:"security"`
	Paths      orderedMap[*orderedMap[*httpOperation]] `json:"paths"`
	Components struct {
		Security  orderedMap[orderedMap[string]] `json:"securitySchemes"`
		Responses orderedMap[httpResponse]       `json:"responses"`
		Schemas   orderedMap[*schema]            `json:"schemas"`
	} `json:"components"`
}

func (d *openAPIDocument) addOperation(method, path string, op *httpOperation) {
	if d.Paths.get(path) == nil {
		d.Paths.add(path, new(orderedMap[*httpOperation]))
	}
	d.Paths.get(path).add(strings.ToLower(method), op)
}

type httpOperation struct {
	ID         string                   `json:"operationId"`
	Summary    string                   `json:"summary"`
	Parameters []httpParameter          `json:"parameters,omitzero"`
	Body       *httpBody                `json:"requestBody,omitzero"`
	Responses  orderedMap[httpResponse] `json:"responses"`
}

type httpParameter struct {
	Name        string  `json:"name"`
	In          string  `json:"in"`
	Description string  `json:"description,omitzero"`
	Required    bool    `json:"required,omitzero"`
	Schema      *schema `json:"schema"`
}

type httpBody struct {
	Required bool                  `json:"required,omitzero"`
	Content  orderedMap[mediaType] `json:"content"`
}

type httpResponse struct {
	Ref         string                `json:"$ref,omitzero"`
	Description string                `json:"description,omitzero"`
	Content     orderedMap[mediaType] `json:"content,omitzero"`
}

type mediaType struct {
	Schema *schema `json:"schema"`
	// Data describes each event of a stream, for which OpenAPI 3.1 has no keyword.
	Data *schema `json:"x-data,omitzero"`
}
