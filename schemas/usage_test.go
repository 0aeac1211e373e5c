package schemas

import "testing"

func TestParseUsage(t *testing.T) {
	for text, expected := range map[string]string{
		`{"tokens":5,"cost":0.10,"currency":"usd"}`: `{"tokens":5,"cost":0.10,"currency":"USD"}`,
		`{"cost":"9007199254740993.01"}`:            `{"cost":9007199254740993.01}`,
		`{"cost":1.5e-7}`:                           `{"cost":0.00000015}`,
		`{"cost":null}`:                             `{}`,
		`{"cost":-1}`:                               "",
		`{"cost":"NaN"}`:                            "",
		`{"cost":1e39}`:                             "",
		`{"cost":[]}`:                               "",
		`{"tokens":-1}`:                             "",
		`{"currency":"$"}`:                          "",
		`{"token":1}`:                               "",
	} {
		var actual []byte
		usage, err := ParseUsage([]byte(text))
		if err == nil {
			actual, err = Marshal(usage)
		}
		if string(actual) != expected {
			t.Errorf("%s: got %q and the error %v, expected %q", text, actual, err, expected)
		}
	}
}
