package policy

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

// extractGivenFacts moves the facts in given to e.request.AssumedFacts, and returns the other pairs. An earlier
// delegation may be a mapping of its members and its `id`.
func (pc *policyCompiler) extractGivenFacts(e *example, given *source.Node) *source.Node {
	s, rest := pc.policy.getSkill(e.request.Skill), &source.Node{Kind: source.Mapping}
	assume := func(name string, n *source.Node) bool {
		f := s.findFactField(name)
		if f == nil {
			return false
		}
		data, err := value.ConvertYAML(n, f.field.Type)
		if !pc.ReportError(e.line, err) {
			pc.ReportError(e.line, pc.org.assumeFact(&e.request, f, data))
		}
		return true
	}
	for _, pair := range given.Pairs {
		if pair.Value.Kind == source.Mapping && s.findFactField(pair.Key.Text+"."+keyword.Input.English) != nil {
			id := "example"
			for _, member := range pair.Value.Pairs {
				if keyword.ID.Matches(member.Key.Text) {
					id = member.Value.Text
				} else if !assume(pair.Key.Text+"."+member.Key.Text, member.Value) {
					pc.Errorf(e.line, "write `id`, `input`, `result` or `requester`", "a delegation has no member %s", source.QuoteText(member.Key.Text))
				}
			}
			pair.Value = &source.Node{Kind: source.Scalar, Text: id, Quoted: true}
		}
		if !assume(pair.Key.Text, pair.Value) {
			rest.Pairs = append(rest.Pairs, pair)
		}
	}
	return rest
}

// assumeOmittedFacts gives defaults to the members of an earlier delegation, and no value to an optional fact that e omits.
func (pc *policyCompiler) assumeOmittedFacts(e *example) {
	s := pc.policy.getSkill(e.request.Skill)
	s.assumeEarlierFacts(&e.request, true)
	for _, f := range s.facts {
		if f.row.optional && findFact(e.request.AssumedFacts, f.field.Name) == nil {
			e.request.AssumedFacts = append(e.request.AssumedFacts, schemas.Fact{Field: f.field.Name})
		}
	}
}

func (pc *policyCompiler) readGivenResult(e *example, n *source.Node) {
	if n.Kind != source.Mapping {
		pc.Errorf(e.line, "write it like `result: {amount: 5}`", "result is a mapping")
		return
	}
	var err error
	e.result, err = value.ConvertYAML(n, pc.policy.getSkill(e.request.Skill).output)
	pc.ReportError(e.line, err)
}

func (pc *policyCompiler) readGivenUsage(e *example, n *source.Node) {
	isValid := n.Kind == source.Mapping
	for _, pair := range n.Pairs {
		text, currency, _ := strings.Cut(pair.Value.Text, " ")
		number, err := value.ParseNumber(text)
		switch word := keyword.Find(pair.Key.Text, keyword.Tokens, keyword.Cost); {
		case keyword.FoldCase(pair.Key.Text) == "currency":
			e.usage.Currency = pair.Value.Text
		case word == nil || err != nil || number.Negative:
			isValid = false
		case word == keyword.Cost:
			e.usage.Cost, e.usage.Currency = schemas.Decimal(number.Text('f')), cmp.Or(currency, e.usage.Currency)
		default:
			e.usage.Tokens, err = number.Int64()
			isValid = isValid && err == nil
		}
	}
	if !isValid || e.usage.Normalize() != nil {
		pc.Errorf(e.line, "write it like `usage: {tokens: 1200, cost: 0.25}`", "usage is a mapping of `tokens` and `cost`, which are not negative, and a three-letter `currency`")
	}
}

// readHistory sets e.history from n. It must be called after e.request has its times.
func (pc *policyCompiler) readHistory(e *example, n *source.Node) {
	if n.Kind != source.Sequence || slices.ContainsFunc(n.Items, func(item *source.Node) bool { return item.Kind != source.Mapping }) {
		pc.Errorf(e.line, "write it like `history: [{amount: 5}, {amount: 7, at: 2 days ago}]`", "history is a list of mappings")
		return
	}
	for index, item := range n.Items {
		entry := pc.readHistoryEntry(e, item)
		s := pc.policy.getSkill(entry.request.Skill)
		violations := pc.org.readInput(s, entry.request.Input).Violations
		if entry.result != nil {
			violations = append(violations, value.Reader{Hierarchy: pc.org.Hierarchy, AllowUndeclared: !s.isListed()}.Read(entry.result, s.output).Violations...)
		}
		switch {
		case len(violations) > 0:
			pc.Errorf(e.line, "write each entry like a Given cell", "entry %d of history does not fit: %s", index+1, strings.Join(violations, "; "))
		case entry.historyNode != nil:
			pc.Errorf(e.line, "put every entry in one list", "entry %d of history has a history", index+1)
		case entry.request.Now.After(e.request.Now):
			pc.Errorf(e.line, "give the example a later `now`", "entry %d of history is later than the example's request", index+1)
		}
		entry.request.Facts = entry.request.AssumedFacts
		e.history = append(e.history, entry)
	}
	slices.SortStableFunc(e.history, func(a, b example) int { return a.request.Now.Compare(b.request.Now) })
}

// readHistoryEntry parses an earlier request, whose requester, skill and time default to those of e.
func (pc *policyCompiler) readHistoryEntry(e *example, item *source.Node) example {
	entry := example{line: e.line, request: Request{From: e.request.From, To: e.request.To, Skill: e.request.Skill, Now: e.request.Now}}
	given, fields := &source.Node{Kind: source.Mapping}, pc.policy.getSkill(e.request.Skill).fields
	for _, pair := range item.Pairs {
		word, text := keyword.Find(pair.Key.Text, keyword.Skill, keyword.From, keyword.Requester, keyword.At, keyword.Time), pair.Value.Text
		switch {
		case word == nil, fields[keyword.FoldCase(pair.Key.Text)] != nil:
			given.Pairs = append(given.Pairs, pair)
		case word == keyword.Skill:
			entry.request.Skill = text
			if !pc.policy.getSkill(text).isListed() {
				pc.Errorf(e.line, source.SuggestName(text, pc.policy.skillNames()), "unknown skill %s", source.QuoteText(text))
			}
		case word == keyword.At, word == keyword.Time:
			pc.readHistoryTime(&entry, pair.Value)
		default:
			entry.request.From = pc.readExampleRequester(text, e.line)
		}
	}
	pc.readGiven(&entry, given)
	entry.request.Now = cmp.Or(entry.requestedAt, entry.now, entry.request.Now)
	return entry
}

// readHistoryTime parses a time, or a duration followed by `ago`, which is relative to entry.request.Now.
func (pc *policyCompiler) readHistoryTime(entry *example, n *source.Node) {
	if space := strings.LastIndexByte(n.Text, ' '); space > 0 && keyword.Ago.Matches(n.Text[space+1:]) {
		age, err := schemas.ParseDuration(n.Text[:space])
		if err != nil {
			pc.Errorf(entry.line, "write it like `at: 2 days ago`", "%s is not a time: %v", source.QuoteText(n.Text), err)
		}
		entry.requestedAt = entry.request.Now.Add(-time.Duration(age))
		return
	}
	pc.readAttribute(entry, keyword.RequestedAt, n)
}

func (pc *policyCompiler) readExampleRequester(text string, line int) string {
	id, known := pc.org.ResolveID(text)
	if !known {
		pc.Errorf(line, source.SuggestName(text, slices.Concat(pc.org.AgentIDs(), pc.org.PersonIDs())), "unknown person or agent %s", source.QuoteText(text))
	}
	return id
}
