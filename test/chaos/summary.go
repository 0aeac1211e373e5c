//go:build unix

package chaos

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/devir-dev/devir/internal/testing/cluster"
	"github.com/devir-dev/devir/schemas"
)

func (e *Evidence) countFaults() int { return len(slices.Concat(e.rounds...)) }

// PrintSummary prints the statistics of the run. It checks nothing.
func (e *Evidence) PrintSummary(w io.Writer) {
	kinds, ends, harms, void := e.CountEventKinds(), map[string]int{}, map[string]int{}, 0
	for _, event := range e.Events {
		if event.Void {
			void++
		} else if filing, ok := event.Data.(*schemas.ReportFiledData); ok {
			ends[string(filing.State)]++
		}
	}
	for _, s := range slices.Concat(e.rounds...) {
		target := "service"
		if s.service == cluster.NATS || s.service == cluster.Up || s.service == schemas.Gateway {
			target = string(s.service)
		}
		harms[target+" "+string(s.kind)]++
	}
	fmt.Fprintf(w, "\n%d faults in %s: %s\n", e.countFaults(), e.Duration.Round(time.Second), formatCounts(harms))
	fmt.Fprintf(w, "%d delegations: %s\n", kinds[schemas.RequestSubmitted], formatCounts(ends))
	fmt.Fprintf(w, "%d calls, %d events (%d void), %d answers by people, %d terms, %d checkpoints\n",
		len(e.Calls), len(e.Events), void, kinds[schemas.ApprovalAnswered], kinds[schemas.TermStarted], len(e.Checkpoints))
	fmt.Fprintf(w, "%d attempts, of which %d reached no worker and were left to their leases\n",
		kinds[schemas.RequestAccepted], kinds[schemas.RequestAccepted]-e.countReceivedAttempts())
	fmt.Fprintf(w, "%d erasures, %d expiries, %d sealed segment files, %d readings of totals\n",
		len(e.Erasures), kinds[schemas.ContentExpired], e.SealedCount, len(e.Totals))
	fmt.Fprintf(w, "The longest time in which no delegation closed was %s\n", e.findLongestGap().Round(time.Millisecond))
	e.printTakeovers(w)
}

// CountEventKinds counts the events that took effect.
func (e *Evidence) CountEventKinds() map[schemas.Kind]int {
	kinds := map[schemas.Kind]int{}
	for _, event := range e.Events {
		if !event.Void {
			kinds[event.Kind]++
		}
	}
	return kinds
}

func (e *Evidence) countReceivedAttempts() int {
	takes := map[string]bool{}
	for _, call := range e.Calls {
		if call.Verb == schemas.VerbTake && call.Shown.ID != "" {
			takes[call.Key] = true
		}
	}
	return len(takes)
}

func (e *Evidence) findLongestGap() (longest time.Duration) {
	var last time.Duration
	for _, call := range e.Calls {
		if call.Verb == schemas.VerbGet {
			longest, last = max(longest, call.Answered-last), call.Answered
		}
	}
	return longest
}

// printTakeovers lists separately the takeovers that may have had to wait for NATS to elect a leader.
func (e *Evidence) printTakeovers(w io.Writer) {
	times := map[string][]time.Duration{}
	for _, round := range e.rounds {
		setting := "NATS unharmed"
		if slices.ContainsFunc(round, func(s *injectedFault) bool { return s.service == cluster.NATS }) {
			setting = "NATS harmed too"
		}
		for _, s := range round {
			if s.deposesLeader() {
				name := setting + ", " + string(s.kind)
				times[name] = append(times[name], s.takeover.Round(time.Millisecond))
			}
		}
	}
	if len(times) == 0 {
		return
	}
	fmt.Fprintf(w, "\n%-26s %5s %9s %9s\n", "Takeover by a standby", "count", "median", "longest")
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(times))) {
		sorted := slices.Sorted(slices.Values(times[name]))
		fmt.Fprintf(w, "%-26s %5d %9s %9s\n", name, len(sorted), sorted[len(sorted)/2], sorted[len(sorted)-1])
	}
}

func formatCounts(of map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(of)) {
		parts = append(parts, fmt.Sprint(of[name], " ", name))
	}
	return strings.Join(parts, ", ")
}
