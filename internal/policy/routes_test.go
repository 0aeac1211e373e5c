package policy

import (
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
)

const routeFields = `order | do | text | request
note | do | text | request, optional
tags | do | list of text | request
status | do | text | result`

func buildRemoteFiles(settings string) Files {
	files := policyFixture{fields: routeFields}.buildFiles()
	files[orgFile] = strings.Replace(testOrgYAML, "worker: {", "worker: {"+settings+", ", 1)
	return files
}

func TestLoadRejectsInvalidRemoteSettings(t *testing.T) {
	formatRoutes := func(routes string) string { return "http: {url: https://a.example, routes: {" + routes + "}}" }
	for settings, expected := range map[string]string{
		"mcp: {url: https://a.example}, http: {url: https://a.example}":         "both mcp and http",
		"mcp: {url: https://a.example, card: https://a.example/c}":              "card",
		"a2a: {url: https://a.example, card: card.json}":                        "card needs",
		"mcp: {url: https://a.example, header: X-Key}":                          "there is none",
		"mcp: {url: https://a.example, credential: c, header: host}":            "cannot carry a credential",
		"mcp: {url: https://a.example, credential: c, header: 'X-Key: sk_123'}": "cannot name a header",

		formatRoutes(`doo: "GET /a"`):               "has no skill `doo`",
		formatRoutes(`do: "/a"`):                    "not a method and a path",
		formatRoutes(`do: "FETCH /a"`):              "cannot have the method",
		formatRoutes(`do: "GET https://b.example"`): "not a path under the url",
		formatRoutes(`do: "GET /a/{order"`):         "not a path under the url",
		formatRoutes(`do: "GET /a/%2e%2E/b"`):       "`..` segment",
		formatRoutes(`do: "GET /a", DO: "GET /b"`):  "already has the route",
		formatRoutes(`do: "GET /{status}"`):         "no request field `status`",
		formatRoutes(`do: "GET /a?n={note}"`):       "is optional",
		formatRoutes(`do: "GET /{tags}"`):           "not a scalar",
	} {
		_, err := Load(buildRemoteFiles(settings))
		if err == nil {
			t.Fatalf("%s is accepted, expected %q", settings, expected)
		}
		expect.Contains(t, err.Error(), expected)
	}
}

func TestDiffReportsRemoteSettings(t *testing.T) {
	before := mustLoad(t, buildRemoteFiles("mcp: {url: https://a.example}"))
	after := mustLoad(t, buildRemoteFiles(`http: {adres: https://a.example, kimlik_bilgisi: c, başlık: X-Key, rotalar: {Do: "get /a/{Order}"}}`))
	var messages []string
	for _, difference := range Diff(before, after) {
		messages = append(messages, difference.Message)
	}
	expect.Contains(t, strings.Join(messages, "\n"),
		"The MCP server that gets the jobs of worker goes from https://a.example to none",
		"The HTTP service that gets the jobs of worker goes from none to https://a.example with the credential c in the header X-Key",
		"The route of worker.Do goes from none to GET /a/{Order}")
}
