package console

import (
	"encoding/json/jsontext"
	"net/url"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
)

func TestFormatEvaluatedValueUsesPageNotation(t *testing.T) {
	for _, c := range []struct{ text, expectedEnglish, expectedTurkish string }{
		{"750.000 USD", "750.00 USD", "750,00 USD"},
		{"-125.125 USD", "-125.1250 USD", "-125,1250 USD"},
		{"12345.678 USD", "12,345.678 USD", "12.345,678 USD"},
		{"1.500", "1.50", "1,50"},
		{"0.125", "0.125", "0,125"},
		{"2027", "2027", "2027"},
		{"2027-01-09", "2027-01-09", "2027-01-09"},
		{`[{name: "a \" 1.500 USD", price: 1.500 USD}, 2.5]`, `[{name: "a \" 1.500 USD", price: 1.50 USD}, 2.5]`, `[{name: "a \" 1.500 USD", price: 1,50 USD}, 2,5]`},
	} {
		expect.Equal(t, "English", locale{lang: english}.formatEvaluatedValue(c.text), c.expectedEnglish)
		expect.Equal(t, "Turkish", locale{lang: turkish}.formatEvaluatedValue(c.text), c.expectedTurkish)
	}
}

func TestFormatFieldsShowsLargeValuesAsText(t *testing.T) {
	l, inputType := newOrderForm(t, turkish, "UTC")
	input := `{"count":1,"lines":[` + strings.Repeat(`{"name":"a","price":1},`, maxExpandedValues) + `{"name":"b\n}","price":1.500}]}`
	fields := l.formatFields(jsontext.Value(input), inputType)
	expect.Equal(t, "count", fields[0].FormatText(), "1")
	expect.Equal(t, "expanded items", len(fields[1].Items), 0)
	lines := strings.Split(fields[1].FormatText(), "\n")
	expect.Equal(t, "line count", len(lines), maxExpandedValues+1)
	expect.Equal(t, "last line", lines[maxExpandedValues], `{name: "b\n}"; price: 1,50 TRY}`)
}

func TestBuildControlsBoundsPostedItems(t *testing.T) {
	l, inputType := newOrderForm(t, english, "UTC")
	typed := url.Values{}
	for i := range maxFormControls {
		typed.Set(joinItemName("in.lines", i), "")
	}
	controls := l.buildControls(inputType, nil, typed, nil)
	const controlsPerItem = 3
	itemCount := len(controls[len(controls)-1].Children)
	if itemCount > maxFormControls/controlsPerItem {
		t.Errorf("the list has %d items, expected at most %d", itemCount, maxFormControls/controlsPerItem)
	}
}
