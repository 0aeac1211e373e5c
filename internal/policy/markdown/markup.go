package markdown

import (
	"regexp"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
)

// Outside backticks, a viewer renders a cell differently from its source, and an editor may rewrite it. The checks in
// this file reject every cell whose source and rendered text could give different verdicts.

// codePlaceholder replaces a code span. It is a private-use character, which checkCell rejects in the source.
const codePlaceholder = "\uE000"

// markupPatterns match the text of a cell with its code spans replaced.
var markupPatterns = []struct {
	description string
	pattern     *regexp.Regexp
}{
	{"a link", regexp.MustCompile(`(?:^|[^\\])(<[^\s<>"']+@[^\s<>"']+>|<[a-zA-Z][\w+.-]+:[^\s<>]*>|\[[^\[\]]*[^\\]\]\([^()]*\))`)},
	{"an HTML tag", regexp.MustCompile(`(?:^|[^\\])(</?[a-zA-Z][a-zA-Z0-9-]*(\s+[a-zA-Z][\w:-]*(\s*=\s*("[^"]*"|'[^']*'|[^\s"'=<>]+))?)*\s*/?>)`)},
	{"an HTML entity", regexp.MustCompile(`(?:^|[^\\])(&(#\d+|#[xX][0-9a-fA-F]+|[a-zA-Z][a-zA-Z0-9]+);)`)},
	{"a footnote or an attribute", regexp.MustCompile(`(?:^|[^\\])(\]\{[^{}]*\}|\[\^\w+\]|\{[.#][a-zA-Z][^{}]*\})`)},
	{"emphasis", regexp.MustCompile(`(?:^|[^\pL\pN_\\])(_+[^\s_](.*?[^\s\\])?_+)(?:$|[^\pL\pN_])`)},
	{"a backslash that Markdown and CEL read differently", regexp.MustCompile(`(\\\\[abfnrtvxXuU0-3]|\b[rR]\\?["'][^"']*\\[^"'])`)},
}

// literalPatterns match the content of a text literal, a default or a choice.
var literalPatterns = []struct {
	description string
	pattern     *regexp.Regexp
}{
	{"a typographic character, which editors substitute for ', -- and ...", regexp.MustCompile(`[‘’–—…]`)},
	{"repeated spaces, which a viewer collapses", regexp.MustCompile(`\S\s{2,}\S`)},
	{"a superscript", regexp.MustCompile(`[\pL\pN]\^[\pL\pN]+\^`)},
}

var (
	decodedEntities = strings.NewReplacer("&lt;", "x", "&gt;", "x", "&amp;", "x")
	textLiteral     = regexp.MustCompile(`"[^"]*"|'[^']*'`)
	// scheduleCall matches a call of `during`, whose schedule accepts an en dash.
	scheduleCall = regexp.MustCompile(`(?i)(during|s[ıiIİ]ras[ıiIİ]nda)\s*\([^"]*"[^"]*"`)
	// patternCall matches a call whose text argument gives `*` a meaning.
	patternCall    = regexp.MustCompile(`(?i)(like|benzer|matches)\s*\(`)
	starEmphasis   = regexp.MustCompile(`(?:^|[^\\])(\*+[^\s*]([^*]*[^\s\\*])?\*+)`)
	strongEmphasis = regexp.MustCompile(`(\*\*[^\s*]([^*]*[^\s\\*])?\*\*)`)
	bracketedText  = regexp.MustCompile(`\[([^\[\]]+)\]`)
	linkDefinition = regexp.MustCompile(`^\s*\[([^\[\]]+)\]:\s*\S`)
)

func newMarkupError(description, text string) error {
	return source.NewDiagnostic("remove the markup; or, if these exact characters are meant, put the whole cell between backticks",
		"a cell has %s: %s", description, source.QuoteText(strings.ReplaceAll(text, codePlaceholder, "…")))
}

// collectLinkLabels returns the folded label of each link reference definition in lines.
func collectLinkLabels(lines []string) map[string]bool {
	labels := map[string]bool{}
	for _, line := range lines {
		if match := linkDefinition.FindStringSubmatch(line); match != nil {
			labels[keyword.FoldCase(match[1])] = true
		}
	}
	return labels
}

// checkMarkup returns an error if cell, in an enforced column, has inline markup outside its code spans.
func checkMarkup(cell string, column *keyword.Word, linkLabels map[string]bool) error {
	text := trimEmphasis(cell)
	if _, isCode := trimCode(text); isCode || isPlainText(text) {
		return nil
	}
	text = decodedEntities.Replace(codeSpan.ReplaceAllString(text, codePlaceholder))
	for _, markup := range markupPatterns {
		if match := markup.pattern.FindStringSubmatch(text); match != nil {
			return newMarkupError(markup.description, match[1])
		}
	}
	for _, match := range bracketedText.FindAllStringSubmatch(text, -1) {
		if linkLabels[keyword.FoldCase(match[1])] {
			return newMarkupError("a link", match[0])
		}
	}
	return checkLiterals(source.NormalizeQuotes(text), column)
}

// isPlainText reports whether text has no character that a pattern of this file needs, which is true of most cells.
func isPlainText(text string) bool {
	return !strings.ContainsAny(text, "<[]{&\\*`^‘’–—…\t") && strings.Count(text, "_") < 2 && !strings.Contains(text, "  ")
}

// checkLiterals checks the parts of text that are compared or sent character by character.
func checkLiterals(text string, column *keyword.Word) error {
	var literals []string
	emphasis := starEmphasis
	switch column {
	case keyword.Type:
		// Row.PlainCell removes bold and code marks from each choice, and collapses spaces.
		literals = []string{strings.Join(strings.Fields(strings.NewReplacer("**", "", codePlaceholder, "x").Replace(text)), " ")}
	case keyword.When, keyword.Source:
		literals = textLiteral.FindAllString(scheduleCall.ReplaceAllString(text, ""), -1)
		if patternCall.MatchString(text) {
			emphasis = strongEmphasis
		}
		if _, qualifier, found := strings.Cut(text, ","); found && column == keyword.Source && len(literals) == 0 {
			value, _ := keyword.Default.CutPrefix(trimEmphasis(qualifier))
			if !strings.HasPrefix(text, "=") && value != codePlaceholder {
				literals = []string{trimEmphasis(value)}
			}
		}
	}
	for _, literal := range literals {
		if strings.Contains(literal, codePlaceholder) {
			return newMarkupError("backticks inside a text value", literal)
		}
		if match := emphasis.FindStringSubmatch(literal); match != nil {
			return newMarkupError("emphasis", match[1])
		}
		for _, markup := range literalPatterns {
			if markup.pattern.MatchString(literal) {
				return newMarkupError(markup.description, literal)
			}
		}
	}
	return nil
}
