package policy

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/markdown"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

// example is a row of the Examples table.
type example struct {
	line    int
	request Request
	// requestedAt and now are the times in Given, or zero.
	requestedAt, now time.Time
	// result is the result in Given, or nil. history is parsed from historyNode, and is in order of time.
	result      jsontext.Value
	usage       schemas.Usage
	historyNode *source.Node
	history     []example
	// expectedRule is the Rule cell.
	expectedRule string
	// expectedText is the Expect cell. The fields below are parsed from it.
	expectedText      string
	expectedKind      schemas.VerdictKind
	expectedApprovals []string
	expectedRedirect  string
	// expectsHold is set for `hold`, which any verdict that permits the request can match.
	expectsHold bool
	// expectsPause is set for `pause`, which is a denial by a pause rule.
	expectsPause bool
}

// findDefaultRequesters maps each agent to the first agent that may delegate to it, or else to the first such person.
func (o *Organisation) findDefaultRequesters() map[string]string {
	requesters := map[string]string{}
	for _, id := range slices.Concat(o.AgentIDs(), o.PersonIDs()) {
		for _, to := range o.DelegatesTo(id) {
			requesters[to] = cmp.Or(requesters[to], id)
		}
	}
	return requesters
}

// checkExamples parses the Examples table. It evaluates the examples only if org.yaml and this policy have no problems.
func (pc *policyCompiler) checkExamples(requesters map[string]string, now time.Time, isOrgFileValid bool) {
	if pc.scopes == nil {
		return
	}
	isRunnable := isOrgFileValid && len(pc.Problems) == 0
	exercised := map[int]bool{}
	for _, row := range pc.doc.Rows[examplesTable] {
		problemCount := len(pc.Problems)
		e := pc.readExample(row, Request{From: requesters[pc.agent.ID], To: pc.agent.ID, Skill: row.PlainCell(keyword.Skill), Now: now})
		pc.policy.exampleCount++
		if !isRunnable || len(pc.Problems) > problemCount {
			continue
		}
		for _, r := range pc.runExample(e) {
			exercised[r.Line] = exercised[r.Line] || r.File == pc.Path
		}
	}
	for _, r := range pc.policy.rules {
		switch {
		case exercised[r.Line]:
		case r.readsResult:
			pc.Notef(r.Line, "add a row to the Examples table with `result: {…}` in Given", "no example exercises the rule %q, which reads the result", r.Name)
		default:
			pc.Notef(r.Line, "add a row to the Examples table that it matches", "no example exercises the rule %q", r.Name)
		}
	}
}

func (pc *policyCompiler) readExample(row markdown.Row, r Request) example {
	e := example{line: row.Line, request: r, expectedText: row.PlainCell(keyword.Expect), expectedRule: row.PlainCell(keyword.Rule)}
	if from := row.PlainCell(keyword.From); from != "" {
		e.request.From = pc.readExampleRequester(from, e.line)
	}
	if given := pc.parseYAMLFlow("{", row.Cell(keyword.Example), "}", e.line); given != nil {
		pc.readGiven(&e, given)
	}
	e.request.SetTrialTimes(e.requestedAt, e.now)
	if e.historyNode != nil {
		pc.readHistory(&e, e.historyNode)
	}
	pc.ReportError(e.line, pc.readExpect(&e))
	return e
}

// readGiven splits a Given cell into the template attributes, the times, the facts, the history, the result and the input.
func (pc *policyCompiler) readGiven(e *example, given *source.Node) {
	input := &source.Node{Kind: source.Mapping}
	var seen keywords
	attributes := keywords{keyword.Urgency, keyword.Estimate, keyword.Resources, keyword.Task, keyword.Now, keyword.RequestedAt, keyword.History, keyword.Result, keyword.Usage}
	fields := pc.policy.getSkill(e.request.Skill).fields
	for _, pair := range pc.extractGivenFacts(e, given).Pairs {
		switch word := keyword.Find(pair.Key.Text, attributes...); {
		case word == nil, fields[keyword.FoldCase(pair.Key.Text)] != nil:
			input.Pairs = append(input.Pairs, pair)
		case slices.Contains(seen, word):
			pc.Errorf(e.line, "keep one of them", "the key %s is repeated", source.QuoteText(pair.Key.Text))
		default:
			seen = append(seen, word)
			pc.readAttribute(e, word, pair.Value)
		}
	}
	var err error
	e.request.Input, err = value.ConvertYAML(input, pc.policy.getSkill(e.request.Skill).input)
	pc.ReportError(e.line, err)
	pc.assumeOmittedFacts(e)
}

// readAttribute sets one attribute of e.request. A malformed urgency or estimate becomes a value that
// Evaluate rejects, so that an example can expect `invalid`.
func (pc *policyCompiler) readAttribute(e *example, word *keyword.Word, n *source.Node) {
	r := &e.request
	switch word {
	case keyword.Urgency:
		r.Urgency = "malformed"
		if urgency := keyword.Find(n.Text, condition.Urgencies...); urgency != nil {
			r.Urgency = schemas.Urgency(urgency.English)
		}
	case keyword.Estimate:
		estimate, err := schemas.ParseDuration(n.Text)
		if err != nil && !keyword.Invalid.Matches(e.expectedText) {
			pc.Errorf(e.line, "write it like `90m` or `2 days`", "the estimate cannot be %s: %v", source.QuoteText(n.Text), err)
		} else if err != nil {
			estimate = -1
		}
		r.Estimate = &estimate
	case keyword.Resources:
		r.Resources = []string{}
		for _, item := range n.Items {
			r.Resources = append(r.Resources, item.Text)
		}
		if n.Kind != source.Sequence || slices.ContainsFunc(n.Items, func(item *source.Node) bool { return item.Kind != source.Scalar }) {
			pc.Errorf(e.line, "write it like `resources: [HR database]`", "resources is a list of text")
		}
	case keyword.History:
		e.historyNode = n
	case keyword.Result:
		pc.readGivenResult(e, n)
	case keyword.Usage:
		pc.readGivenUsage(e, n)
	case keyword.Task:
		r.Task = pc.ReadText(n)
	case keyword.Now, keyword.RequestedAt:
		parsed, err := pc.org.ParseTime(n.Text)
		switch {
		case err != nil:
			pc.Errorf(e.line, "write it like `"+word.English+": 2027-01-31T09:00:00+03:00`", "%s is not a time", source.QuoteText(n.Text))
		case word == keyword.Now:
			e.now = parsed
		default:
			e.requestedAt = parsed
		}
	}
}

// ParseTime parses an RFC 3339 time, or a date with an optional time of day in the organisation's timezone.
func (o *Organisation) ParseTime(text string) (time.Time, error) {
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		return org.StartOfDay(date, o.Location), nil
	}
	for _, layout := range []string{"2006-01-02 15:04", "2006-01-02T15:04", "2006-01-02T15:04:05"} {
		if t, err := time.ParseInLocation(layout, text, o.Location); err == nil {
			return t, nil
		}
	}
	return time.Parse(time.RFC3339, text)
}

var verdictKeywords = keywords{keyword.Allow, keyword.Deny, keyword.Invalid, keyword.Exception, keyword.Redirect, keyword.Approve, keyword.Review, keyword.Pause, keyword.Hold}

func (pc *policyCompiler) readExpect(e *example) (err error) {
	i := slices.IndexFunc(verdictKeywords, func(w *keyword.Word) bool { _, ok := w.CutPrefix(e.expectedText); return ok })
	if i < 0 {
		verb, _, _ := strings.Cut(e.expectedText, ":")
		return source.NewDiagnostic(source.SuggestKeyword(verb, verdictKeywords...), "unknown verdict %s", source.QuoteText(verb))
	}
	word := verdictKeywords[i]
	e.expectedKind, e.expectsHold = schemas.VerdictKind(word.English), word == keyword.Hold
	if word == keyword.Pause {
		e.expectedKind, e.expectsPause = schemas.VerdictDeny, true
	}
	switch rest, _ := word.CutPrefix(e.expectedText); {
	case word == keyword.Review && e.result == nil:
		return source.NewDiagnostic("add `result: {…}` to Given", "`review` needs a result")
	case rest == "" && word == keyword.Approve:
		return source.NewDiagnostic("write it like `approve: hr_manager, cfo`", "`approve` needs the approvals, in order")
	case rest == "":
	case word == keyword.Redirect:
		e.expectedRedirect, err = pc.org.RequireAgent(rest)
	case word == keyword.Approve || word == keyword.Exception || word == keyword.Review:
		e.expectedApprovals, err = pc.parseApproverKeys(splitList(rest))
	default:
		return source.NewDiagnostic("write it alone", "nothing can follow `%s`", word.English)
	}
	return err
}

func (pc *policyCompiler) parseApproverKeys(texts []string) ([]string, error) {
	keys := make([]string, len(texts))
	for i, text := range texts {
		w, err := parseApproverExpr(text, pc.org.Hierarchy)
		if err != nil {
			return nil, err
		}
		keys[i] = w.canonicalKey()
	}
	return keys, nil
}

func (pc *policyCompiler) matchesExample(e example, v schemas.Verdict) bool {
	approvals, _ := pc.parseApproverKeys(v.Approvals)
	return e.expectedKind == v.Kind && (v.Pause || !e.expectsPause) && (e.expectedRedirect == "" || e.expectedRedirect == v.Redirect) && (e.expectedApprovals == nil || slices.Equal(e.expectedApprovals, approvals))
}

// formatVerdict formats v in the syntax of an Expect cell.
func formatVerdict(v schemas.Verdict) string {
	if len(v.Approvals) > 0 {
		return fmt.Sprintf("%s: %s", v.Kind, strings.Join(v.Approvals, ", "))
	}
	return strings.TrimSpace(string(v.Kind) + " " + v.Redirect)
}

func formatReasonSuffix(evaluation Evaluation) string {
	if evaluation.Reason.Message == "" {
		return ""
	}
	return ". " + evaluation.Reason.Message
}
