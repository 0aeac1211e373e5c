package engine

import (
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
)

// BuildSpending returns what attempt of d has reported. Unless includesLate is set, it omits the reports that came after d had ended.
func BuildSpending(d *state.Delegation, attempt int, includesLate bool) (s policy.Spending) {
	if d == nil || attempt > d.Attempt() {
		return s
	}
	for _, report := range d.Usage {
		if report.Attempt == attempt && (includesLate || !report.AfterEnd) {
			s.Usage = append(s.Usage, policy.UsageSample{Time: report.Time, Usage: report.Usage})
		}
	}
	for _, report := range d.RetainedUsage {
		// Once the content is gone, BuildErasedDelegation supplies these reports.
		if report.Attempt == attempt && includesLate && !d.Erased {
			s.Usage = append(s.Usage, policy.UsageSample{Time: report.Time, Usage: d.Usage.GetUsage(attempt).Merge(report.Usage)})
		}
	}
	for _, result := range d.ListResults(attempt) {
		if includesLate || !result.AfterEnd {
			s.Results = append(s.Results, policy.ResultSample{Time: result.Time, Value: result.Value, IsReleased: result.IsReleased})
		}
	}
	if len(s.Usage)+len(s.Results) > 0 {
		version, _ := d.FindVersion(attempt)
		s.Request, s.IsOpen = BuildVersionRequest(d, version), !d.IsFinal()
	}
	return s
}

// StartChecker is a Service that holds the totals of spending.
type StartChecker interface {
	// MayStart reports whether the verdict on the queued job d still holds under the current totals.
	MayStart(v *ReadTx, d *state.Delegation) bool
}

// FindStartChecker returns the StartChecker that is active in this process, or nil.
func (tx *Tx) FindStartChecker() StartChecker {
	for _, s := range tx.engine.Services {
		if checker, ok := s.(StartChecker); ok && !tx.engine.standby {
			return checker
		}
	}
	return nil
}
