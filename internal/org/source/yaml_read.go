package source

import (
	"fmt"
	"iter"
	"regexp"
	"strconv"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
)

// ReadEntries returns the pairs of the mapping n, or none if n is null. It reports a node of any other kind.
func (f *File) ReadEntries(n *Node) []Pair {
	if n.Kind != Mapping && n.Kind != Null {
		f.Errorf(n.Line, "write `key: value`, with a space after the colon", "keys and values are expected here")
	}
	return n.Pairs
}

// ReadKeys yields the values of a mapping by keyword, and reports unknown, repeated and empty keys.
func (f *File) ReadKeys(n *Node, known ...*keyword.Word) iter.Seq2[*keyword.Word, *Node] {
	return func(yield func(*keyword.Word, *Node) bool) {
		seen := map[*keyword.Word]int{}
		for _, pair := range f.ReadEntries(n) {
			name, line := pair.Key.Text, pair.Key.Line
			key := keyword.Find(name, known...)
			switch {
			case key == nil:
				f.Errorf(line, SuggestKeyword(name, known...), "unknown key %s", QuoteText(name))
			case seen[key] > 0:
				f.Errorf(line, "keep one of them", "the key %s repeats line %d", QuoteText(name), seen[key])
			case pair.Value.Kind == Null:
				f.Errorf(line, "give it a value, or remove it", "the key %s has no value", QuoteText(name))
			case !yield(key, pair.Value):
				return
			}
			seen[key] = line
		}
	}
}

// ReadText returns the text of the scalar n. It reports an empty or non-scalar node, and returns "".
func (f *File) ReadText(n *Node) string {
	text := strings.TrimSpace(n.Text)
	if text == "" {
		f.Errorf(n.Line, "write one value, without brackets", "a single value is expected here")
	}
	return text
}

// ReadNames returns the items of a sequence or of a comma-separated scalar, and reports empty and duplicate items.
func (f *File) ReadNames(n *Node) []*Node {
	items := n.Items
	if n.Kind != Sequence {
		for name := range strings.SplitSeq(n.Text, ",") {
			items = append(items, &Node{Kind: Scalar, Line: n.Line, Text: strings.TrimSpace(name)})
		}
	}
	var names []*Node
	seen := map[string]bool{}
	for _, item := range items {
		folded := keyword.FoldCase(item.Text)
		switch {
		case folded == "":
			f.Errorf(item.Line, "write it like `[a, b]`", "a list of names is expected here")
		case seen[folded]:
			f.Errorf(item.Line, "keep one of them", "%s is listed twice", QuoteText(item.Text))
		default:
			seen[folded] = true
			names = append(names, item)
		}
	}
	return names
}

var integerPattern = regexp.MustCompile(`^\d+(_\d+)*$`)

// ParseInt parses an integer in [minimum, maximum]. On error it returns minimum.
func ParseInt(text string, minimum, maximum int) (int, error) {
	n, err := strconv.Atoi(strings.ReplaceAll(text, "_", ""))
	if err != nil || !integerPattern.MatchString(text) || n < minimum || n > maximum {
		fix := fmt.Sprintf("write a whole number from %d to %d, with no point or comma", minimum, maximum)
		return minimum, NewDiagnostic(fix, "%s is not a whole number in range", QuoteText(text))
	}
	return n, nil
}

// ReadInt is ParseInt for a node. It records any error in f.
func (f *File) ReadInt(n *Node, minimum, maximum int) int {
	number, err := ParseInt(n.Text, minimum, maximum)
	f.ReportError(n.Line, err)
	return number
}
