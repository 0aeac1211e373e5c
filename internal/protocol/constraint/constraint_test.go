package constraint

import (
	"encoding/json/jsontext"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func TestValidateChecksEachOption(t *testing.T) {
	maxName, hash := strings.Repeat("n", schemas.MaxNameBytes), schemas.HashSecret("secret")
	halfText := strings.Repeat("r", schemas.MaxTextBytes/2)
	for name, c := range map[string]struct {
		err             error
		expectedCode    schemas.ErrorCode
		expectedMessage string
	}{
		"required":          {Validate(&schemas.GetRequest{}), schemas.CodeBadRequest, "id is required."},
		"maxBytes, at":      {err: Validate(&schemas.GetRequest{ID: maxName})},
		"maxBytes, over":    {Validate(&schemas.GetRequest{ID: maxName + "n"}), schemas.CodeTooLarge, "id has 257 bytes, and the limit is 256."},
		"maxBytes, list at": {err: Validate(&schemas.Request{To: "a", Skill: "b", Resources: []string{halfText, halfText[1:]}})},
		"maxBytes, list over": {
			Validate(&schemas.Request{To: "a", Skill: "b", Resources: []string{halfText, halfText}}),
			schemas.CodeTooLarge, "resources has 65537 bytes, and the limit is 65536.",
		},
		"maxItems, at":   {err: Validate(&schemas.ExportRequest{Extends: make([]int64, 100)})},
		"maxItems, over": {Validate(&schemas.ExportRequest{Extends: make([]int64, 101)}), schemas.CodeBadRequest, "extends has 101 items, and the limit is 100."},
		"min":            {Validate(&schemas.AttemptUpdate{ID: "d", Attempt: -1}), schemas.CodeBadRequest, "attempt must be at least 1, not -1."},
		"sha256, valid":  {err: Validate(&schemas.Take{JobToken: hash})},
		"sha256, not hex": {
			Validate(&schemas.Take{JobToken: hash[:30] + "G" + hash[31:]}),
			schemas.CodeBadRequest, "job_token must be the SHA-256 of a secret, in lower-case hex.",
		},
		"object": {
			Validate(&schemas.ResultRequest{ID: "d", Attempt: 1, Result: jsontext.Value("[]")}),
			schemas.CodeBadRequest, `result must be a JSON object, such as {"count": 3}.`,
		},
		"enum in an embedded struct": {
			Validate(&schemas.ListRequest{Risk: "none"}),
			schemas.CodeBadRequest, `risk must be one of low, medium, high, critical, not "none".`,
		},
		"deferred":   {err: Validate(&schemas.UploadRequest{Index: -1})},
		"zero value": {err: Validate(&schemas.Take{})},
	} {
		t.Run(name, func(t *testing.T) {
			if c.expectedCode == "" {
				expect.NoError(t, c.err)
				return
			}
			apiErr, ok := errors.AsType[*schemas.Error](c.err)
			if !ok {
				t.Fatalf("Validate returned %v, expected a *schemas.Error", c.err)
			}
			expect.Equal(t, "code", apiErr.Code, c.expectedCode)
			expect.Equal(t, "message", apiErr.Message, c.expectedMessage)
		})
	}
}

func TestValidateDoesNotAllocateForValidRequest(t *testing.T) {
	request := &schemas.Request{To: "a", Skill: "b", Input: jsontext.Value("{}"), Urgency: schemas.UrgencyLow, Resources: []string{"c", "d"}}
	expect.Equal(t, "allocation count", testing.AllocsPerRun(10, func() { _ = Validate(request) }), 0)
}

func TestParseTagRejectsUnknownOptionsAndLimits(t *testing.T) {
	for _, tag := range []string{"mandatory", "maxBytes", "maxBytes=MaxUnknown", "required=1"} {
		_, err := ParseTag(reflect.StructField{Name: "Field", Tag: reflect.StructTag(`validate:"` + tag + `"`)})
		if err == nil {
			t.Errorf("ParseTag accepted %q", tag)
		}
	}
}
