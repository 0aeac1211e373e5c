package source

import (
	"errors"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// NodeKind is the kind of a YAML node.
type NodeKind int

// The values of NodeKind.
const (
	Null NodeKind = iota
	Scalar
	Sequence
	Mapping
)

// Node is a YAML value. A scalar keeps its source text, so no number is rounded to a float.
type Node struct {
	Kind   NodeKind
	Line   int
	Text   string
	Quoted bool
	Items  []*Node
	// Pairs is in source order, and includes duplicate keys.
	Pairs []Pair

	// expandedSize is the node count, and height the nesting depth, after aliases are expanded.
	expandedSize, height int
}

// Pair is one entry of a mapping.
type Pair struct{ Key, Value *Node }

// ParseYAML parses lines, which start at the 1-based line firstLine of f. It returns nil after reporting an error.
func (f *File) ParseYAML(lines []string, firstLine int) *Node {
	normalized := make([]string, len(lines))
	for i, line := range lines {
		if strings.HasPrefix(line, "```") {
			f.Errorf(firstLine+i, "remove the lines of backticks", "a Markdown code fence is not part of YAML")
			return nil
		}
		normalized[i] = NormalizeQuotes(line)
	}
	r := yamlReader{lineOffset: firstLine - 1, anchors: map[string]*Node{}}
	node, err := r.parseDocument(strings.Join(normalized, "\n"))
	if f.ReportError(min(max(r.line, firstLine), firstLine+len(lines)-1), err) {
		return nil
	}
	return node
}

type yamlReader struct {
	lineOffset, line int
	anchors          map[string]*Node
}

var errTooDeep = NewDiagnostic("flatten it", "the YAML is nested more than %d levels deep", maxYAMLDepth)

func (r *yamlReader) parseDocument(text string) (*Node, error) {
	tokens := lexer.Tokenize(text)
	if err := r.checkNesting(tokens); err != nil {
		return nil, err
	}
	if err := r.checkKeyCount(tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		message := err.Error()
		if syntax, ok := errors.AsType[yaml.Error](err); ok {
			r.setLine(syntax.GetToken())
			message = syntax.GetMessage()
		}
		return nil, NewDiagnostic("check the indentation (spaces, not tabs), brackets and quotes, and put a space after each colon",
			"this is not valid YAML: %s", message)
	}
	root := &Node{Line: r.lineOffset + 1}
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if root.Kind != Null {
			r.setLine(doc.Body.GetToken())
			return nil, NewDiagnostic("remove the `---` above", "a second YAML document starts here")
		}
		if root, err = r.readNode(doc.Body); err != nil {
			return nil, err
		}
	}
	return root, nil
}

func (r *yamlReader) setLine(t *token.Token) int {
	if t != nil && t.Position != nil {
		r.line = t.Position.Line + r.lineOffset
	}
	return r.line
}

func (r *yamlReader) readNode(from ast.Node) (*Node, error) {
	if from == nil {
		return &Node{Line: r.line, expandedSize: 1}, nil
	}
	n := &Node{Kind: Scalar, Line: r.setLine(from.GetToken()), expandedSize: 1}
	var err error
	switch from := from.(type) {
	case *ast.NullNode:
		n.Kind = Null
	case *ast.LiteralNode:
		n.Text, n.Quoted = from.Value.Value, true
	case *ast.AnchorNode:
		n, err = r.readNode(from.Value)
		r.anchors[from.Name.GetToken().Value] = n
	case *ast.AliasNode:
		name := from.Value.GetToken().Value
		n = r.anchors[name]
		if n == nil {
			err = NewDiagnostic("define it above with &, or put the text in quotes", "the alias %s has no anchor", QuoteText("*"+name))
		}
	case *ast.MappingKeyNode:
		return r.readNode(from.Value)
	case *ast.SequenceNode:
		n.Kind = Sequence
		n.Items, err = r.readChildren(n, from.Values...)
	case *ast.MappingNode:
		err = r.readPairs(n, from.Values...)
	case *ast.MappingValueNode:
		err = r.readPairs(n, from)
	default:
		t := from.GetToken()
		n.Text, n.Quoted = t.Value, t.Type == token.DoubleQuoteType || t.Type == token.SingleQuoteType
	}
	return n, err
}

func (r *yamlReader) readPairs(n *Node, entries ...*ast.MappingValueNode) error {
	n.Kind = Mapping
	for _, entry := range entries {
		keyAndValue, err := r.readChildren(n, entry.Key, entry.Value)
		if err != nil {
			return err
		}
		if keyAndValue[0].Kind != Scalar {
			return NewDiagnostic("put the key in quotes", "a key must be a name")
		}
		n.Pairs = append(n.Pairs, Pair{keyAndValue[0], keyAndValue[1]})
	}
	return nil
}

func (r *yamlReader) readChildren(parent *Node, from ...ast.Node) ([]*Node, error) {
	nodes := make([]*Node, len(from))
	for i, cause := range from {
		child, err := r.readNode(cause)
		if err != nil {
			return nil, err
		}
		nodes[i] = child
		parent.expandedSize += child.expandedSize + len(child.Text)/64
		parent.height = max(parent.height, child.height+1)
		if parent.height > maxYAMLDepth {
			return nil, errTooDeep
		}
		if parent.expandedSize > maxYAMLValues {
			return nil, NewDiagnostic("use fewer aliases", "the YAML expands to more than %d values", maxYAMLValues)
		}
	}
	return nodes, nil
}
