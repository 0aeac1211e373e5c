package state

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"reflect"
	"slices"
)

// emptyDelegation is the version that precedes request.submitted. All delegations
// share its Policy, Job and Outcome until they write to their own.
var emptyDelegation = Delegation{Request: &Request{}, Policy: &PolicyState{}, Job: &Job{}, Outcome: &Outcome{}}

// draft is the next version of a delegation while one event is applied to it. Only its methods modify a Delegation.
//
// Its direct fields, Approval included, may be assigned. Whatever they point to is shared with base. So write to
// Request, Policy, Job and Outcome only through the mutable accessors, and extend slices with appendCopy or union.
type draft struct {
	*Delegation
	base *Delegation
}

func newDraft(base *Delegation) draft { return draft{Delegation: new(*base), base: base} }

func (d draft) mutableRequest() *Request    { return copyIfShared(&d.Request, d.base.Request) }
func (d draft) mutablePolicy() *PolicyState { return copyIfShared(&d.Policy, d.base.Policy) }
func (d draft) mutableJob() *Job            { return copyIfShared(&d.Job, d.base.Job) }
func (d draft) mutableOutcome() *Outcome    { return copyIfShared(&d.Outcome, d.base.Outcome) }

// copyIfShared points *field to a copy of *shared if it still equals shared, and returns *field.
func copyIfShared[T any](field **T, shared *T) *T {
	if *field == shared {
		*field = new(*shared)
	}
	return *field
}

// finishVersion returns the new version, which must not be modified from then on.
func (d draft) finishVersion() *Delegation {
	// An event that only cleared fields of the empty Job leaves it shared, and so out of checkpoints.
	if d.base.Job.IsZero() && !d.Job.IsZero() && reflect.ValueOf(d.Job).Elem().IsZero() {
		d.Job = emptyDelegation.Job
	}
	return d.Delegation
}

// IsZero reports whether j is the shared empty Job, which checkpoints omit.
func (j *Job) IsZero() bool { return j == emptyDelegation.Job }

// IsZero reports whether o is the shared empty Outcome, which checkpoints omit.
func (o *Outcome) IsZero() bool { return o == emptyDelegation.Outcome }

// UnmarshalJSONFrom implements json.UnmarshalerFrom. Omitted members get the shared empty values.
func (d *Delegation) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	type withoutMethods Delegation
	var decoded withoutMethods
	err := json.UnmarshalDecode(decoder, &decoded)
	*d = Delegation(decoded)
	d.Request, d.Policy = cmp.Or(d.Request, emptyDelegation.Request), cmp.Or(d.Policy, emptyDelegation.Policy)
	d.Job, d.Outcome = cmp.Or(d.Job, emptyDelegation.Job), cmp.Or(d.Outcome, emptyDelegation.Outcome)
	return err
}

// withItems returns set with the items that it lacks. It does not write to set's array.
func withItems(set []string, items ...string) []string {
	set = slices.Clip(set)
	for _, item := range items {
		if !slices.Contains(set, item) {
			set = append(set, item)
		}
	}
	return set
}

// withoutItems returns a new slice of the members of set that are not in items, or nil if there are none.
func withoutItems(set []string, items ...string) (rest []string) {
	for _, member := range set {
		if !slices.Contains(items, member) {
			rest = append(rest, member)
		}
	}
	return rest
}

// appendCopy appends item to a copy of list that has no spare capacity.
func appendCopy[T any](list []T, item T) []T {
	return append(append(make([]T, 0, len(list)+1), list...), item)
}

// copyWithKey returns a copy of m in which key has value.
func copyWithKey[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	next := make(map[K]V, len(m)+1)
	maps.Copy(next, m)
	next[key] = value
	return next
}

// copyWithout returns a copy of m without the entries for which shouldDelete is true.
func copyWithout[K comparable, V any](m map[K]V, shouldDelete func(K, V) bool) map[K]V {
	next := maps.Clone(m)
	maps.DeleteFunc(next, shouldDelete)
	return next
}
