// Package tally keeps exact sums by group and time. An update or a query costs O(log n) in the
// unexpired entries of a group. Times are Unix nanoseconds.
package tally

import (
	"math"
	"math/rand/v2"

	"github.com/cockroachdb/apd/v3"

	"github.com/devir-dev/devir/internal/policy/value"
)

// Series is a set of amounts, each with a group and a time. The zero Series is
// empty. It is not safe for concurrent use.
type Series struct {
	groups map[string]*treapNode
	// expiredBefore is the time before which entries have been dropped. It is valid only if hasExpired is set.
	expiredBefore int64
	hasExpired    bool
	// changeCount is the number of updates since ExpireBefore last dropped entries.
	changeCount int
}

// treapNode is a treap of the entries of one group. Entries with the same time share a node.
type treapNode struct {
	unixNanos          int64
	priority           uint32
	entryCount         int32
	amount, subtreeSum apd.Decimal
	left, right        *treapNode
}

// Add adds an entry to group.
func (s *Series) Add(group string, unixNanos int64, amount *apd.Decimal) {
	s.applyDelta(group, unixNanos, amount, 1)
}

// Remove undoes an Add.
func (s *Series) Remove(group string, unixNanos int64, amount *apd.Decimal) {
	s.applyDelta(group, unixNanos, new(apd.Decimal).Neg(amount), -1)
}

func (s *Series) applyDelta(group string, unixNanos int64, amount *apd.Decimal, countDelta int32) {
	if s.hasExpired && unixNanos < s.expiredBefore {
		return
	}
	if s.groups == nil {
		s.groups = map[string]*treapNode{}
	}
	s.changeCount++
	s.setRoot(group, s.groups[group].applyDelta(unixNanos, amount, countDelta))
}

func (s *Series) setRoot(group string, root *treapNode) {
	if root == nil {
		delete(s.groups, group)
	} else {
		s.groups[group] = root
	}
}

// sumSince returns the sum of a group's entries with time >= since.
func (s *Series) sumSince(group string, since int64) *apd.Decimal {
	sum := new(apd.Decimal)
	for n := s.groups[group]; n != nil; {
		if n.unixNanos < since {
			n = n.right
			continue
		}
		value.Accumulate(sum, &n.amount)
		if n.right != nil {
			value.Accumulate(sum, &n.right.subtreeSum)
		}
		n = n.left
	}
	return sum
}

// SumRange returns the sum of a group's entries with since <= time <= until.
func (s *Series) SumRange(group string, since, until int64) *apd.Decimal {
	if until < since {
		return new(apd.Decimal)
	}
	sum := s.sumSince(group, since)
	if until < math.MaxInt64 {
		later := s.sumSince(group, until+1)
		if !later.IsZero() {
			value.Accumulate(sum, later.Neg(later))
		}
	}
	return sum
}

// ListTimes returns the first limit times in [since, until] at which a group has entries.
func (s *Series) ListTimes(group string, since, until int64, limit int) (times []int64) {
	var visit func(n *treapNode)
	visit = func(n *treapNode) {
		if n == nil || len(times) == limit {
			return
		}
		if n.unixNanos > since {
			visit(n.left)
		}
		if since <= n.unixNanos && n.unixNanos <= until && len(times) < limit {
			times = append(times, n.unixNanos)
		}
		if n.unixNanos < until {
			visit(n.right)
		}
	}
	visit(s.groups[group])
	return times
}

// ExpireBefore declares that entries before cutoff will not be queried again. To amortise its pass over all
// groups, it drops them only once changeCount has reached half the number of groups.
func (s *Series) ExpireBefore(cutoff int64) {
	if s.changeCount < max(len(s.groups)/2, 16) || (s.hasExpired && cutoff <= s.expiredBefore) || cutoff == math.MinInt64 {
		return
	}
	s.expiredBefore, s.hasExpired, s.changeCount = cutoff, true, 0
	for group, root := range s.groups {
		s.setRoot(group, root.dropBefore(cutoff))
	}
}

// Len returns the number of distinct pairs of group and time.
func (s *Series) Len() int {
	count := 0
	for _, root := range s.groups {
		count += root.countNodes()
	}
	return count
}

func (n *treapNode) countNodes() int {
	if n == nil {
		return 0
	}
	return 1 + n.left.countNodes() + n.right.countNodes()
}

func (n *treapNode) applyDelta(unixNanos int64, amount *apd.Decimal, countDelta int32) *treapNode {
	switch {
	case n == nil && countDelta < 0:
		return nil
	case n == nil:
		n = &treapNode{unixNanos: unixNanos, priority: rand.Uint32(), entryCount: countDelta}
		n.amount.Set(amount)
	case unixNanos < n.unixNanos:
		n.left = n.left.applyDelta(unixNanos, amount, countDelta)
		if n.left != nil && n.left.priority > n.priority {
			newRoot := n.left
			n.left = newRoot.right
			newRoot.right, n = n.updateSum(), newRoot
		}
	case unixNanos > n.unixNanos:
		n.right = n.right.applyDelta(unixNanos, amount, countDelta)
		if n.right != nil && n.right.priority > n.priority {
			newRoot := n.right
			n.right = newRoot.left
			newRoot.left, n = n.updateSum(), newRoot
		}
	default:
		n.entryCount += countDelta
		value.Accumulate(&n.amount, amount)
		// ImportGroup counts several entries as one, so entryCount can reach 0 while the amounts of others remain.
		if n.entryCount <= 0 && n.amount.IsZero() {
			return mergeTreaps(n.left, n.right)
		}
	}
	return n.updateSum()
}

func (n *treapNode) updateSum() *treapNode {
	n.subtreeSum.Set(&n.amount)
	for _, child := range [...]*treapNode{n.left, n.right} {
		if child != nil {
			value.Accumulate(&n.subtreeSum, &child.subtreeSum)
		}
	}
	return n
}

// mergeTreaps merges two treaps. Every time in left must precede every time in right.
func mergeTreaps(left, right *treapNode) *treapNode {
	switch {
	case left == nil:
		return right
	case right == nil:
		return left
	case left.priority > right.priority:
		left.right = mergeTreaps(left.right, right)
		return left.updateSum()
	}
	right.left = mergeTreaps(left, right.left)
	return right.updateSum()
}

// dropBefore returns the treap without the entries before cutoff.
func (n *treapNode) dropBefore(cutoff int64) *treapNode {
	switch {
	case n == nil:
		return nil
	case n.unixNanos < cutoff:
		return n.right.dropBefore(cutoff)
	}
	n.left = n.left.dropBefore(cutoff)
	return n.updateSum()
}
