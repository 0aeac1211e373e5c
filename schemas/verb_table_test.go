package schemas

import "testing"

func TestVerbSpecsHaveUniqueVerbsAndRoutes(t *testing.T) {
	seen := map[string]bool{}
	for _, spec := range ListVerbSpecs() {
		for _, key := range []string{string(spec.Verb), spec.Method + " " + spec.Path} {
			if seen[key] {
				t.Errorf("%s is in verbSpecs twice", key)
			}
			seen[key] = true
		}
	}
}

func TestLookupVerbRejectsPushesAndUnknownVerbs(t *testing.T) {
	for _, verb := range []Verb{VerbInbox, VerbAsk, "", "delegation.unknown"} {
		if _, ok := LookupVerb(verb); ok {
			t.Errorf("LookupVerb(%q) returned a VerbSpec", verb)
		}
		if verb.IsCommand() {
			t.Errorf("IsCommand is true for %q", verb)
		}
	}
}
