package state

import (
	"slices"

	"github.com/devir-dev/devir/schemas"
)

// FindRoot returns the first request of d's chain, which holds the chain's Tree and may be d itself. It reads the
// archive if that request has been evicted.
func (s *State) FindRoot(d *Delegation) *Delegation {
	if d.Request.Root == "" {
		return d
	}
	return s.Get(d.Request.Root)
}

// ListChildRefs returns the Tree entries of all children of job, open or closed, oldest first.
func (s *State) ListChildRefs(job *Delegation) (children []DescendantRef) {
	root := s.FindRoot(job)
	if root == nil {
		return nil
	}
	for _, ref := range root.Tree {
		if ref.Parent == job.ID {
			children = append(children, ref)
		}
	}
	return children
}

// findTreeEntry returns the root of d's chain and d's index in root.Tree. The index is -1 if d has no entry.
func (s *State) findTreeEntry(d *Delegation) (root *Delegation, index int) {
	root = s.FindRoot(d)
	if root == nil {
		return nil, -1
	}
	return root, slices.IndexFunc(root.Tree, func(ref DescendantRef) bool { return ref.ID == d.ID })
}

// isValidRepeat reports whether a repeated request may get d. Each attempt of d's parent gets it once at most.
func (s *State) isValidRepeat(d *Delegation, repeat *schemas.RequestRepeatedData) bool {
	if repeat.Attached {
		return d.AttachKey != ""
	}
	root, index := s.findTreeEntry(d)
	return index >= 0 && root.Tree[index].ParentAttempt < repeat.ParentAttempt
}

// applyRepeat assigns d to the parent's attempt that repeated its request, if c.Event is a request.repeated.
func (s *State) applyRepeat(c *Change, d draft) {
	repeat, ok := c.Event.Data.(*schemas.RequestRepeatedData)
	if !ok || repeat.Attached {
		return
	}
	root, index := s.findTreeEntry(d.Delegation)
	tree := slices.Clone(root.Tree)
	tree[index].ParentAttempt = repeat.ParentAttempt
	s.replaceTree(c, root, tree)
}

// replaceTree stores a new version of root that has the given tree, and records it in c.Root.
func (s *State) replaceTree(c *Change, root *Delegation, tree []DescendantRef) {
	next := *root
	next.Tree = tree
	s.replaceAncestor(c, root, &next)
}

// replaceAncestor stores next in place of ancestor, and records it in c.Root.
func (s *State) replaceAncestor(c *Change, ancestor, next *Delegation) {
	s.decompressDelegation(ancestor)
	c.Root, c.oldRoot = next, s.live[ancestor.ID]
	s.replaceVersion(c.oldRoot, c.Root)
}
