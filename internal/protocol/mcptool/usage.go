package mcptool

import (
	"encoding/json/jsontext"
	"encoding/json/v2"

	"github.com/devir-dev/devir/schemas"
)

// ReadUsage returns the usage in the _meta of a CallToolResult, or nil if there is none.
func ReadUsage(raw jsontext.Value) (*schemas.Usage, error) {
	if len(raw) == 0 {
		return nil, nil
	}
	var result struct {
		Meta map[string]jsontext.Value `json:"_meta"`
	}
	if err := json.Unmarshal(raw, &result, jsontext.AllowDuplicateNames(true)); err != nil {
		return nil, err
	}
	return schemas.ParseUsage(result.Meta[schemas.UsageMetadataKey])
}
