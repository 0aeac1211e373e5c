package source

import (
	"fmt"

	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"
)

// Limits on YAML. maxYAMLDepth and maxYAMLValues apply after aliases are expanded.
const (
	maxYAMLDepth  = 32
	maxYAMLValues = 500_000
	maxYAMLKeys   = 10_000
)

// CheckYAMLLimits returns an error if text has a tag, or is too deep or too wide to parse in bounded time and memory.
func CheckYAMLLimits(text string) error {
	var r yamlReader
	tokens := lexer.Tokenize(text)
	for _, check := range []func(token.Tokens) error{r.checkNesting, r.checkKeyCount} {
		if err := check(tokens); err != nil {
			return fmt.Errorf("line %d: %w", r.line, err)
		}
	}
	return nil
}

// checkNesting enforces maxYAMLDepth before parsing, because the parser's memory is quadratic in the depth.
func (r *yamlReader) checkNesting(tokens token.Tokens) error {
	brackets, dashes := 0, 0
	for _, t := range tokens {
		if before := r.line; r.setLine(t) != before {
			dashes = 0
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets--
		case token.SequenceEntryType, token.MappingKeyType:
			dashes++
		case token.TagType:
			return NewDiagnostic("remove it, or put the text in quotes", "the YAML tag %s is not supported", QuoteText(t.Value))
		}
		if brackets+dashes > maxYAMLDepth {
			return errTooDeep
		}
	}
	return nil
}

// checkKeyCount enforces maxYAMLKeys before parsing, because the parser's time is quadratic in the keys of one mapping.
func (r *yamlReader) checkKeyCount(tokens token.Tokens) error {
	type mapping struct{ column, keys int }
	var open []mapping
	for _, t := range tokens {
		if t.Type != token.MappingValueType || t.Prev == nil {
			continue
		}
		column := t.Prev.Position.Column
		for len(open) > 0 && open[len(open)-1].column > column {
			open = open[:len(open)-1]
		}
		if len(open) == 0 || open[len(open)-1].column < column {
			open = append(open, mapping{column: column})
		}
		open[len(open)-1].keys++
		if open[len(open)-1].keys > maxYAMLKeys {
			r.setLine(t)
			return NewDiagnostic("split it into several organisations", "a mapping can have at most %d keys", maxYAMLKeys)
		}
	}
	return nil
}
