package notifier

import (
	"maps"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/schemas"
)

// configSection is a YAML mapping that tracks which keys were read, so that reportUnknownKeys can report the others.
type configSection struct {
	*source.File
	line      int
	unread    map[string]source.Pair
	knownKeys []string
	// secrets holds each value that readSecret has returned.
	secrets []string
}

func newConfigSection(f *source.File, n *source.Node, line int) *configSection {
	s := &configSection{File: f, line: max(1, line), unread: map[string]source.Pair{}}
	for _, pair := range listDistinctPairs(f, n) {
		s.unread[keyword.FoldCase(pair.Key.Text)] = pair
	}
	return s
}

// listDistinctPairs returns a mapping's pairs, and reports and omits those that repeat a key.
func listDistinctPairs(f *source.File, n *source.Node) (pairs []source.Pair) {
	seen := map[string]int{}
	for _, pair := range f.ReadEntries(n) {
		key := keyword.FoldCase(pair.Key.Text)
		if seen[key] > 0 {
			f.Errorf(pair.Key.Line, "keep one of them", "the key %s repeats line %d", source.QuoteText(pair.Key.Text), seen[key])
			continue
		}
		seen[key], pairs = pair.Key.Line, append(pairs, pair)
	}
	return pairs
}

// getOptional returns a key's value, or nil if it is absent or null.
func (s *configSection) getOptional(key string) *source.Node {
	s.knownKeys = append(s.knownKeys, key)
	pair, ok := s.unread[key]
	delete(s.unread, key)
	if ok && pair.Value.Kind == source.Null {
		s.Errorf(pair.Key.Line, "give it a value, or remove it", "the key %s has no value", source.QuoteText(key))
		return nil
	}
	return pair.Value
}

func (s *configSection) getRequired(key string) *source.Node {
	if _, ok := s.unread[key]; !ok {
		s.Errorf(s.line, "add it below this line", "the key %s is missing", source.QuoteText(key))
	}
	return s.getOptional(key)
}

func (s *configSection) reportUnknownKeys() {
	for _, key := range slices.Sorted(maps.Keys(s.unread)) {
		n := s.unread[key].Key
		// What follows a colon with no space is a value, which may be a secret.
		name, _, _ := strings.Cut(n.Text, ":")
		s.Errorf(n.Line, source.SuggestName(name, s.knownKeys), "unknown key %s", source.QuoteText(name))
	}
}

func (s *configSection) readList(key string) []*source.Node {
	n := s.getOptional(key)
	if n == nil {
		return nil
	}
	if n.Kind == source.Sequence && len(n.Items) == 0 {
		s.Errorf(n.Line, "name at least one, or remove the key to mean all", "the list %s is empty", source.QuoteText(key))
	}
	return s.ReadNames(n)
}

func (s *configSection) readDuration(key string, into *schemas.Duration) {
	if n := s.getOptional(key); n != nil {
		var err error
		*into, err = schemas.ParseDuration(n.Text)
		if err != nil || *into <= 0 {
			s.Errorf(n.Line, "write it like `30s`, `10 minutes` or `1 day`", "%s is not a duration above zero", source.QuoteText(n.Text))
		}
	}
}

// readChoice returns "" if n is nil, or after reporting that it is not among choices.
func readChoice[T ~string](f *source.File, n *source.Node, choices ...T) T {
	if n == nil {
		return ""
	}
	var names []string
	for _, c := range choices {
		if keyword.FoldCase(n.Text) == string(c) {
			return c
		}
		names = append(names, string(c))
	}
	f.Errorf(n.Line, source.SuggestName(n.Text, names), "%s is not one of the choices", source.QuoteText(n.Text))
	return ""
}
