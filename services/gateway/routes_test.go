package gateway

import (
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func TestRoutesMatchVerbSpecs(t *testing.T) {
	for _, spec := range schemas.ListVerbSpecs() {
		route, ok := routes[spec.Verb]
		if !ok {
			t.Errorf("verb %s has no handler: add it to routes in services/gateway/routes.go", spec.Verb)
			continue
		}
		expect.Equal(t, "isCommand of "+string(spec.Verb), route.isCommand, spec.IsCommand)
		expect.Equal(t, "requestType of "+string(spec.Verb), route.requestType, spec.RequestType)
	}
	for verb := range routes {
		if _, ok := schemas.LookupVerb(verb); !ok {
			t.Errorf("verb %s has a handler and no VerbSpec: add it to verbSpecs in schemas/verb_table.go", verb)
		}
	}
}
