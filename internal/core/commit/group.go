package commit

import (
	"errors"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
)

// maxGroupsPerCycle bounds pipelining, so that the driver gets an idle Machine regularly, for checkpoints and timers.
const maxGroupsPerCycle = 8

// group is the unit of commit: a Tx, and the ops that wait for its events to be stored.
type group struct {
	tx  *engine.Tx
	ops []engine.ExecutedOp
	// pipelined is set if the group was opened while another was inflight.
	pipelined bool
}

// AcceptsOps reports whether an op that is submitted now would run before the outstanding request completes.
func (m *Machine) AcceptsOps() bool {
	switch {
	case !m.awaiting || !m.mayPipeline():
		return false
	case m.open != nil:
		return !m.open.tx.IsFull()
	}
	return m.inflight != nil && m.groupCount < maxGroupsPerCycle
}

// mayPipeline requires SingleWriter. Otherwise a group often misses its expected sequence, and the next is rolled back too.
func (m *Machine) mayPipeline() bool { return m.config.SingleWriter && m.mode == modeWrite }

// decideGroup opens a group on committed state, fills it and sends it.
func (m *Machine) decideGroup(now Time) {
	m.openGroup(now)
	m.fillOpenGroup()
	m.appendOpenGroup(now)
}

// decideAhead runs the ops that arrive while an Append is outstanding.
func (m *Machine) decideAhead(now Time) {
	if !m.HasWork() {
		return
	}
	m.admitIncoming()
	if m.open == nil {
		m.openGroup(now)
	}
	m.fillOpenGroup()
}

func (m *Machine) openGroup(now Time) {
	m.detectStall(now)
	m.open = &group{tx: m.engine.Begin(now.decisionTime()), pipelined: m.inflight != nil}
	m.groupCount++
}

func (m *Machine) fillOpenGroup() {
	var longPolls engine.LongPolls
	if m.mode != modeReserve {
		// No job is handed to a waiting worker while the disk is full.
		longPolls = m.config.LongPolls
	}
	executed, remaining := m.open.tx.FillBatch(m.queue, longPolls)
	m.open.ops, m.queue, m.needsFill = append(m.open.ops, executed...), remaining, m.open.tx.IsFull()
}

func (m *Machine) appendOpenGroup(Time) {
	m.inflight, m.open = m.open, nil
	tx := m.inflight.tx
	events := tx.Pending()
	if tx.State.Err() != nil || len(events) == 0 {
		// Nothing that was decided on damaged state is stored or shown.
		m.next = (*Machine).commitInflight
		m.Advance(Result{Err: tx.State.Err()})
		return
	}
	messages := make([]Message, len(events))
	for i, event := range events {
		messages[i] = m.newMessage(event)
	}
	request := Append{Messages: messages, ByteCount: tx.ByteCount(), UseReserve: m.mode == modeReserve}
	m.awaitEffect(request, (*Machine).checkAppendedSeq)
}

// checkAppendedSeq handles an Append that stored all of inflight.
func (m *Machine) checkAppendedSeq(now Time) {
	m.conflictCount = 0
	events := m.inflight.tx.Pending()
	if m.result.LastSeq == events[len(events)-1].Seq {
		m.commitInflight(now)
		return
	}
	m.rollBackGroups()
	m.awaitEffect(Read{ThroughSeq: m.result.LastSeq}, (*Machine).serveRequeuedReads)
}

func (m *Machine) commitInflight(Time) {
	if len(m.inflight.ops) > 0 || len(m.inflight.tx.Pending()) > 0 {
		m.committed = m.inflight
	}
	m.inflight, m.next = nil, (*Machine).continueCycle
}

// reportCommitted suspends the group that was decided on top of committed, if any, so that the driver sees committed state.
func (m *Machine) reportCommitted() Committed {
	g := m.committed
	m.committed, m.suspended = nil, m.open
	if m.suspended != nil {
		m.suspended.tx.Suspend()
	}
	return Committed{ReadTx: &g.tx.ReadTx, Events: g.tx.Pending(), Ops: g.ops, Pipelined: g.pipelined}
}

// continueCycle follows a commit, or a rollback and its Read.
func (m *Machine) continueCycle(now Time) {
	switch {
	case m.open != nil:
		if !m.open.tx.IsFull() {
			// Reporting the last group may have made long polls ready.
			m.fillOpenGroup()
		}
		m.appendOpenGroup(now)
	case !m.leading:
		m.checkNewTerm(now)
	case m.mode == modeReserve && len(m.queue) > 0:
		m.decideGroup(now)
	case m.mode == modeReserve:
		m.stepDown()
		m.endCycle()
	default:
		m.endCycle()
	}
}

// handleFailure follows any request whose Result has an error.
func (m *Machine) handleFailure(Time) {
	m.rollBackGroups()
	if !errors.Is(m.result.Err, ErrConflict) {
		m.abortCycle(m.result.Err)
		return
	}
	m.seqBeforeRead = m.engine.State.Position().Seq
	m.awaitEffect(Read{ToEnd: true}, (*Machine).countConflict)
}

// countConflict backs off exponentially if the Read after a conflict found no event that explains it.
func (m *Machine) countConflict(Time) {
	if m.engine.State.Position().Seq == m.seqBeforeRead {
		m.conflictCount++
		m.emitEffect(Backoff{Delay: time.Millisecond << min(m.conflictCount, maxConflicts)})
	}
	m.next = (*Machine).serveRequeuedReads
}

// rollBackGroups undoes open and inflight, and returns their ops to the front of queue in their original order.
func (m *Machine) rollBackGroups() {
	var requeued []engine.Op
	groupCount := 0
	for _, g := range [...]*group{m.open, m.inflight} {
		if g == nil {
			continue
		}
		g.tx.Rollback()
		ops := make([]engine.Op, len(g.ops))
		for i, executed := range g.ops {
			ops[i] = executed.Op
		}
		requeued = append(ops, requeued...)
		groupCount++
	}
	if groupCount == 0 {
		return
	}
	m.open, m.inflight = nil, nil
	m.queue, m.requeuedCount, m.needsFill = slices.Concat(requeued, m.queue), len(requeued), true
	m.emitEffect(RolledBack{GroupCount: groupCount})
}

// serveRequeuedReads finishes the requeued ops that have nothing left to write. In the next group
// they would wait for its append, which without SingleWriter may miss its expected sequence too.
func (m *Machine) serveRequeuedReads(now Time) {
	requeued, others := m.queue[:m.requeuedCount], m.queue[m.requeuedCount:]
	m.queue = slices.Concat(m.engine.ServeReads(requeued, now.decisionTime()), others)
	m.next = (*Machine).continueCycle
}
