package console

import (
	"fmt"
	"html"
	"html/template"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	mdhtml "github.com/yuin/goldmark/v2/renderer/html"
	"github.com/yuin/goldmark/v2/util"

	"github.com/devir-dev/devir/internal/render"
)

// replaceHidden replaces each invisible character, except line breaks and tabs, with format applied to its rune.
func replaceHidden(text, format string) string {
	var b strings.Builder
	b.Grow(len(text))
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if r >= ' ' && r <= '~' || r == '\n' || r == '\t' || render.IsVisible(r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, format, r)
		}
	}
	return b.String()
}

// escapeHidden adds no markup, so its result is safe in any HTML context.
func escapeHidden(text string) string { return replaceHidden(text, "‹%U›") }

// formatUserText escapes untrusted text, marks its invisible characters, and isolates its direction from the surrounding text.
func formatUserText(text string) template.HTML {
	return template.HTML(`<bdi class="text">` + replaceHidden(html.EscapeString(text), `<mark>‹%U›</mark>`) + `</bdi>`)
}

// guidanceParser has no parser for HTML, links or images, so those stay literal text.
var guidanceParser = parser.New(
	parser.WithDefaultParsers(false),
	parser.WithBlockParsers(
		util.Prioritized(parser.NewListParser(), 300), util.Prioritized(parser.NewListItemParser(), 400),
		util.Prioritized(parser.NewATXHeadingParser(), 600), util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
		util.Prioritized(parser.NewBlockquoteParser(), 800), util.Prioritized(parser.NewParagraphParser(), 1000),
	),
	parser.WithInlineParsers(util.Prioritized(parser.NewCodeSpanParser(), 100), util.Prioritized(parser.NewEmphasisParser(), 500)),
	parser.WithExtensions(extension.NewTableParser()),
)

// guidanceRenderer aligns no cell, since the content security policy allows no style attribute.
var guidanceRenderer = mdhtml.New(mdhtml.WithExtensions(extension.NewTableHTMLRenderer(extension.WithTableCellAlignMethod(extension.TableCellAlignNone))))

// renderGuidance converts a policy's Markdown to HTML. Every heading becomes an h3, below those of the page.
func renderGuidance(markdown string) (template.HTML, error) {
	source := []byte(markdown)
	doc := guidanceParser.Parse(source)
	_ = ast.Walk(doc, func(n ast.Node, _ bool) (ast.WalkStatus, error) { // It returns only this function's error.
		if heading, ok := n.(*ast.Heading); ok {
			heading.Level = 3
		}
		return ast.WalkContinue, nil
	})
	var b strings.Builder
	err := guidanceRenderer.Render(&b, source, doc)
	return template.HTML(b.String()), err
}
