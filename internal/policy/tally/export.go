package tally

import "github.com/cockroachdb/apd/v3"

// GroupEntries is the storable form of one group's entries, oldest first. Times are Unix nanoseconds.
type GroupEntries struct {
	Group   []byte        `json:"group"`
	Times   []int64       `json:"times"`
	Amounts []apd.Decimal `json:"amounts"`
}

// ExportGroups returns the entries of every group.
func (s *Series) ExportGroups() (groups []GroupEntries) {
	for group, root := range s.groups {
		entries := GroupEntries{Group: []byte(group)}
		root.appendEntries(&entries)
		groups = append(groups, entries)
	}
	return groups
}

func (n *treapNode) appendEntries(entries *GroupEntries) {
	if n != nil {
		n.left.appendEntries(entries)
		entries.Times, entries.Amounts = append(entries.Times, n.unixNanos), append(entries.Amounts, *new(apd.Decimal).Set(&n.amount))
		n.right.appendEntries(entries)
	}
}

// ImportGroup adds the entries whose time is since or later.
func (s *Series) ImportGroup(entries GroupEntries, since int64) {
	group := string(entries.Group)
	for i, unixNanos := range entries.Times {
		if unixNanos >= since {
			s.Add(group, unixNanos, &entries.Amounts[i])
		}
	}
}
