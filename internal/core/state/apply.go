package state

import (
	"cmp"

	"github.com/devir-dev/devir/schemas"
)

// Change records the effect of one event, and holds what Undo and Redo need.
type Change struct {
	Seq   uint64
	Event *schemas.Event
	// NoOp is the reason why the event had no effect, or "" if it was applied.
	NoOp NoOpReason
	// Before and After are the versions of the event's delegation. Before is nil for a new delegation. Both are nil for
	// a global event, and if NoOp is NoOpWrongRevision.
	Before, After *Delegation
	// Root is the new version of the chain's root delegation, if the event changed its Tree. For a new lookup, it
	// is that of the parent.
	Root *Delegation
	// OldGlobal and Global are the same pointer unless the event changed the global state.
	OldGlobal, Global *GlobalState

	oldPosition, position Position
	// result is filled while the event is applied. It becomes receipt if a command caused the event.
	result  Receipt
	receipt *Receipt
	// oldLive and oldRoot are what State.live held for After and Root: nil if the delegation is new or came from the archive.
	oldLive, oldRoot *Delegation
}

// Apply applies e, which the stream holds or will hold at sequence s.Position().Seq+1.
func (s *State) Apply(e *schemas.Event) *Change {
	c := &Change{Seq: s.position.Seq + 1, Event: e, OldGlobal: s.global, oldPosition: s.position}
	if e.Delegation == "" {
		s.applyGlobalEvent(c)
	} else {
		s.applyDelegationEvent(c)
	}
	if c.NoOp != "" {
		s.markCommitAborted(e)
	}
	if command := c.CommandID(); command != "" {
		c.result.setEvent(c.Seq, e)
		c.receipt = new(c.result)
		s.receipts[command] = c.receipt
	}
	s.position.Seq = c.Seq
	if e.Source == schemas.Gateway || e.Source == schemas.CapacityTracker && e.Kind == schemas.TermStarted {
		s.position.LastServedAt = e.Time
	}
	c.Global, c.position = s.global, s.position
	return c
}

// Undo reverts c, which must be the latest change that has not been undone.
func (s *State) Undo(c *Change) {
	if c.Root != nil {
		s.replaceVersion(c.Root, c.oldRoot)
	}
	if c.After != nil {
		s.replaceVersion(c.After, c.oldLive)
	}
	delete(s.receipts, c.CommandID())
	s.position, s.global = c.oldPosition, c.OldGlobal
}

// Redo applies c again. c must be the change that was undone last.
func (s *State) Redo(c *Change) {
	if c.After != nil {
		s.replaceVersion(c.oldLive, c.After)
	}
	if c.Root != nil {
		s.replaceVersion(c.oldRoot, c.Root)
	}
	if c.receipt != nil {
		s.receipts[c.CommandID()] = c.receipt
	}
	s.position, s.global = c.position, c.Global
}

// CommandID returns the id of the command that c carried out, or "" if there is none or c is a no-op.
func (c *Change) CommandID() string {
	if c.NoOp != "" {
		return ""
	}
	return c.Event.Data.Base().Command
}

// EndedStep reports whether c ended Before.Step, which began at Before.StepStartedAt.
func (c *Change) EndedStep() bool {
	return c.Before != nil && c.Before.Step != c.After.Step && !c.Before.StepStartedAt.IsZero()
}

func (s *State) applyDelegationEvent(c *Change) {
	e := c.Event
	before := s.Get(e.Delegation)
	if !s.hasNextRevision(before, e) {
		c.NoOp = NoOpWrongRevision
		s.recordVoidSubmission(c)
		return
	}
	d := newDraft(cmp.Or(before, &emptyDelegation))
	if before != nil {
		s.decompressDelegation(before)
		c.NoOp = cmp.Or(s.checkPreconditions(before, e), s.checkCommitNotAborted(e))
	}
	if e.Kind.HasRevision() {
		d.Revision = e.Revision
		if c.NoOp == "" {
			d.EffectiveRevision = e.Revision
		}
	}
	if c.NoOp == "" {
		d.foldEvent(c, s.global)
		d.extendLineage(c)
		s.linkSubmission(c, d)
		s.applyRepeat(c, d)
		s.applyLegalHold(e)
		s.recordErasedSeq(c)
	}
	c.Before, c.After, c.oldLive = before, d.finishVersion(), s.live[d.ID]
	s.replaceVersion(c.oldLive, c.After)
}

// foldEvent applies to d the effects of c.Event, which is not a no-op, that Refold repeats. Whatever it reads from g
// must end up in externalValues.
func (d draft) foldEvent(c *Change, g *GlobalState) {
	e := c.Event
	if e.Kind == schemas.RequestSubmitted {
		d.applySubmission(c, g)
	} else {
		d.applyEvent(c, g)
		d.updateAudit(e)
	}
	d.recordTimelineEntry(e)
	d.dropErasedContent(e)
	if d.Step != d.base.Step {
		d.StepStartedAt = e.Time
	}
}

// hasNextRevision reports whether e.Revision follows d.Revision. If d is nil, only a request.submitted with an unused
// command id and attach key does.
func (s *State) hasNextRevision(d *Delegation, e *schemas.Event) bool {
	switch {
	case d == nil:
		return e.Kind == schemas.RequestSubmitted && e.Revision == 1 && !s.isDuplicateCommand(e) && !s.isAttachKeyInUse(e) && !s.isStaleLookup(e)
	case e.Kind.HasRevision():
		return e.Revision == d.Revision+1
	}
	return e.Revision == 0
}

func (d draft) applySubmission(c *Change, g *GlobalState) {
	e := c.Event
	p := e.Data.(*schemas.RequestSubmittedData)
	content := p.GetContent()
	d.ID, d.Seq, d.Step = e.Delegation, c.Seq, StepJudging
	d.AttachKey = p.AttachKey
	d.Request = &Request{
		From: p.From, To: p.To, UnknownTo: p.UnknownTo, Skill: p.Skill, Chain: p.Chain, Owner: p.Owner,
		Input: content.Input, Task: content.Task, Resources: content.Resources, Context: content.Context, Digest: content.RequestDigest, Inherited: p.Inherited,
		Urgency: p.Urgency, Estimate: p.Estimate, CreatedAt: e.Time, Deadline: p.Deadline, Traceparent: p.Traceparent,
		Detached: p.Parent == schemas.NoParent, IsLookup: p.Lookup > 0, WhilePaused: g.IsPaused(p.From),
	}
	if p.Execute != nil {
		d.Request.Execution = Execution{ExecutionOptions: *p.Execute, Worker: p.To}
	}
}

// linkSubmission attaches d to its parent, if c.Event is a request.submitted that names one.
func (s *State) linkSubmission(c *Change, d draft) {
	p, isSubmission := c.Event.Data.(*schemas.RequestSubmittedData)
	switch {
	case !isSubmission:
	case p.Lookup > 0:
		s.attachLookup(c, d, p.Parent)
	case p.Parent != "" && !d.Request.Detached:
		s.attachToParent(c, d, p.Parent)
	}
}

// attachToParent makes the new delegation d a child of parent, and adds it to the root's Tree unless that has
// schemas.MaxDescendants entries.
func (s *State) attachToParent(c *Change, d draft, parent string) {
	request := d.mutableRequest()
	request.Parent = parent
	job := s.Get(parent)
	if job == nil {
		return
	}
	root := s.FindRoot(job)
	if root == nil {
		return
	}
	request.Root, request.PastTreeLimit = root.ID, len(root.Tree) >= schemas.MaxDescendants
	if request.PastTreeLimit {
		return
	}
	child := DescendantRef{ID: d.ID, Parent: parent, ParentAttempt: job.Attempt()}
	s.replaceTree(c, root, appendCopy(root.Tree, child))
}
