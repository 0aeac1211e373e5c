package markdown

import (
	"sort"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	tables "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
	"github.com/yuin/goldmark/v2/util"
)

// lineKind is the type of Markdown block that contains a line.
type lineKind int

const (
	proseLine lineKind = iota
	tableHeaderLine
	tableBodyLine
	// enforcedTableLine replaces tableHeaderLine and tableBodyLine once a table has been read.
	enforcedTableLine
	// nestedTableLine is a table in a quote or a list.
	nestedTableLine
	htmlLine
	indentedCodeLine
	unclosedFenceLine
	closedFenceLine
)

// containerMarks are the characters of block quote and list markers.
const containerMarks = " \t>-+*0123456789.)"

// blockParser parses block structure only. Cells are read from the source text, so that no markup is dropped.
var blockParser = parser.New(
	parser.WithDefaultParsers(false),
	parser.WithBlockParsers(
		util.Prioritized(parser.NewSetextHeadingParser(), 100), util.Prioritized(parser.NewThematicBreakParser(), 200),
		util.Prioritized(parser.NewListParser(), 300), util.Prioritized(parser.NewListItemParser(), 400),
		util.Prioritized(parser.NewCodeBlockParser(), 500), util.Prioritized(parser.NewATXHeadingParser(), 600),
		util.Prioritized(parser.NewFencedCodeBlockParser(), 700), util.Prioritized(parser.NewBlockquoteParser(), 800),
		util.Prioritized(parser.NewHTMLBlockParser(), 900), util.Prioritized(parser.NewParagraphParser(), 1000),
	),
	parser.WithExtensions(extension.NewTableParser()),
)

type lineClassifier struct {
	lines       []string
	bodyStart   int
	lineOffsets []int
	lineKinds   []lineKind
}

// classifyLines returns the lineKind of each line. Lines before the index bodyStart are proseLine.
func classifyLines(lines []string, bodyStart int) []lineKind {
	l := lineClassifier{lines: lines, bodyStart: bodyStart, lineKinds: make([]lineKind, len(lines))}
	var source []byte
	for _, line := range lines[bodyStart:] {
		l.lineOffsets = append(l.lineOffsets, len(source))
		source = append(append(source, line...), '\n')
	}
	l.walkBlocks(blockParser.Parse(source))
	l.markInlineComments()
	l.markDeletedBlocks()
	return l.lineKinds
}

func (l *lineClassifier) findLineIndex(offset int) int {
	return l.bodyStart + max(sort.SearchInts(l.lineOffsets, offset+1)-1, 0)
}

func (l *lineClassifier) walkBlocks(parent ast.Node) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		switch n := n.(type) {
		case *tables.Table:
			l.markTable(n, parent.Kind() == ast.KindDocument)
		case *ast.CodeBlock:
			if n.CodeBlockKind == ast.CodeBlockKindFenced {
				l.markFence(n.Value.Segments())
			} else {
				l.markLines(n.Value.Segments(), indentedCodeLine)
			}
		case *ast.HTMLBlock:
			l.markLines(n.Value.Segments(), htmlLine)
		default:
			l.walkBlocks(n)
		}
	}
}

func (l *lineClassifier) markLines(lines []text.Segment, p lineKind) {
	for _, line := range lines {
		l.lineKinds[l.findLineIndex(line.Start)] = p
	}
}

func (l *lineClassifier) markTable(n *tables.Table, topLevel bool) {
	header := l.findLineIndex(n.Pos())
	last := header + 1 // The line of dashes.
	if indent, _ := util.IndentWidth([]byte(l.lines[last]), 0); topLevel && indent > 3 {
		return // GitHub shows this as a paragraph.
	}
	if tableBody, ok := n.LastChild().(*tables.TableBody); ok {
		last += tableBody.ChildCount()
	}
	for i := header; i <= last && i < len(l.lineKinds); i++ {
		switch {
		case !topLevel:
			l.lineKinds[i] = nestedTableLine
		case i == header:
			l.lineKinds[i] = tableHeaderLine
		default:
			l.lineKinds[i] = tableBodyLine
		}
	}
}

func (l *lineClassifier) markFence(lines []text.Segment) {
	if len(lines) == 0 {
		return
	}
	if opener := l.lines[l.findLineIndex(lines[0].Start)-1]; strings.HasSuffix(opener, "{=html}") {
		l.markLines(lines, htmlLine) // Pandoc renders the content of a raw block.
		return
	}
	p := unclosedFenceLine
	if next := l.findLineIndex(lines[len(lines)-1].Start) + 1; next < len(l.lines) {
		if closer := strings.TrimLeft(l.lines[next], " \t>"); strings.HasPrefix(closer, "```") || strings.HasPrefix(closer, "~~~") {
			p = closedFenceLine
		}
	}
	l.markLines(lines, p)
}

// markInlineComments marks as HTML the lines after a comment that opens in the middle of a line, until it
// closes. Viewers differ in how much such a comment hides, so no table is accepted there.
func (l *lineClassifier) markInlineComments() {
	open := false
	for i := l.bodyStart; i < len(l.lines); i++ {
		if p := l.lineKinds[i]; p == closedFenceLine || p == indentedCodeLine {
			continue
		}
		if open {
			l.lineKinds[i] = htmlLine
		}
		line := maskCodeSpans(l.lines[i])
		if start, end := strings.LastIndex(line, "<!--"), strings.LastIndex(line, "-->"); start != end {
			open = start > end
		}
	}
}

// markDeletedBlocks marks as HTML the lines between a line with only <del>, <s> or <strike> and its closing tag.
func (l *lineClassifier) markDeletedBlocks() {
	isDeleted := false
	for i := l.bodyStart; i < len(l.lines); i++ {
		switch line := strings.ToLower(l.lines[i]); {
		case l.lineKinds[i] == closedFenceLine:
		case line == "<del>" || line == "<s>" || line == "<strike>":
			isDeleted = true
		case strings.Contains(line, "</del>") || strings.Contains(line, "</s>") || strings.Contains(line, "</strike>"):
			isDeleted = false
		case isDeleted:
			l.lineKinds[i] = htmlLine
		}
	}
}
