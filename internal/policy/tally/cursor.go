package tally

import "reflect"

// GroupCursor iterates over the groups of a Series, which may be updated between calls of Next. As in a
// range over a map, it yields each group that exists throughout once, and may or may not yield the others.
type GroupCursor struct{ iterator *reflect.MapIter }

// NewGroupCursor returns a cursor before the first group of s.
func (s *Series) NewGroupCursor() GroupCursor {
	return GroupCursor{reflect.ValueOf(s.groups).MapRange()}
}

// Next returns the next group. It must not be called again after it has returned false.
func (c GroupCursor) Next() (group string, ok bool) {
	if !c.iterator.Next() {
		return "", false
	}
	return c.iterator.Key().String(), true
}
