package markdown

import (
	stdhtml "html"
	"regexp"
	"strings"
	"unicode"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
)

// splitRow splits line at each unescaped `|`, as goldmark does, but keeps excess cells.
func splitRow(line string) []string {
	line = strings.TrimPrefix(strings.TrimSpace(line), "|")
	var cells []string
	start := 0
	for i := range len(line) + 1 {
		last := i == len(line)
		if (last && start < i) || (!last && line[i] == '|' && (i == 0 || line[i-1] != '\\')) {
			cells = append(cells, strings.ReplaceAll(strings.TrimSpace(line[start:i]), `\|`, "|"))
			start = i + 1
		}
	}
	return cells
}

// escapeSequence matches what Markdown formatters add outside code. An escaped backslash and escaped quotes are not decoded
// here, since they are also escapes of CEL. It matches code spans too, so that their content is left alone.
var escapeSequence = regexp.MustCompile("`[^`]*`" + `|\\[\\!#$%&()*+,\-./:;<=>@\[\]^_{}~]|&(lt|gt|amp);`)

// DecodeCell removes bold, italic and code marks from around a cell, and decodes the escapes outside code.
func DecodeCell(cell string) string {
	text := trimEmphasis(cell)
	if code, isCode := trimCode(text); isCode {
		return code
	}
	if !strings.ContainsAny(text, `\&`) {
		return text
	}
	for _, quote := range []string{`"`, `'`} {
		// A formatter escapes every quote, whereas a CEL literal is delimited by unescaped ones.
		if outside := codeSpan.ReplaceAllString(text, ""); strings.Count(outside, `\`+quote) == strings.Count(text, quote) {
			text = strings.ReplaceAll(text, `\`+quote, quote)
		}
	}
	return escapeSequence.ReplaceAllStringFunc(text, func(match string) string {
		switch {
		case match[0] == '&':
			return stdhtml.UnescapeString(match)
		case match[0] == '`' || match == `\\`:
			return match
		}
		return match[1:]
	})
}

// TrimMarks removes bold, italic and code marks from around a part of a cell that DecodeCell has already decoded.
func TrimMarks(text string) string {
	text, _ = trimCode(trimEmphasis(text))
	return text
}

func trimEmphasis(text string) string {
	text = strings.TrimSpace(text)
	for _, mark := range []string{"***", "**", "__", "*"} {
		if inner, ok := cutDelimiters(text, mark); ok {
			text = inner
		}
	}
	return text
}

// trimCode returns the content of text if it is one code span, and otherwise text.
func trimCode(text string) (content string, isCode bool) {
	for _, mark := range []string{"``", "`"} {
		if inner, ok := cutDelimiters(text, mark); ok && !strings.Contains(inner, mark) {
			return inner, true
		}
	}
	return text, false
}

func cutDelimiters(text, mark string) (string, bool) {
	if len(text) <= 2*len(mark) || !strings.HasPrefix(text, mark) || !strings.HasSuffix(text, mark) {
		return "", false
	}
	return strings.TrimSpace(text[len(mark) : len(text)-len(mark)]), true
}

var (
	codeSpan      = regexp.MustCompile("`[^`]*`")
	strikethrough = regexp.MustCompile(`(?i)~~|(^|[\s*_])~[^\s~]([^~]*[^\s~])?~|</?(s|del|strike)[\s>]|\x{0336}`)
)

// maskCodeSpans replaces each code span, in which markup has no effect, with a letter.
func maskCodeSpans(text string) string {
	if !strings.ContainsAny(text, "~<>") {
		return text
	}
	return codeSpan.ReplaceAllString(text, "x")
}

// checkCell returns a diagnostic if a Markdown viewer would display cell differently from how it is parsed.
func checkCell(cell string, column *keyword.Word, linkLabels map[string]bool) error {
	masked := maskCodeSpans(cell)
	if strings.ContainsAny(masked, "~<\u0336") && strikethrough.MatchString(masked) {
		return source.NewDiagnostic("delete what no longer applies", "a cell has strikethrough, which would not switch it off")
	}
	if strings.Contains(masked, "<!--") {
		return source.NewDiagnostic("move the comment below the table", "a cell has a comment, which hides text from readers")
	}
	if column == keyword.Description || column == keyword.Example || column == keyword.Rule {
		return nil
	}
	for _, r := range cell {
		if r != '\t' && !unicode.IsGraphic(r) {
			return source.NewDiagnostic("type the cell again", "a cell has the invisible character %U", r)
		}
	}
	return checkMarkup(cell, column, linkLabels)
}
