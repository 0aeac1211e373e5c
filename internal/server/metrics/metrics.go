// Package metrics exposes a process's Prometheus metrics.
//
// Summing over all processes counts nothing twice: an event is counted by the instance in whose term
// it falls, and a gauge is reported by its service's leader. Scrapes are unauthenticated, so every
// label value is a constant of Devir's, and never a user-supplied name.
package metrics

import (
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/devir-dev/devir/internal/core/commit"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/schemas"
)

// Bucket bounds in seconds. A stage lasts from one commit up to a week of waiting for a person.
var (
	stageBuckets  = []float64{.001, .005, .025, .1, .25, 1, 5, 30, 120, 600, 3600, 4 * 3600, 24 * 3600, 7 * 24 * 3600}
	commitBuckets = []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, 1, 5}
)

var (
	stages = []state.Step{
		state.StepJudging, state.StepAsking, state.StepCleared, state.StepQueued,
		state.StepRunning, state.StepReturned, state.StepChecking, state.StepEnded,
	}
	verdictKinds = []schemas.VerdictKind{
		schemas.VerdictAllow, schemas.VerdictApprove, schemas.VerdictException, schemas.VerdictRedirect, schemas.VerdictDeny, schemas.VerdictInvalid,
	}
	finalStates = []schemas.State{schemas.Completed, schemas.Denied, schemas.Declined, schemas.Failed, schemas.Cancelled, schemas.Expired}
)

type commitResult string

const (
	commitStored   commitResult = "stored"
	commitConflict commitResult = "conflict"
	commitFailed   commitResult = "failed"
)

// Metrics implements eventloop.Monitor.
type Metrics struct {
	Sources
	registry *prometheus.Registry

	stages         map[state.Step]prometheus.Observer
	verdicts       map[schemas.VerdictKind]prometheus.Counter
	outcomes       map[schemas.State]prometheus.Counter
	commits        map[commitResult]prometheus.Counter
	commitDuration prometheus.Histogram
	storedEvents   prometheus.Counter
}

// New returns the Metrics of a process.
func New(sources Sources) *Metrics {
	m := &Metrics{Sources: sources, registry: prometheus.NewRegistry()}
	m.registry.MustRegister(gaugeCollector{sources}, channelCollector(sources.ListChannels), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(m.registry)
	newCounterVec := func(name, help, label string) func(...string) prometheus.Counter {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label}).WithLabelValues
	}
	m.verdicts = newSeriesByLabel(verdictKinds, newCounterVec("devir_verdicts_total", "Verdicts on requests.", "verdict"))
	m.outcomes = newSeriesByLabel(finalStates, newCounterVec("devir_outcomes_total", "Delegations that were closed and reported.", "state"))
	m.commits = newSeriesByLabel([]commitResult{commitStored, commitConflict, commitFailed}, newCounterVec("devir_commits_total", "Attempts to append to the stream.", "result"))
	m.stages = newSeriesByLabel(stages, factory.NewHistogramVec(prometheus.HistogramOpts{
		Name: "devir_stage_duration_seconds", Help: "Time that delegations spent in each stage.", Buckets: stageBuckets,
	}, []string{"stage"}).WithLabelValues)
	m.commitDuration = factory.NewHistogram(prometheus.HistogramOpts{
		Name: "devir_commit_duration_seconds", Help: "Time until the stream had a commit on disk.", Buckets: commitBuckets,
	})
	m.storedEvents = factory.NewCounter(prometheus.CounterOpts{Name: "devir_events_stored_total", Help: "Events that this process appended."})
	factory.NewCounterFunc(prometheus.CounterOpts{Name: "devir_slow_down_total", Help: "Calls that were refused with slow_down."},
		func() float64 { return float64(sources.SlowDownCount()) })
	for _, component := range recovery.Components {
		factory.NewCounterFunc(prometheus.CounterOpts{
			Name: "devir_panics_total", Help: "Panics that were recovered.", ConstLabels: prometheus.Labels{"component": string(component)},
		}, func() float64 { return float64(sources.Recoverer.PanicCount(component)) })
	}
	return m
}

// newSeriesByLabel creates every series at startup, so that its first increase is visible, and counting needs no lookup by label.
func newSeriesByLabel[K ~string, V any](values []K, series func(...string) V) map[K]V {
	all := make(map[K]V, len(values))
	for _, value := range values {
		all[value] = series(string(value))
	}
	return all
}

// Handler serves scrapes. Concurrent scrapes share one collection, so they queue at most one read on the event loop.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{CoalesceGather: true})
}

// ObserveEvent implements eventloop.Monitor.
func (m *Metrics) ObserveEvent(change *state.Change) {
	countingService := change.Event.Source
	if countingService == schemas.Gateway {
		// Gateways have no terms.
		countingService = schemas.CapacityTracker
	}
	if change.Before == nil || !m.Loop.IsInOwnTerm(countingService, change) {
		return
	}
	if stage := m.stages[change.Before.Step]; stage != nil && change.EndedStep() {
		stage.Observe(max(0, change.Event.Time.Sub(change.Before.StepStartedAt).Seconds()))
	}
	if verdict := m.verdicts[getVerdictKind(change.Event)]; verdict != nil {
		verdict.Inc()
	}
	if change.Event.Kind == schemas.ReportFiled {
		if outcome := m.outcomes[change.After.Outcome.State]; outcome != nil {
			outcome.Inc()
		}
	}
}

// getVerdictKind returns the kind of the verdict that e records, or "".
func getVerdictKind(e *schemas.Event) schemas.VerdictKind {
	if e.Source != schemas.PolicyChecker {
		return ""
	}
	switch data := e.Data.(type) {
	case *schemas.RequestAllowedData:
		return data.Judgement.Kind
	case *schemas.RequestRedirectedData:
		return schemas.VerdictRedirect
	case *schemas.ApprovalNeededData:
		if data.Judgement != nil {
			return data.Judgement.Kind
		}
	case *schemas.TerminalData:
		if data.Judgement != nil {
			return data.Judgement.Kind
		} else if e.Kind == schemas.RequestDenied {
			return schemas.VerdictDeny
		}
	}
	return ""
}

// ObserveAppend implements eventloop.Monitor.
func (m *Metrics) ObserveAppend(eventCount int, duration time.Duration, err error) {
	switch {
	case err == nil:
		m.commits[commitStored].Inc()
		m.commitDuration.Observe(duration.Seconds())
		m.storedEvents.Add(float64(eventCount))
	case errors.Is(err, commit.ErrConflict):
		m.commits[commitConflict].Inc()
	default:
		m.commits[commitFailed].Inc()
	}
}
