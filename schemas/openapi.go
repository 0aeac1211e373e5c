package schemas

import _ "embed"

// OpenAPI is the OpenAPI 3.1 document of the HTTP API, as JSON.
//
//go:embed openapi.json
var OpenAPI string
