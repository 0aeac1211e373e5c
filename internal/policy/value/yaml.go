package value

import (
	"encoding/json/jsontext"
	"errors"
	"strconv"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
)

// ConvertYAML converts a default or an example's input to JSON. t, which may be nil, only determines
// the type of unquoted scalars. The output is not validated against it.
func ConvertYAML(n *source.Node, t *Type) (jsontext.Value, error) {
	var w yamlWriter
	w.writeNode(n, t)
	return w.out, errors.Join(w.errs...)
}

type yamlWriter struct {
	out  []byte
	errs []error
}

var unknownType = &Type{Kind: unknownKind}

func (w *yamlWriter) writeNode(n *source.Node, t *Type) {
	if t == nil {
		t = unknownType
	}
	switch n.Kind {
	case source.Null:
		w.out = append(w.out, "null"...)
	case source.Scalar:
		w.writeScalar(n, t)
	case source.Sequence:
		w.out = append(w.out, '[')
		for _, item := range n.Items {
			w.out = appendComma(w.out)
			w.writeNode(item, t.Elem)
		}
		w.out = append(w.out, ']')
	case source.Mapping:
		w.out = append(w.out, '{')
		for _, pair := range n.Pairs {
			var member *Type
			if i, ok := t.FindMember(pair.Key.Text); ok {
				member = t.Members[i].Type
			}
			w.out = appendName(w.out, pair.Key.Text)
			w.writeNode(pair.Value, member)
		}
		w.out = append(w.out, '}')
	}
}

func (w *yamlWriter) writeScalar(n *source.Node, t *Type) {
	text := n.Text
	if amount, code, ok := strings.Cut(text, " "); ok && t.Kind == Money && keyword.FoldCase(code) == keyword.FoldCase(t.Currency) {
		text = amount
	}
	boolValue, isBool := keyword.ParseBool(text)
	switch {
	case n.Quoted || t.Kind == Choice || t.Kind == Person || t.Kind == Duration || t.DelegationOf != "":
		w.out = appendString(w.out, n.Text)
	case isBool && (t.Kind == Bool || text == "true" || text == "false"):
		w.out = strconv.AppendBool(w.out, boolValue)
	case numberPattern.MatchString(text) || ambiguousNumberPattern.MatchString(text):
		number, err := ParseNumber(text)
		if err != nil {
			w.errs = append(w.errs, err)
			number = NewInt(0).Number
		}
		w.out = number.Append(w.out, 'f')
	default:
		w.out = appendString(w.out, n.Text)
	}
}
