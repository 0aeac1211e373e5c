package console

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/devir-dev/devir/schemas"
)

var translationCallPattern = regexp.MustCompile(`(?:\.translate(?:HTML)?\(|reportProblem\(http\.\w+, |[{(]translate(?:HTML)? )"([^"]+)"`)

func TestTurkishTextsCoverEveryMessage(t *testing.T) {
	code, _ := filepath.Glob("*.go")
	pages, _ := filepath.Glob("templates/*")
	var source string
	for _, path := range append(code, pages...) {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if !strings.HasPrefix(path, "turkish") {
			source += string(data)
		}
	}
	for _, match := range translationCallPattern.FindAllStringSubmatch(source, -1) {
		if turkishTexts[match[1]] == "" {
			t.Errorf("%q has no translation", match[1])
		}
	}
	for text, translation := range turkishTexts {
		if !strings.Contains(source, `"`+text+`"`) {
			t.Errorf("%q is not used", text)
		}
		if strings.Count(text, "%") != strings.Count(translation, "%") || strings.ContainsAny(text+translation, "<>&") {
			t.Errorf("%q and %q differ in their number of format verbs, or one has markup", translation, text)
		}
	}
}

func TestLabelsCoverEveryStateAndEvent(t *testing.T) {
	var keys []string
	for _, state := range schemas.States {
		keys = append(keys, "state."+string(state))
	}
	for _, kind := range schemas.ListKinds() {
		switch stage, _, _ := strings.Cut(string(kind), "."); stage {
		case "request", "approval", "result", "report":
			keys = append(keys, "event."+string(kind))
		}
	}
	for _, key := range keys {
		if label := labels[key]; label.english == "" || label.turkish == "" {
			t.Errorf("%s has no label", key)
		}
	}
}
