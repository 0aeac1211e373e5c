package rawjson_test

import (
	"encoding/json/jsontext"
	"testing"

	"github.com/devir-dev/devir/internal/protocol/rawjson"
	"github.com/devir-dev/devir/internal/testing/expect"
)

func TestCanonicalize(t *testing.T) {
	for input, expected := range map[string]string{
		`{ "b": [150.0, 1.5E+2, 150], "a": "\u0041" }`: `{"a":"A","b":[15e1,15e1,15e1]}`,
		`[0, -0.0, 0e5, -0.010]`:                       `[0,0,0,-1e-2]`,
		`9007199254740993.0`:                           `9007199254740993e0`,
		`1e99999999999`:                                `1e99999999999`,
		`{"a":`:                                        `{"a":`,
		``:                                             ``,
	} {
		expect.Equal(t, input, string(rawjson.Canonicalize(jsontext.Value(input))), expected)
	}
}
