package rawjson

import (
	"fmt"
	"testing"
)

func TestIterateChildren(t *testing.T) {
	for container, expected := range map[string]string{
		` { "b" : 9007199254740993, "\u0061": [1, {}], "b": 1.50 }`: `b=9007199254740993;a=[1, {}];b=1.50;`,
		`[ "x", {"y": null} ]`: `="x";={"y": null};`,
		`{"a": 1, "b": }`:      `a=1;`,
		`[1, 2`:                `=1;=2;`,
		`{}`:                   ``,
		`"{}"`:                 ``,
		``:                     ``,
	} {
		got := ""
		for name, child := range IterateChildren([]byte(container)) {
			got += fmt.Sprintf("%s=%s;", name, child)
		}
		if got != expected {
			t.Errorf("%s has the children %s, expected %s", container, got, expected)
		}
	}
}
