package org

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
)

// Route is the HTTP request with which Devir calls one skill of an HTTP service.
type Route struct {
	// Skill is spelled as in org.yaml.
	Skill string
	// Method is in upper case.
	Method string
	// Path starts with a slash, and is appended to Remote.URL. Query is the text after `?`, or empty. Both may contain `{field}`.
	Path, Query string
	Line        int
}

// String formats r as in org.yaml. It is empty for the zero Route.
func (r Route) String() string {
	return strings.TrimSpace(strings.TrimSuffix(r.Method+" "+r.Path+"?"+r.Query, "?"))
}

// FindRoute returns the route of skill, in any letter case, or the zero Route.
func (a *Agent) FindRoute(skill string) Route {
	skill = keyword.FoldCase(skill)
	for _, route := range a.Routes {
		if keyword.FoldCase(route.Skill) == skill {
			return route
		}
	}
	return Route{}
}

// PlaceholderPattern matches a `{field}` of a Route. Its group is the field's name.
var PlaceholderPattern = regexp.MustCompile(`\{([^{}/?]+)\}`)

// ListFields returns the names in the placeholders of r.Path and r.Query.
func (r Route) ListFields() (names []string) {
	for _, match := range PlaceholderPattern.FindAllStringSubmatch(r.Path+"?"+r.Query, -1) {
		names = append(names, match[1])
	}
	return names
}

var (
	routeMethods = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
	// routeLiteralPattern matches a route's path and query once their placeholders are replaced.
	routeLiteralPattern = regexp.MustCompile(`^/([\pL\pN._~!$&'()*+,;=:@/?\[\]-]|%[0-9A-Fa-f]{2})*$`)
	dotSegmentPattern   = regexp.MustCompile(`(?i)/(\.|%2e){1,2}(/|$)`)
)

// ParseRoute parses text such as `GET /orders/{order}`. Its error is a source.Diagnostic.
func ParseRoute(text string) (Route, error) {
	const fix = "write it like `\"GET /orders/{order}\"`"
	words := strings.Fields(text)
	if len(words) != 2 || len(text) > maxURLBytes {
		return Route{}, source.NewDiagnostic(fix, "the route %s is not a method and a path", source.QuoteText(text))
	}
	route := Route{Method: strings.ToUpper(words[0])}
	route.Path, route.Query, _ = strings.Cut(words[1], "?")
	switch {
	case !slices.Contains(routeMethods, route.Method):
		return Route{}, source.NewDiagnostic("use one of "+source.JoinNames(routeMethods), "a route cannot have the method %s", source.QuoteText(words[0]))
	case !routeLiteralPattern.MatchString(PlaceholderPattern.ReplaceAllString(words[1], "x")):
		return Route{}, source.NewDiagnostic(fix+", and percent-encode other characters", "%s is not a path under the url", source.QuoteText(words[1]))
	case dotSegmentPattern.MatchString(route.Path):
		return Route{}, source.NewDiagnostic("remove it", "the path %s has a `.` or `..` segment", source.QuoteText(route.Path))
	}
	return route, nil
}

func (r *fileParser) readRoutes(body *source.Node) (routes []Route) {
	lineBySkill := map[string]int{}
	for _, pair := range r.ReadEntries(body) {
		skill := keyword.FoldCase(pair.Key.Text)
		route, err := ParseRoute(pair.Value.Text)
		switch {
		case r.ReportError(pair.Key.Line, err):
		case lineBySkill[skill] != 0:
			r.Errorf(pair.Key.Line, "keep one of them", "%s already has the route on line %d", source.QuoteText(pair.Key.Text), lineBySkill[skill])
		default:
			route.Skill, route.Line, lineBySkill[skill] = pair.Key.Text, pair.Key.Line, pair.Key.Line
			routes = append(routes, route)
		}
	}
	return routes
}

func hashRoutes(routes []Route) string {
	hash := sha256.New()
	for _, route := range routes {
		fmt.Fprintf(hash, "%q %s\n", route.Skill, route)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
