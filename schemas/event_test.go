package schemas_test

import (
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func TestDecodeEventDistinguishesLeafForm(t *testing.T) {
	for name, test := range map[string]struct {
		data                  string
		hasContent, isRemoved bool
	}{
		"leaf form":              {`{"content":"sha256:00ff","attempt":2}`, false, true},
		"no content":             {`{"attempt":2}`, false, false},
		"a digest in the result": {`{"content":{"salt":"s","result":{"content":"sha256:00ff"}},"attempt":2}`, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			event, err := schemas.DecodeEvent([]byte(`{"type":"devir.result.submitted.v1","data":` + test.data + `}`))
			expect.NoError(t, err)
			expect.Equal(t, "ContentRemoved", event.ContentRemoved, test.isRemoved)
			expect.Equal(t, "whether Content is set", event.Data.Base().Content != nil, test.hasContent)
			expect.Equal(t, "Attempt", event.Data.(*schemas.AttemptData).Attempt, 2)
		})
	}
}

func TestDecodeEventAcceptsDataBeforeType(t *testing.T) {
	event, err := schemas.DecodeEvent([]byte(`{"data":{"attempt":2,"content":"sha256:00ff"},"type":"devir.result.submitted.v1"}`))
	expect.NoError(t, err)
	expect.Equal(t, "ContentRemoved", event.ContentRemoved, true)
	expect.Equal(t, "Attempt", event.Data.(*schemas.AttemptData).Attempt, 2)
}

func TestDecodeEventRejectsMalformedEvents(t *testing.T) {
	for name, data := range map[string]string{
		"unknown type":     `{"type":"devir.unknown.v1","data":{}}`,
		"no data":          `{"type":"devir.result.submitted.v1"}`,
		"wrong field type": `{"type":"devir.result.submitted.v1","data":{"attempt":"2"}}`,
		"duplicate type":   `{"type":"devir.result.submitted.v1","data":{},"type":"devir.request.submitted.v1"}`,
	} {
		t.Run(name, func(t *testing.T) {
			_, err := schemas.DecodeEvent([]byte(data))
			expect.Equal(t, "whether DecodeEvent fails", err != nil, true)
		})
	}
}
