package draft

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/devir-dev/devir/internal/policy/markdown"
	"github.com/devir-dev/devir/internal/policy/value"
)

var (
	backtickRun = regexp.MustCompile("``+")
	// inlineMarkup matches a code span, a word with inner underscores, or one unit of markup.
	inlineMarkup = regexp.MustCompile("`[^`]+`|" + `[\pL\pN]+(_+[\pL\pN]+)+|\\[^\pL\pN ]?|&#?\w+;|[<*_~\[` + "`]")
	plainLiteral = regexp.MustCompile(`^[\pL\pN]+([_./:, %-]+[\pL\pN]+)*$`)
	plainChoice  = regexp.MustCompile(`^[\pL\pN_.+/@#$-]+([ :][\pL\pN_.+/@#$-]+)*$`)
)

// EscapeText returns plain text as the content of one table cell. It collapses whitespace, and removes invisible
// characters, which could give a model instructions that the reader of the policy does not see.
func EscapeText(text string) string {
	text = backtickRun.ReplaceAllString(collapseWhitespace(text), "`")
	return strings.ReplaceAll(inlineMarkup.ReplaceAllStringFunc(text, escapeMarkup), "|", `\|`)
}

func escapeMarkup(match string) string {
	switch {
	case match == "`":
		return "'"
	case match == "<":
		return "&lt;"
	case match[0] == '&':
		return "&amp;" + match[1:]
	case match == `\`, match == `\\`:
		return match
	case match[0] == '\\':
		return `\\` + escapeMarkup(match[1:])
	case len(match) == 1 && strings.ContainsAny(match, "*_~["):
		return `\` + match
	}
	return match
}

// NormalizeText returns the description that a policy has once text has been written to its cell.
func NormalizeText(text string) string {
	return markdown.DecodeCell(strings.ReplaceAll(EscapeText(text), `\|`, "|"))
}

func collapseWhitespace(text string) string {
	const combiningStrikethrough = '\u0336'
	visible := strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsGraphic(r), r == combiningStrikethrough, unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point):
			return -1
		}
		return r
	}, text)
	return norm.NFC.String(strings.Join(strings.Fields(visible), " "))
}

// escapeParagraph is EscapeText for a line of its own, whose first character could start a block.
func escapeParagraph(text string) string {
	escaped := EscapeText(text)
	if strings.IndexAny(escaped, "#>-+=") == 0 {
		return `\` + escaped
	}
	return escaped
}

// formatLiteral returns names or keywords as a cell, in backticks if a viewer could render them differently.
func formatLiteral(text string) string {
	if plainLiteral.MatchString(text) && !strings.Contains(text, " _") {
		return text
	}
	return formatCode(text)
}

var codeEscaper = strings.NewReplacer("|", `\|`, "\r", " ", "\n", " ")

func formatCode(text string) string {
	switch {
	case text == "":
		return ""
	case strings.Contains(text, "`"):
		return "`` " + codeEscaper.Replace(text) + " ``"
	}
	return "`" + codeEscaper.Replace(text) + "`"
}

// FormatChoices returns the Type cell "one of …" for choices, or "text" if that cell cannot hold them exactly.
func FormatChoices(choices []string) string {
	cell := "one of " + strings.Join(choices, ", ")
	_, err := value.ParseType(cell)
	if err != nil || !norm.NFC.IsNormalString(cell) || slices.ContainsFunc(choices, func(choice string) bool { return !plainChoice.MatchString(choice) }) {
		return "text"
	}
	return cell
}
