package state

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/devir-dev/devir/schemas"
)

// maxRunReports is the number of trailing progress reports that a later one can supersede.
const maxRunReports = 4

// lineage lists the events from which Refold rebuilds a delegation. It omits the events whose effects are all
// externalValues or have been overwritten: no-ops, result.counted, and superseded progress reports.
type lineage struct {
	last *eventRef
	// run is nil unless the list ends in progress reports.
	run *progressRun
}

// progressRun holds the last events of a lineage, all result.progressed, and the version that preceded them.
type progressRun struct {
	base    *Delegation
	reports []progressReport
}

type progressReport struct {
	seq   uint64
	event *schemas.Event
}

// eventRef is a node of an immutable list of stream sequences, newest first.
type eventRef struct {
	seq      uint64
	previous *eventRef
}

// listSeqs returns the sequences in ascending order.
func (l lineage) listSeqs() (seqs []uint64) {
	for ref := l.last; ref != nil; ref = ref.previous {
		seqs = append(seqs, ref.seq)
	}
	slices.Reverse(seqs)
	return seqs
}

// extendLineage adds the event of c, which has been applied to d.
func (d draft) extendLineage(c *Change) {
	switch c.Event.Kind {
	case schemas.ResultCounted:
	case schemas.ResultProgressed:
		d.addProgressReport(c)
	default:
		d.lineage = lineage{last: &eventRef{c.Seq, d.lineage.last}}
	}
}

// addProgressReport adds c.Event to the lineage, and removes each trailing progress report without which the others
// give the same version. So a job that reports thousands of times is refolded from a few events.
func (d draft) addProgressReport(c *Change) {
	run := *cmp.Or(d.lineage.run, &progressRun{base: d.base})
	run.reports = appendCopy(run.reports, progressReport{c.Seq, c.Event})
	actual, external := *d.Delegation, d.getExternalValues()
	actual.lineage = lineage{}
	for index := len(run.reports) - 2; index >= 0; index-- {
		others := slices.Concat(run.reports[:index], run.reports[index+1:])
		trial := newDraft(foldReports(run.base, others))
		trial.setExternalValues(&external)
		trial.lineage = lineage{}
		if reflect.DeepEqual(trial.Delegation, &actual) {
			run.reports = others
		}
	}
	if len(run.reports) > maxRunReports {
		run.base, run.reports = foldReports(run.base, run.reports[:1]), run.reports[1:]
	}
	d.lineage = lineage{last: run.base.lineage.last, run: &run}
	for _, report := range run.reports {
		d.lineage.last = &eventRef{report.seq, d.lineage.last}
	}
}

func foldReports(version *Delegation, reports []progressReport) *Delegation {
	for _, report := range reports {
		version = refoldEvent(version, report.seq, report.event)
	}
	return version
}
