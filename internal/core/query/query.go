// Package query selects delegations. Each delegation has tags and a Query is a condition
// on tags, so a scan of memory and the archive's index give the same result.
package query

import (
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/schemas"
)

// Field is the prefix of a Tag, and names the property that its value belongs to. The letters are stored in the archive's index.
type Field string

// The fields. From is the requester, To the worker, and Parent the parent job's id.
const (
	From Field = "f"
	To   Field = "t"
	// PreviousWorker is a worker that the request was redirected away from.
	PreviousWorker Field = "w"
	// LateSpender is a worker that reported usage or a result after the delegation had ended. org.PolicyFile stands for any.
	LateSpender Field = "l"
	// Participant is a requester further up the chain, a co-requester, or a person who was asked or notified.
	Participant Field = "o"
	// FactSource is an earlier delegation whose values a verdict stored.
	FactSource Field = "d"
	// ReportReader is a person to whom the report is addressed.
	ReportReader Field = "r"
	Parent       Field = "p"
	Skill        Field = "k"
	State        Field = "s"
	Risk         Field = "x"
)

// Tag is a Field followed by a case-folded value.
type Tag string

// ErasureTag is the tag of each delegation that has an erasure.requested event. No Field has its letter.
const ErasureTag Tag = "e"

// NewTag returns the tag for value, ignoring its letter case.
func (f Field) NewTag(value string) Tag { return Tag(string(f) + keyword.FoldCase(value)) }

// ListTags returns d's tags. Once d is reported, later events only add tags, and erasure only removes some.
func ListTags(d *state.Delegation) []Tag {
	r := d.Request
	tags := append(make([]Tag, 0, 8), From.NewTag(r.From), Skill.NewTag(r.Skill), State.NewTag(string(d.State())), To.NewTag(r.To))
	addTags := func(f Field, values ...string) {
		for _, value := range values {
			if value != "" {
				tags = append(tags, f.NewTag(value))
			}
		}
	}
	addTags(Risk, string(d.Policy.Risk))
	addTags(Parent, r.Parent)
	addTags(FactSource, d.FactSources...)
	addTags(PreviousWorker, d.PreviousWorkers...)
	if workers := d.ListLateSpenders(); len(workers) > 0 {
		addTags(LateSpender, append(workers, org.PolicyFile)...)
	}
	if d.Erasure != nil {
		tags = append(tags, ErasureTag)
	}
	addTags(Participant, d.UpstreamRequesters()...)
	addTags(Participant, d.NotifiedPeople...)
	addTags(Participant, d.CoRequesters...)
	addTags(ReportReader, d.ReportReaders()...)
	return tags
}

// Query matches a delegation that has at least one tag from each of Groups, and whose time is in [Since, Until).
type Query struct {
	Groups [][]Tag
	// Since and Until bound GetFilterTime. A zero value sets no bound.
	Since, Until time.Time
}

// New returns the Query for a caller's filter.
func New(f schemas.Filter) Query {
	q := Query{Since: f.Since, Until: f.Until}
	require := func(value string, fields ...Field) {
		if value != "" {
			q = q.And(NewTagGroup(value, fields...))
		}
	}
	require(f.Agent, From, To, PreviousWorker)
	require(f.From, From)
	require(f.To, To)
	require(f.Person, From, Participant)
	require(f.Skill, Skill)
	require(string(f.State), State)
	require(string(f.Risk), Risk)
	return q
}

// NewTagGroup returns a group that matches value in any of fields.
func NewTagGroup(value string, fields ...Field) []Tag {
	group := make([]Tag, len(fields))
	for i, f := range fields {
		group[i] = f.NewTag(value)
	}
	return group
}

// And returns a copy of q that also requires a tag from group.
func (q Query) And(group []Tag) Query {
	q.Groups = append(slices.Clip(q.Groups), slices.Sorted(slices.Values(group)))
	return q
}

// GetFilterTime returns when d closed or, while it is open, when it was requested.
func GetFilterTime(d *state.Delegation) time.Time {
	if d.IsFinal() {
		return d.Outcome.Time
	}
	return d.Request.CreatedAt
}

// CoversTime reports whether t is in [q.Since, q.Until).
func (q Query) CoversTime(t time.Time) bool {
	return !t.Before(q.Since) && (q.Until.IsZero() || t.Before(q.Until))
}

// Matches reports whether q selects d.
func (q Query) Matches(d *state.Delegation) bool {
	return q.CoversTime(GetFilterTime(d)) && q.matchesTags(d)
}

// NewSelector returns Matches for entries, which it does not decompress. The function is not safe for concurrent use.
func (q Query) NewSelector() func(*state.Entry) bool {
	// Compressed entries share summaries, so each summary's tags are checked once.
	matchesBySummary := map[*state.Delegation]bool{}
	return func(e *state.Entry) bool {
		if !e.IsCompressed() {
			return q.Matches(e.Summary)
		}
		matches, isCached := matchesBySummary[e.Summary]
		if !isCached {
			matches = q.matchesTags(e.Summary)
			matchesBySummary[e.Summary] = matches
		}
		return matches && q.CoversTime(e.CreatedAt)
	}
}

func (q Query) matchesTags(d *state.Delegation) bool {
	tags := ListTags(d)
	for _, group := range q.Groups {
		inGroup := func(t Tag) bool { _, found := slices.BinarySearch(group, t); return found }
		if !slices.ContainsFunc(tags, inGroup) {
			return false
		}
	}
	return true
}
