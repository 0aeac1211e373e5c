package console

import (
	"encoding/json/jsontext"
	"testing"

	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/internal/testing/expect"
)

func TestDecodeInputEditsJSONAndKeepsExtraMembers(t *testing.T) {
	l, _ := newOrderForm(t, english, "UTC")
	itemType, inputType := &value.Type{Kind: value.Object, ExtraFields: value.KeepExtra}, &value.Type{Kind: value.Object}
	itemType.AddMember(&value.Member{Name: "data", Type: &value.Type{Kind: value.JSON}})
	inputType.AddMember(&value.Member{Name: "item", Type: itemType})
	before := jsontext.Value(`{"item":{"data":{"a":1},"extra":[2]}}`)
	form := l.encodeInput(inputType, before)
	form.Set("in.item.data", `[null]`)
	input, _ := l.decodeInput(form, inputType, before)
	expect.Equal(t, "input", string(input), `{"item":{"data":[null],"extra":[2]}}`)
	form.Set("in.item.data", `{"a":`)
	_, problems := l.decodeInput(form, inputType, before)
	expect.Contains(t, problems["in.item.data"], "valid JSON")
}
