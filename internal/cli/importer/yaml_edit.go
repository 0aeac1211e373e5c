package importer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
)

// The functions of this file insert text into org.yaml. A YAML encoder would rewrite its comments, quotes and alignment.

// yamlKey lists the spellings of one key. The first is used to create it.
type yamlKey []string

// yamlPair is an entry of a mapping. value is YAML on one line.
type yamlPair struct{ key, value string }

// yamlLocation is a value in the text.
type yamlLocation struct {
	node *source.Node
	// offset is that of the byte after the colon of the value's key, and 0 for the root.
	offset int
	// keyIndent is the indentation of the key's line, and -1 for the root.
	keyIndent int
}

var (
	// valuePrefix matches the whitespace and comments before a value.
	valuePrefix = regexp.MustCompile(`^(\s|\x{00a0}|#.*|---)*`)
	// nullValue and scalarValue match the value that follows a colon on the same line.
	nullValue   = regexp.MustCompile(`^[ \t]*(null|Null|NULL|~)`)
	scalarValue = regexp.MustCompile(`^[ \t]*["'“]?[\w, -]*\w["'”]?`)
)

// locateValue returns the value at the longest prefix of path that exists, and the length of that prefix.
func locateValue(text string, path []yamlKey) (location yamlLocation, depth int, err error) {
	file := source.NewFile(orgPath, text)
	location = yamlLocation{node: file.ParseYAML(file.Lines, 1), keyIndent: -1}
	if location.node == nil {
		return location, 0, file.Problems
	}
	for ; depth < len(path); depth++ {
		index := slices.IndexFunc(location.node.Pairs, func(pair source.Pair) bool {
			return slices.ContainsFunc(path[depth], func(name string) bool { return keyword.FoldCase(name) == keyword.FoldCase(pair.Key.Text) })
		})
		if index < 0 {
			break
		}
		pair := location.node.Pairs[index]
		lineStart := findLineStart(text, pair.Key.Line)
		start := max(lineStart, location.offset)
		// The key is matched as any word, since the parser has normalised its Unicode form.
		end := -1
		for _, match := range keyPattern.FindAllStringSubmatchIndex(text[start:findLineStart(text, pair.Key.Line+1)], -1) {
			if end < 0 && keyword.FoldCase(text[start+match[2]:start+match[3]]) == keyword.FoldCase(pair.Key.Text) {
				end = start + match[1]
			}
		}
		location = yamlLocation{node: pair.Value, offset: end, keyIndent: len(getIndent(text[lineStart:]))}
		if end < 0 || strings.IndexAny(text[location.findValueStart(text):], "&*") == 0 {
			return location, 0, fmt.Errorf("org.yaml:%d: import cannot edit %q, which has an anchor, an alias or an unusual key: write it as plain YAML", pair.Key.Line, pair.Key.Text)
		}
	}
	return location, depth, nil
}

var keyPattern = regexp.MustCompile(`([\pL\pM\pN_-]+)["'”]?[ \t]*:`)

// findLineStart returns the offset of the 1-based line, or len(text).
func findLineStart(text string, line int) (offset int) {
	for content := range strings.Lines(text) {
		line--
		if line <= 0 {
			break
		}
		offset += len(content)
	}
	return offset
}

func getIndent(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \u00a0"))] }

func (l yamlLocation) findValueStart(text string) int {
	return l.offset + len(valuePrefix.FindString(text[l.offset:]))
}

// insertPairs adds pairs to the mapping at path, and creates the mappings that are missing.
func insertPairs(text string, path []yamlKey, pairs []yamlPair) (string, error) {
	location, depth, err := locateValue(text, path)
	if err != nil {
		return "", err
	}
	start := location.findValueStart(text)
	if location.node.Kind == source.Mapping && strings.HasPrefix(text[start:], "{") {
		entries := formatFlowEntries(path[depth:], pairs)
		if len(location.node.Pairs) > 0 {
			entries += ", "
		}
		return text[:start+1] + entries + text[start+1:], nil
	}
	indent := strings.Repeat(" ", location.keyIndent+2)
	if len(location.node.Pairs) > 0 {
		indent = getIndent(text[findLineStart(text, location.node.Pairs[0].Key.Line):])
	} else {
		text = text[:location.offset] + nullValue.ReplaceAllString(text[location.offset:], "")
	}
	var block strings.Builder
	for _, key := range path[depth:] {
		block.WriteString(indent + key[0] + ":\n")
		indent += "  "
	}
	for _, pair := range pairs {
		block.WriteString(indent + pair.key + ": " + pair.value + "\n")
	}
	end := location.findBlockEnd(text)
	return text[:end] + block.String() + text[end:], nil
}

func formatFlowEntries(path []yamlKey, pairs []yamlPair) string {
	if len(path) > 0 {
		return path[0][0] + ": {" + formatFlowEntries(path[1:], pairs) + "}"
	}
	entries := make([]string, len(pairs))
	for i, pair := range pairs {
		entries[i] = pair.key + ": " + pair.value
	}
	return strings.Join(entries, ", ")
}

// findBlockEnd returns the offset after the last line of a block value that is not blank or a comment.
func (l yamlLocation) findBlockEnd(text string) int {
	end := l.offset + strings.IndexByte(text[l.offset:], '\n') + 1
	offset := end
	for line := range strings.Lines(text[end:]) {
		offset += len(line)
		switch content := strings.TrimSpace(line); {
		case content == "" || content[0] == '#':
		case len(getIndent(line)) <= l.keyIndent || content == "...":
			return end
		default:
			end = offset
		}
	}
	return end
}

// insertListItem adds item to the list of names at path, and creates the list if it is missing.
func insertListItem(text string, path []yamlKey, item string) (string, error) {
	location, depth, err := locateValue(text, path)
	if err != nil {
		return "", err
	}
	if depth < len(path) {
		return insertPairs(text, path[:len(path)-1], []yamlPair{{path[len(path)-1][0], "[" + item + "]"}})
	}
	start, items := location.findValueStart(text), location.node.Items
	switch {
	case location.node.Kind != source.Sequence:
		names := strings.TrimPrefix(location.node.Text+", "+item, ", ")
		length := len(scalarValue.FindString(text[location.offset:]))
		if strings.HasPrefix(text[start:], location.node.Text) {
			length = start - location.offset + len(location.node.Text)
		}
		return text[:location.offset] + " [" + names + "]" + text[location.offset+length:], nil
	case text[start] != '[':
		line := items[len(items)-1].Line
		end := findLineStart(text, line+1)
		return text[:end] + getIndent(text[findLineStart(text, line):]) + "- " + item + "\n" + text[end:], nil
	case len(items) == 0:
		return text[:start+1] + item + text[start+1:], nil
	}
	if list := singleLineList.FindString(text[start:]); list != "" {
		end := start + len(strings.TrimRight(list, " ,]"))
		return text[:end] + ", " + item + text[end:], nil
	}
	return text[:start+1] + item + ", " + text[start+1:], nil
}

var singleLineList = regexp.MustCompile(`^\[[^\]#\n]*\]`)
