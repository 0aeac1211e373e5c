package httpservice

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/version"
	"github.com/devir-dev/devir/schemas"
)

// maxTargetBytes bounds a request's path and query. The clearance repeats them, and common servers refuse a header over 8 KiB.
const maxTargetBytes = 4 << 10

// idempotencyKeyHeader is not in canonical form. net/http resends a request that has the canonical key
// if its connection fails, and a service that ignores the header would then do the work twice.
const idempotencyKeyHeader = "idempotency-key"

// buildRequest returns the request for job, by the route of its skill in p.
func buildRequest(ctx context.Context, baseURL string, job *schemas.Delegation, p *policy.Policy) (*http.Request, error) {
	route, body := p.FindRoute(job.Skill), job.Input
	if len(body) == 0 {
		body = jsontext.Value("{}")
	}
	var target string
	var err error
	if route.Method == "" {
		route.Method, target = http.MethodPost, "/"+escapeValue(job.Skill)
		err = checkSegment(target[1:], "the skill")
	} else {
		target, body, err = applyRoute(route, body)
		err = cmp.Or(err, checkReadParameters(route, job, p))
	}
	if err != nil {
		return nil, err
	}
	if len(target) > maxTargetBytes {
		return nil, fmt.Errorf("its path and query have %d bytes, and the limit is %d", len(target), maxTargetBytes)
	}
	// Every part must be validly escaped: otherwise net/url escapes the decoded path again, and %2F becomes a slash.
	base, _ := url.Parse(baseURL) // It was validated with org.yaml.
	req, err := http.NewRequestWithContext(ctx, route.Method, strings.TrimSuffix(base.String(), "/")+target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = http.Header{
		"Accept": {"application/json, */*;q=0.1"}, "User-Agent": {"devir/" + version.String()}, idempotencyKeyHeader: {buildIdempotencyKey(job)},
	}
	if len(body) > 0 {
		req.Header.Set("Content-Type", "application/json")
	}
	if job.Traceparent != "" {
		req.Header.Set("Traceparent", job.Traceparent)
	}
	return req, nil
}

// checkReadParameters refuses an undeclared member in a GET or HEAD, even under extra_fields: keep. Such a call usually needs
// no approval, and a parameter such as _method makes many servers treat it as a write.
func checkReadParameters(route org.Route, job *schemas.Delegation, p *policy.Policy) error {
	if route.Method != http.MethodGet && route.Method != http.MethodHead || p.Mode == schemas.ModeObserve {
		return nil
	}
	var members map[string]jsontext.Value
	_ = json.Unmarshal(job.Input, &members) // applyRoute reports an input that is no object.
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if !p.IsRequestField(job.Skill, name) {
			return fmt.Errorf("the member %.64q is not a field of %s, and a %s sends only declared fields", name, job.Skill, route.Method)
		}
	}
	return nil
}

// buildIdempotencyKey returns a key that is the same in each attempt of job, until an edit or a redirect changes what is sent.
func buildIdempotencyKey(job *schemas.Delegation) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %s", job.To, job.Skill, job.Input))
	return fmt.Sprintf("%s-%x", job.ID, digest[:8])
}

// applyRoute returns the escaped path and query, and the body, that carry input. Each member of input is in exactly one of them.
func applyRoute(route org.Route, input jsontext.Value) (target string, body jsontext.Value, err error) {
	var members map[string]jsontext.Value
	if err := json.Unmarshal(input, &members); err != nil {
		return "", nil, fmt.Errorf("the input is no JSON object: %w", err)
	}
	values, err := extractPlaceholderValues(route, members)
	if err != nil {
		return "", nil, err
	}
	for _, template := range strings.Split(route.Path, "/")[1:] {
		segment := expandTemplate(template, values)
		if org.PlaceholderPattern.MatchString(template) {
			if err := checkSegment(segment, template); err != nil {
				return "", nil, err
			}
		}
		target += "/" + segment
	}
	query := expandTemplate(route.Query, values)
	switch route.Method {
	case http.MethodGet, http.MethodHead, http.MethodDelete:
		query, err = appendParameters(query, members)
	default:
		body, err = json.Marshal(members, json.Deterministic(true))
	}
	if query != "" {
		target += "?" + query
	}
	return target, body, err
}

// extractPlaceholderValues removes from members those that route names. It returns their text, keyed by the name in the route.
func extractPlaceholderValues(route org.Route, members map[string]jsontext.Value) (map[string]string, error) {
	values, memberNames := map[string]string{}, slices.Sorted(maps.Keys(members))
	var usedNames []string
	for _, field := range route.ListFields() {
		index := slices.IndexFunc(memberNames, func(name string) bool { return keyword.FoldCase(name) == keyword.FoldCase(field) })
		if index < 0 {
			return nil, fmt.Errorf("the route needs the field %s, which the input lacks", field)
		}
		member := members[memberNames[index]]
		if kind := member.Kind(); kind == 'n' || kind == '{' || kind == '[' {
			return nil, fmt.Errorf("the route needs a scalar in the field %s", field)
		}
		values[field], usedNames = formatValue(member), append(usedNames, memberNames[index])
	}
	for _, name := range usedNames {
		delete(members, name)
	}
	return values, nil
}

// templatePartPattern matches a placeholder, or a character that must be percent-encoded.
var templatePartPattern = regexp.MustCompile(org.PlaceholderPattern.String() + `|[^\x00-\x7f]`)

// expandTemplate returns part of a route with each placeholder replaced, in escaped form.
func expandTemplate(template string, values map[string]string) string {
	return templatePartPattern.ReplaceAllStringFunc(template, func(part string) string {
		if part[0] == '{' {
			part = values[part[1:len(part)-1]]
		}
		return escapeValue(part)
	})
}

// escapeValue percent-encodes every byte of text but the unreserved characters of RFC 3986.
func escapeValue(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// checkSegment refuses a segment that would select another path. No escaping protects it, since servers also resolve %2E%2E.
func checkSegment(segment, source string) error {
	if segment == "" || segment == "." || segment == ".." {
		return fmt.Errorf("%s is %q, which cannot be a segment of a path", source, segment)
	}
	return nil
}

// appendParameters adds members to query, sorted by name. An array repeats its parameter, and null is omitted.
func appendParameters(query string, members map[string]jsontext.Value) (string, error) {
	fixed, _ := url.ParseQuery(strings.ToLower(query)) // It returns the parameters that it can parse.
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if fixed.Has(strings.ToLower(name)) {
			return "", fmt.Errorf("the input has the member %q, and the route already sets that query parameter", name)
		}
		items := []jsontext.Value{members[name]}
		if members[name].Kind() == '[' {
			items = nil
			if err := json.Unmarshal(members[name], &items); err != nil {
				return "", err
			}
		}
		for _, item := range items {
			if item.Kind() != 'n' {
				query += "&" + escapeValue(name) + "=" + escapeValue(formatValue(item))
			}
			if len(query) > maxTargetBytes {
				return "", fmt.Errorf("its query is over the limit of %d bytes", maxTargetBytes)
			}
		}
	}
	return strings.TrimPrefix(query, "&"), nil
}

// formatValue returns the text of a JSON string, and any other value as JSON.
func formatValue(member jsontext.Value) string {
	text, err := jsontext.AppendUnquote(nil, member)
	if err != nil {
		return string(member)
	}
	return string(text)
}
