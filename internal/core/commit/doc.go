// Package commit is the protocol by which one process decides events ahead of the stream and commits them.
//
// [Machine] has no I/O, goroutine or clock. The event loop drives it against JetStream, and the simulator
// against a model of it. A driver calls [Machine.Submit] for each op, and runs one cycle at a time:
//
//	machine.StartCycle()
//	for {
//		effect := machine.Ready(now)
//		switch {
//		case effect != nil:
//			// Perform it. Pass the result of a request to machine.Advance, now or later.
//		case machine.IsIdle():
//			return
//		default:
//			// Wait for the result of the request or, if machine.AcceptsOps(), for an op.
//		}
//	}
//
// # Groups
//
// A group is one engine.Tx and the ops that ran in it. Its events are applied to the state before they are stored,
// and it moves through three fields of the Machine:
//
//	open ──Append──▶ inflight ──stored at the expected sequence──▶ committed ──Committed──▶ (ops finish)
//	  │                 │
//	  └─────────────────┴── any other result: roll back, requeue the ops, read the stream
//
// A single writer pipelines: it fills open while inflight is being stored. It appends to its trail, which
// stores a group atomically and checks no condition of a [Message].
//
// # Cycles
//
// mode says what the current cycle does:
//
//   - modeWrite, if writeErr == nil: [Read] unless SingleWriter, then commit one group, or up to
//     maxGroupsPerCycle pipelined groups. An error other than [ErrConflict] sets writeErr.
//   - modeRecover, if writeErr != nil && recoveryDue: [AcquireLease], [Read] to the end, then commit a
//     term.started event for each service. That clears writeErr. A new Machine begins here.
//   - modeFault, if writeErr != nil otherwise, or after recovery has failed: finish the ops that write nothing,
//     and fail the others.
//   - modeReserve, instead of failing them, if writeErr is a full disk: begin terms as in modeRecover, commit
//     the ops that still write under Tx.DiskFullErr, and step down. writeErr stays set.
//
// # Invariants
//
//  1. The state is the stream up to some sequence, followed by the events of committed, inflight and open, in that
//     order. Only inflight and open are ever rolled back, and always together, the newest first.
//  2. At most one request is outstanding (awaiting). While it is a Read or an AcquireLease, and while next == nil,
//     there is no group. Only then may the driver call [Machine.ApplyStored].
//  3. inflight becomes committed only if Result.LastSeq is the sequence of its last event. No other writer's event
//     can then lie before or among its events, so its state is the stream's and is not read back.
//  4. An op finishes only on committed state: suspended is undone from the return of [Committed] until the next call
//     of Ready. A rolled-back op returns to the front of queue, and finds its receipt if its event was stored.
//  5. Unless SingleWriter, ops move from incoming to queue only in StartCycle, before the Read. So an op sees every
//     event that any process acknowledged before the op was submitted. For the same reason such a gateway fails
//     every op without AllowStale in modeFault.
//  6. Every event of a service carries a [Fence] on the term that it was decided in. An append with an unknown
//     outcome clears leading, and the services run again only after new terms, which fence off that append and
//     every other instance. A gateway's event has no fence: its revision or receipt makes a late copy a no-op.
//  7. leading is set exactly when the engine is not on standby, and implies that each service's term in the
//     committed state has InstanceID. An op runs in a group only while leading.
//  8. A group's Tx.Now and the stall check before it use the same Time, so no decision sees the time that passed in a
//     stall without the credit for it.
package commit
