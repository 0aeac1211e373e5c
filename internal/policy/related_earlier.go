package policy

import (
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/condition"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

// A request field of the type `delegation of agent.skill` holds an id. Each of its condition.DelegationMembers is a
// fact field, named like "trip.input".

// maxEarlierBytes limits the declared members of the input, and of the result, of an earlier delegation, which a verdict stores.
const maxEarlierBytes = 64 << 10

// earlierResolver resolves one member of a field of the type `delegation of`.
type earlierResolver struct {
	idField *condition.Field
	// member is one of condition.DelegationMembers.
	member *keyword.Word
	// agent and skill have their declared spellings. bindEarlierFacts sets them.
	agent, skill string
}

// addEarlierFacts declares the members of e, if it has the type `delegation of`.
func (s *fieldScope) addEarlierFacts(e *fieldEntry) {
	if e.typ.LeafType().DelegationOf == "" {
		return
	}
	if e.field == nil || e.typ.Kind == value.List || e.row.origin != condition.FromRequest {
		s.Errorf(e.row.line, "declare it as a top-level field from `request`, or as `text`", "`delegation of` cannot be in a list or an object, or come from another source")
		e.hasError = true
		return
	}
	for _, word := range condition.DelegationMembers {
		row := *e.row
		row.name = e.row.name + "." + word.English
		t := &value.Type{Kind: value.Object}
		if word == keyword.Requester {
			t.Kind = value.Text
		}
		member := &fieldEntry{
			row: &row, member: &value.Member{Name: row.name, Type: t, Optional: row.optional},
			field: &condition.Field{Name: row.name, Type: t, Origin: condition.FromFact, Inputs: []*condition.Field{e.field}},
		}
		for _, target := range s.policy.expandSkill(s.skill) {
			member.addFact(target)
		}
		member.fact.resolver = &earlierResolver{idField: e.field, member: word}
		e.earlierFacts, e.field.DelegationMembers = append(e.earlierFacts, member.fact), append(e.field.DelegationMembers, member.field)
	}
}

// bindEarlierFacts types the members of e by the fields of the skill that it names. Every policy has declared its fields by then.
func (e *fieldEntry) bindEarlierFacts() {
	if len(e.earlierFacts) == 0 {
		return
	}
	o := e.scope.org
	agentName, skillName, _ := strings.Cut(e.typ.DelegationOf, ".")
	agent, err := o.RequireAgent(agentName)
	p := o.Policy(agent)
	switch {
	case err != nil:
	case p == nil:
		err = source.NewDiagnostic("write "+policyPath(agent), "the agent %s has no policy.md", source.QuoteText(agent))
	case !p.getSkill(skillName).isListed():
		err = source.NewDiagnostic(source.SuggestName(skillName, p.skillNames()), "%s does not list the skill %s", agent, source.QuoteText(skillName))
	}
	e.hasError = e.scope.ReportError(e.row.line, err)
	if e.hasError {
		return
	}
	s := p.getSkill(skillName)
	for _, f := range e.earlierFacts {
		resolver, _ := f.resolver.(*earlierResolver)
		resolver.agent, resolver.skill = p.Agent, s.name
		switch resolver.member {
		case keyword.Input:
			copyReadableMembers(f.field.Type, s.input)
		case keyword.Result:
			copyReadableMembers(f.field.Type, s.output)
		}
		f.field.Definition = f.field.Name + ": " + string(value.MarshalSchema(f.field.Type))
	}
}

// copyReadableMembers adds the members of from that a rule can read to to. They are optional, since a delegation may predate them.
func copyReadableMembers(to, from *value.Type) {
	for _, member := range from.Members {
		if member.Type.LeafType().Kind != value.JSON {
			to.AddMember(&value.Member{Name: member.Name, Type: member.Type, Optional: true})
		}
	}
}

func (r *earlierResolver) resolveFact(ev *evaluator, f *factField) (fact schemas.Fact, isPending bool) {
	id := ev.env.Request[r.idField.Index]
	fact = schemas.Fact{Kind: schemas.FactDelegation, Source: r.agent + "." + r.skill}
	if id.State != value.Present {
		fact.IsInvalid = id.State == value.Invalid
		return fact, false
	}
	fact.Key = schemas.HashSecret(fact.Source + " " + id.Text)
	if ev.request.ReadDelegation == nil {
		stored := ev.findStoredFact(f, fact.Key)
		if stored == nil {
			return fact, true
		}
		return *stored, false
	}
	switch earlier := ev.request.ReadDelegation(id.Text); {
	case earlier == nil:
		fact.Failure = fmt.Sprintf("`%s` names no delegation that the requester may read.", r.idField.Name)
	case ev.org.Policy(earlier.To) != ev.org.Policy(r.agent) || keyword.FoldCase(earlier.Skill) != keyword.FoldCase(r.skill):
		fact.Failure = fmt.Sprintf("`%s` must name a delegation of %s, and names one of another agent or skill.", r.idField.Name, fact.Source)
	case earlier.IsErased:
		fact.Failure = fmt.Sprintf("`%s` names a delegation whose content has been erased.", r.idField.Name)
	case !earlier.IsCompleted:
		fact.Failure = fmt.Sprintf("`%s` names a delegation that is not completed.", r.idField.Name)
	default:
		fact.Delegation = id.Text
		r.readMember(earlier, f, &fact)
	}
	fact.IsInvalid = fact.Value == nil
	return fact, false
}

// readMember sets fact.Value, or else fact.Failure. It omits a field whose type or currency has changed since earlier
// ran, so only a rule that reads that field fails.
func (r *earlierResolver) readMember(earlier *RelatedDelegation, f *factField, fact *schemas.Fact) {
	data, t := earlier.Input, f.field.Type
	switch r.member {
	case keyword.Requester:
		fact.Value, _ = jsontext.AppendQuote(nil, earlier.From) // An id is valid UTF-8.
		return
	case keyword.Result:
		data = earlier.Result
	}
	record := value.Reader{DropUndeclared: true}.Read(data, t)
	v := invalidateChangedAmounts(record.Value, t, "", earlier.Currencies, new(currencyChange))
	items := slices.Repeat([]value.Value{{State: value.Absent}}, len(t.Members))
	for i, item := range v.Items {
		if !containsInvalid(item) {
			items[i] = item
		}
	}
	fact.Value = value.EncodeJSON(value.Value{Items: items}, t)
	if len(fact.Value) > maxEarlierBytes {
		fact.Value, fact.Failure = nil, fmt.Sprintf("Its declared fields exceed %d KiB.", maxEarlierBytes>>10)
	}
}
