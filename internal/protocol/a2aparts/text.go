package a2aparts

import (
	"encoding/json/jsontext"
	"encoding/json/v2"

	"github.com/devir-dev/devir/schemas"
)

// WrapText returns the JSON object {member: text}.
func WrapText(member, text string) jsontext.Value {
	object, _ := schemas.Marshal(map[string]string{member: text}) // Marshal cannot fail for a string.
	return object
}

// UnwrapText inverts WrapText. It returns empty strings for any other object.
func UnwrapText(object jsontext.Value) (member, text string) {
	var members map[string]string
	if json.Unmarshal(object, &members) == nil && len(members) == 1 {
		for member, text := range members {
			return member, text
		}
	}
	return "", ""
}
