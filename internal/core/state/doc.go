// Package state is the replicated state machine. Every service derives the same [State] from the
// stream by calling [State.Apply] for each event in order.
//
// Apply is deterministic. It reads no clock and no random source, and it never evaluates policy: it
// applies what an event says, so an old stream replays to the same state under new code. Its only I/O
// is to look up evicted delegations and receipts in the [Archive]. An event has one of three results:
//
//   - If its Revision is not the delegation's next, it is a no-op that leaves the delegation
//     unchanged (NoOpWrongRevision).
//   - If its transition is invalid, or the state on which it was decided has changed, it is a no-op
//     that consumes its revision and changes nothing else in the delegation. Its author decides again.
//   - Otherwise it is applied.
//
// A no-op also adds its Time to GlobalState.AbortedCommits. That makes the later events of its commit,
// which share the time, no-ops too, except for request.submitted and term.started.
//
// # Invariants
//
// For a State s:
//
//   - s.Position().Seq increases by 1 with each event, no-op or not.
//   - A [Delegation] or [GlobalState] is never modified once Apply has returned it. Each event makes a new
//     version, which shares what did not change. So [State.Undo] only swaps pointers, and any
//     goroutine may read a version.
//   - Every delegation with !IsSettled() is in memory, in either s.live or s.compressed. A settled one is
//     evicted only after the archive has it.
//   - At most one applied event carries a given command id, and s.GetReceipt(id) is its [Receipt].
//   - No two delegations have the same non-empty AttachKey.
//   - GlobalState.Org.Version increases by 1 with each applied org.applied. No event that a service other than the
//     gateway decided for a delegation is applied under another version than the one that it names.
//   - request.accepted is applied only while the worker is not paused and runs fewer than Job.Scheduling.Slots
//     jobs, the parent is open, Request.Deadline has not passed, and
//     Policy.OrgVersion == Job.SchedulingOrgVersion == GlobalState.Org.Version.
//
// For a Delegation d:
//
//   - Request, Policy, Job and Outcome are not nil.
//   - 1 <= EffectiveRevision <= Revision. An event with a revision is applied only if its
//     Revision == d.Revision+1 and its After == d.EffectiveRevision.
//   - len(Workers) is the number of the latest attempt, and only that attempt can be at StepRunning.
//   - IsFinal() is true at StepEnded and StepReported, and exactly then is Outcome.State set. A final delegation
//     stays final, and Outcome.State never changes.
//   - At StepAsking, Approval.IsOpen(). At any other step only a final delegation has an open
//     Approval, and then Approval.IsAfterEnd().
//   - An open Approval has a Cause that package approval knows, and len(Groups) > 0. At most one of
//     Approval.Ask and Approval.Reply is set.
//   - len(Timeline) <= maxTimelineEntries, len(History) <= maxHistoryEntries and
//     len(Tree) <= schemas.MaxDescendants.
//
// # Records
//
// A checkpoint stores a delegation as a record: the sequences of its events, and the few values that derive from other
// state. [Refold] applies those events again. The simulator and the scenario runner check that the result equals the
// live version, so a field that derives from the global state or from another delegation fails their tests until it is in
// externalValues. Any other new field or event needs no change to the record.
//
// # Steps
//
// Each [Step] names who writes the next event. A request that needs no person passes through
// StepJudging, StepCleared, StepQueued, StepRunning, StepChecking, StepEnded and StepReported.
// isValidTransition lists the events that each step allows.
package state
