// Package oracle checks a run of Devir from the outside: from the events that took effect, the replies
// that callers received, and the compiled policy. It keeps its own records, and shares no code with
// the state machine or the services, so that a bug in them cannot also be in the check.
package oracle

import (
	"cmp"
	"fmt"
	"time"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// Invariant describes a property that every run must have.
type Invariant string

// The general invariants.
const (
	Verdicts        Invariant = "a verdict is that of the current policy"
	Approvals       Invariant = "no job starts without its approvals"
	Capacity        Invariant = "capacity holds"
	Totals          Invariant = "totals hold"
	Pauses          Invariant = "pauses hold"
	Chains          Invariant = "no job starts past its deadline or its parent's end"
	Reruns          Invariant = "no job runs again without a retry, redirect or answer"
	Leases          Invariant = "a stall of Devir counts against no lease"
	OneResult       Invariant = "at most one result is accepted"
	Review          Invariant = "no result is released before its review"
	ResultsReviewed Invariant = "a result that meets a review rule reaches a person, however its delegation ends"
	BoundAnswers    Invariant = "no answer counts for an ask that a late result has outdated"
	Acknowledged    Invariant = "an acknowledged command is stored exactly once"
	OneTake         Invariant = "an attempt goes to one take"
	OneReport       Invariant = "every delegation closes with exactly one report"
	Replay          Invariant = "every process agrees with a full replay"
	ContentFree     Invariant = "no state depends on content"
	Waiting         Invariant = "an open delegation reports what it waits for"
	Deadlock        Invariant = "workers do not deadlock"
	OneLeader       Invariant = "an instance whose term has ended stores nothing"
	Revisions       Invariant = "each revision takes effect at most once, in order"
	OneReply        Invariant = "a call is answered at most once"
	LongPolls       Invariant = "a long poll is answered as soon as it can be, or at its timeout"
	Progress        Invariant = "services become idle"
)

// Violation is the error for an Invariant that does not hold.
type Violation struct {
	Invariant Invariant
	Detail    string
}

func (v *Violation) Error() string {
	return fmt.Sprintf("invariant %q is violated: %s", v.Invariant, v.Detail)
}

// Violationf returns a Violation of i with a formatted Detail.
func (i Invariant) Violationf(format string, args ...any) error {
	return &Violation{i, fmt.Sprintf(format, args...)}
}

// The skills on which the simulated policies set limits.
const (
	SkillPay   = "pay"
	SkillWrite = "write"
)

// Rules is one version of the organisation. It repeats the limits on totals, so that the oracle can check them without package policy.
type Rules struct {
	*policy.Organisation
	// TableOwner, if set, must approve a payment of ListedAmount.
	TableOwner string
	// Name is equal for versions that differ in nothing that a rule depends on.
	Name string
	// MaxHighUrgencyAge, unless zero, is the age past which a deny rule holds for a request of high urgency.
	MaxHighUrgencyAge time.Duration
	// FreezeMinutes is the length of a hold on SkillWrite jobs of low urgency. One starts at each minute of the hour that freezePeriod divides.
	FreezeMinutes int
	// Budget is the largest total amount of SkillPay jobs that one worker may ever start.
	Budget int
	// MaxOpenWrites is the largest number of open SkillWrite requests for one worker.
	MaxOpenWrites int
}

// Oracle checks one stream.
type Oracle struct {
	rulesFor func(digest string) Rules
	rules    Rules
	version  int
	// leaders holds the instance that began each service's latest term.
	leaders map[schemas.Service]string
	// paused is keyed by agent, with "" for a global pause.
	paused map[string]bool
	// deputies holds every deputy that each person has named, because an answer may race with a change.
	deputies map[string][]schemas.Deputy

	// Delegations lists the delegations, oldest first.
	Delegations []*Delegation
	// open lists the delegations that are not final, so that the cost of a check does not grow with the stream.
	open []*Delegation
	byID map[string]*Delegation
	// commands holds the event that recorded each command, by command ID.
	commands map[string]*schemas.Event
	// paidByWorker holds the total amount of the SkillPay jobs that each worker has started.
	paidByWorker map[string]int
	// takeKeys holds the key of the take that received each attempt.
	takeKeys map[attempt]string
}

// New returns an Oracle for an empty stream. rulesFor finds an organisation by the digest of its files.
func New(rulesFor func(digest string) Rules) *Oracle {
	return &Oracle{
		rulesFor: rulesFor, leaders: map[schemas.Service]string{},
		paused: map[string]bool{}, deputies: map[string][]schemas.Deputy{},
		byID: map[string]*Delegation{}, commands: map[string]*schemas.Event{}, paidByWorker: map[string]int{}, takeKeys: map[attempt]string{},
	}
}

// Rules returns the current version of the organisation.
func (o *Oracle) Rules() Rules { return o.rules }

// CheckWriter checks that instance may write the stream's next event, even if that is a no-op.
func (o *Oracle) CheckWriter(e *schemas.Event, instance string) error {
	if e.Kind == schemas.TermStarted {
		o.leaders[e.Source] = instance
	}
	if leader := o.leaders[e.Source]; e.Source != schemas.Gateway && leader != instance {
		return OneLeader.Violationf("%s stored %s in the term of %s", instance, e.ID, leader)
	}
	return nil
}

// ApplyEvent checks and records the stream's next event that is not a no-op.
func (o *Oracle) ApplyEvent(e *schemas.Event) error {
	if command := e.Data.Base().Command; command != "" {
		if o.commands[command] != nil {
			return Acknowledged.Violationf("command %s was executed twice", command)
		}
		o.commands[command] = e
	}
	switch p := e.Data.(type) {
	case *schemas.OrgAppliedData:
		o.rules, o.version = o.rulesFor(p.Digest), p.Version
	case *schemas.PauseData:
		o.paused[p.Agent] = e.Kind == schemas.PauseStarted
		return o.checkPauseCause(p)
	case *schemas.DeputyNamedData:
		o.deputies[p.By] = append(o.deputies[p.By], p.Deputy)
	case *schemas.RequestSubmittedData:
		return o.recordSubmission(e, p)
	}
	if d := o.byID[e.Delegation]; d != nil {
		return cmp.Or(d.checkRevision(e), o.checkEvent(d, e), o.checkLookupEvent(d, e), d.trackLease(e), o.recordEvent(d, e), o.trackResults(d, e), o.trackErasure(d, e))
	}
	return nil
}

// checkEvent checks that e is permitted in d's current state.
func (o *Oracle) checkEvent(d *Delegation, e *schemas.Event) error {
	switch p := e.Data.(type) {
	case *schemas.RequestAcceptedData:
		return cmp.Or(o.checkStartTime(d, e.Time), o.checkNotHeld(d, e.Time), o.checkApprovals(d, e), o.checkCapacity(d), o.checkChain(d, e), d.checkRerun())
	case *schemas.RequestHeldData:
		return o.checkHold(d, e.Time, p.Hold)
	case *schemas.RequestAssignedData:
		if d.submittedWhilePaused {
			return Pauses.Violationf("%s was queued, though %s asked for it while paused", d.ID, d.From)
		}
	case *schemas.RequestRetriedData:
		return o.checkRetry(d)
	case *schemas.AttemptData:
		return d.checkAttemptEvent(e, p)
	case *schemas.ResultPassedData:
		return cmp.Or(d.checkNotFinal(), o.checkRelease(d, e))
	case *schemas.TerminalData:
		return d.checkNotFinal()
	case *schemas.ReportFiledData:
		if d.reported || d.FinalState == "" || p.State != d.FinalState {
			return OneReport.Violationf("%s was reported as %s; it ended as %q, and reported before: %t", d.ID, p.State, d.FinalState, d.reported)
		}
	}
	return nil
}

// CheckAllReported checks that every delegation has a report.
func (o *Oracle) CheckAllReported() error {
	for _, d := range o.Delegations {
		if !d.reported {
			return OneReport.Violationf("%s has no report", d.ID)
		}
		if d.isErasureRequested != d.isErased {
			return Erasures.Violationf("%s has erasure.requested: %t, and content.erased: %t", d.ID, d.isErasureRequested, d.isErased)
		}
	}
	return nil
}

func (o *Oracle) isPaused(agent string) bool { return o.paused[""] || o.paused[agent] }
