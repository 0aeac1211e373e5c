package tally

// MergeSeries adds the entries of other to s, so that Remove on s undoes an Add on other.
func (s *Series) MergeSeries(other *Series) {
	if other.hasExpired && (!s.hasExpired || other.expiredBefore > s.expiredBefore) {
		s.expiredBefore, s.hasExpired = other.expiredBefore, true
	}
	for group, root := range other.groups {
		s.mergeNode(group, root)
	}
}

func (s *Series) mergeNode(group string, n *treapNode) {
	if n != nil {
		s.mergeNode(group, n.left)
		s.applyDelta(group, n.unixNanos, &n.amount, n.entryCount)
		s.mergeNode(group, n.right)
	}
}
