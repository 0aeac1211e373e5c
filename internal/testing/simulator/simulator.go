// Package simulator runs Devir's state machine, engine, commit protocol, services and gateway on a simulated
// clock, stream, disk and network, in one goroutine. A seed determines every call and every fault, so it
// reproduces a failure exactly.
//
// A run has two phases. In the fault phase, callers act while processes crash, freeze, stall and take over each
// other's terms, and appends are delayed, interrupted and lost. In the recovery phase there are no faults, and every
// delegation must reach its report. Package oracle checks each event and reply as it happens, and replay.go
// compares each process's state with a replay of the stream.
//
// driver.go drives the same commit.Machine as package eventloop, and replaces only its I/O.
package simulator

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/devir-dev/devir/internal/testing/simulator/oracle"
	"github.com/devir-dev/devir/schemas"
)

// Outcome is the result of one run.
type Outcome struct {
	// Err is the first invariant violation, or nil.
	Err error
	// Counts holds how often each kind of event, final state, reason, no-op reason, fault and protocol path occurred.
	Counts map[string]int
	// History is the log of the run. Only Trace fills it.
	History string
}

// Run simulates one seed.
func Run(seed uint64) Outcome { return runSeed(seed, nil) }

// Trace is Run, and also fills Outcome.History.
func Trace(seed uint64) Outcome { return runSeed(seed, newHistory()) }

// simulation is the state of one run.
type simulation struct {
	rand *rand.Rand
	now  time.Time
	// stalledFor is the total duration of the stalls so far.
	stalledFor time.Duration
	// err is the first failure, which ends the run.
	err     error
	counts  map[string]int
	history *history
	// logLineCount is the number of calls of logf, even if history is nil.
	logLineCount int

	topology  topology
	log       *eventLog
	inflight  []*inflightAppend
	processes []*process
	oracle    *oracle.Oracle
	replay    *replay
	// calls holds every command that was sent, so that any can be resent.
	calls []*call
	// childRequests holds the requests that each job has sent, by the job's ID.
	childRequests map[string][]*schemas.Request
	// faultsEnabled is set during the fault phase.
	faultsEnabled bool
	// appendFaultOdds is n if one in n appends gets a random appendFault.
	appendFaultOdds int
	// appendsUntilFault counts down to the append that gets scheduledFault. At 0 or below, none does.
	appendsUntilFault int
	scheduledFault    appendFault
	// focus is the delegation that callers last acted on.
	focus *oracle.Delegation
}

var startTime = time.Date(2027, time.March, 1, 9, 0, 0, 0, time.UTC)

func newSimulation(seed uint64, h *history) *simulation {
	return &simulation{
		rand: rand.New(rand.NewPCG(seed, seed)), now: startTime, counts: map[string]int{}, history: h, childRequests: map[string][]*schemas.Request{},
		oracle: oracle.New(func(digest string) oracle.Rules { return findOrgVariant(digest).Rules }), replay: newReplay(),
	}
}

func runSeed(seed uint64, h *history) (outcome Outcome) {
	s := newSimulation(seed, h)
	defer func() {
		if cause := recover(); cause != nil {
			s.recordError(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
		}
		outcome = Outcome{Err: s.err, Counts: s.counts, History: h.formatText(s.err)}
	}()
	s.setUp(s.pickRandom(topologies...), s.pickRandom(0, time.Minute, time.Minute, 24*time.Hour))
	s.applyRandomOrg()
	s.runUntilIdle()
	s.runFaultPhase()
	s.runRecoveryPhase()
	return outcome
}

// setUp starts t's leaders on an empty stream whose duplicate window is window.
func (s *simulation) setUp(t topology, window time.Duration) {
	s.topology, s.log = t, newEventLog(window)
	s.addCount(t.name)
	s.logf("%s, and a duplicate window of %s", t.name, window)
	s.processes = t.newProcesses(s)
	for _, p := range s.processes {
		if !p.isCompetitor {
			p.start()
		}
	}
	s.runUntilIdle()
}

// recordError ends the run with err, unless err is nil or an earlier error is recorded.
func (s *simulation) recordError(err error) { s.err = cmp.Or(s.err, err) }

func (s *simulation) addCount(name string) { s.counts[name]++ }

func (s *simulation) addCountIf(condition bool, name string) {
	if condition {
		s.addCount(name)
	}
}

// oneIn returns true with probability 1/n.
func (s *simulation) oneIn(n int) bool { return s.rand.IntN(n) == 0 }

// randomDuration returns a whole number of seconds in [1s, limit].
func (s *simulation) randomDuration(limit time.Duration) time.Duration {
	return time.Duration(1+s.rand.Int64N(int64(limit/time.Second))) * time.Second
}

// pickRandom returns a random element of choices, or the zero value if there is none.
func (s *simulation) pickRandom[T any](choices ...T) (choice T) {
	if len(choices) == 0 {
		return choice
	}
	return choices[s.rand.IntN(len(choices))]
}

// pickWhere is pick among the choices that satisfy predicate.
func (s *simulation) pickWhere[T any](choices []T, predicate func(T) bool) (choice T) {
	n := 0
	for _, c := range choices {
		if predicate(c) {
			n++
			if s.oneIn(n) {
				choice = c
			}
		}
	}
	return choice
}
