package state

import (
	"cmp"
	"encoding/json/jsontext"
	"slices"
	"time"

	"github.com/devir-dev/devir/schemas"
)

// Past these lengths of Delegation.Usage, a report replaces its attempt's previous one from the same minute, and then from the
// same quarter of an hour. No timezone's day starts within either interval.
const (
	exactUsageReports     = 64
	perMinuteUsageReports = 256
)

// UsageReport is an attempt's running total after a report that changed it.
type UsageReport struct {
	schemas.AttemptUsage
	Time time.Time `json:"time"`
	// AfterEnd is set if the delegation was final at Time.
	AfterEnd bool `json:"after_end,omitzero"`
}

// UsageReports lists reports in their order of arrival.
type UsageReports []UsageReport

// PauseCheck tracks the usage reports and results for which the policy-checker must evaluate the pause rules.
type PauseCheck struct {
	// Count is the number of such events, and CheckedCount of those that result.counted has covered. CheckedCount <= Count.
	Count        int `json:"count"`
	CheckedCount int `json:"checked"`
	// Seq is the stream sequence of the latest. UsageAttempt is the attempt of the latest unchecked usage report, and
	// ResultAttempt that of the latest unchecked result. Each is 0 if there is none.
	Seq           uint64 `json:"seq"`
	UsageAttempt  int    `json:"usage_attempt,omitzero"`
	ResultAttempt int    `json:"result_attempt,omitzero"`
}

// AwaitsPauseCheck reports whether the policy-checker has yet to evaluate the pause rules for a usage report or a result.
func (d *Delegation) AwaitsPauseCheck() bool {
	return d.PauseCheck != nil && d.PauseCheck.CheckedCount < d.PauseCheck.Count
}

// recordSpending records the usage in p, and what p asks the policy-checker to check.
func (d draft) recordSpending(c *Change, p *schemas.AttemptData) {
	reports := &d.Usage
	if c.Event.Kind == schemas.ErasureUsage {
		reports = &d.RetainedUsage
	}
	if usage := p.GetContent().Usage; reports.IsNewUsage(p.Attempt, usage) {
		total := schemas.AttemptUsage{Attempt: p.Attempt, Usage: reports.GetUsage(p.Attempt).Merge(*usage)}
		*reports = reports.withReport(UsageReport{AttemptUsage: total, Time: c.Event.Time, AfterEnd: d.IsFinal()})
	}
	if !p.CheckUsage && !p.CheckResult {
		return
	}
	check := *cmp.Or(d.PauseCheck, &PauseCheck{})
	check.Count, check.Seq = check.Count+1, c.Seq
	if p.CheckUsage {
		check.UsageAttempt = p.Attempt
	}
	if p.CheckResult {
		check.ResultAttempt = p.Attempt
	}
	d.PauseCheck = &check
}

// withReport returns a copy of reports that includes report.
func (reports UsageReports) withReport(report UsageReport) UsageReports {
	interval := time.Minute
	if len(reports) >= perMinuteUsageReports {
		interval = 15 * time.Minute
	}
	index := reports.findLatestUsage(report.Attempt)
	if len(reports) >= exactUsageReports && index >= 0 {
		previous := reports[index]
		if previous.AfterEnd == report.AfterEnd && previous.Time.Truncate(interval).Equal(report.Time.Truncate(interval)) {
			reports = slices.Clone(reports)
			reports[index] = report
			return reports
		}
	}
	return appendCopy(reports, report)
}

func (d *Delegation) canCount(p *schemas.ResultCountedData) bool {
	return d.AwaitsPauseCheck() && p.Through > d.PauseCheck.CheckedCount && p.Through <= d.PauseCheck.Count
}

// applyCount applies result.counted.
func (d draft) applyCount(p *schemas.ResultCountedData) {
	check := *d.PauseCheck
	check.CheckedCount = p.Through
	if check.CheckedCount == check.Count {
		check.UsageAttempt, check.ResultAttempt = 0, 0
	}
	d.PauseCheck = &check
}

func (reports UsageReports) findLatestUsage(attempt int) (index int) {
	for index, report := range slices.Backward(reports) {
		if report.Attempt == attempt {
			return index
		}
	}
	return -1
}

// GetUsage returns the running total of attempt.
func (reports UsageReports) GetUsage(attempt int) schemas.Usage {
	if index := reports.findLatestUsage(attempt); index >= 0 {
		return reports[index].Usage
	}
	return schemas.Usage{}
}

// IsNewUsage reports whether report, which may be nil, would change the running total of attempt.
func (reports UsageReports) IsNewUsage(attempt int, report *schemas.Usage) bool {
	if report == nil {
		return false
	}
	current := reports.GetUsage(attempt)
	return current.Merge(*report) != current
}

// ListAttemptUsage returns the running total of each attempt that has one.
func (d *Delegation) ListAttemptUsage() (attempts []schemas.AttemptUsage) {
	for attempt := 1; len(d.Usage) > 0 && attempt <= d.Attempt(); attempt++ {
		if index := d.Usage.findLatestUsage(attempt); index >= 0 {
			attempts = append(attempts, d.Usage[index].AttemptUsage)
		}
	}
	return attempts
}

// ReportedResult is a result that a worker sent, whatever became of it.
type ReportedResult struct {
	Value jsontext.Value
	// Time is when it arrived, and AfterEnd is set if the delegation was final by then.
	Time                 time.Time
	AfterEnd, IsReleased bool
}

// ListResults returns the results of attempt in their order of arrival. One result may be listed twice.
func (d *Delegation) ListResults(attempt int) (results []ReportedResult) {
	for _, r := range d.Unreleased {
		if r.Attempt == attempt {
			results = append(results, ReportedResult{Value: r.Result, Time: cmp.Or(r.ReportedAt, r.Time), AfterEnd: r.AfterEnd})
		}
	}
	if attempt == d.Attempt() && d.Job.Result != nil {
		// Job.Result is the attempt's first result. A checkpoint of format 1 has no ResultAt.
		first := ReportedResult{Value: d.Job.Result, Time: cmp.Or(d.Job.ResultAt, d.Outcome.Time, d.StepStartedAt), IsReleased: d.State() == schemas.Completed}
		results = slices.Insert(results, 0, first)
	}
	return results
}

// ListLateSpenders returns the workers that reported usage or a result after d had ended.
func (d *Delegation) ListLateSpenders() (workers []string) {
	if d.Erasure != nil {
		workers = d.Erasure.LateSpenders
	}
	for _, report := range slices.Concat(d.Usage, d.RetainedUsage) {
		if report.AfterEnd {
			workers = withItems(workers, d.Workers[report.Attempt-1])
		}
	}
	for _, result := range d.Unreleased {
		if result.AfterEnd {
			workers = withItems(workers, d.Workers[result.Attempt-1])
		}
	}
	return workers
}

// RulePause is the latest pause of an agent by a rule.
type RulePause struct {
	Cause schemas.PauseCause `json:"cause"`
	// ResumedSeq is the stream sequence of the agent's latest pause.ended since, or 0 while this pause lasts.
	ResumedSeq uint64 `json:"resumed_seq,omitzero"`
}

// recordRulePause updates g.RulePauses for the pause.started or pause.ended of one agent.
func (g *GlobalState) recordRulePause(c *Change, p *schemas.PauseData) {
	latest, exists := g.RulePauses[p.Agent]
	switch {
	case p.Cause != nil:
		g.RulePauses = copyWithKey(g.RulePauses, p.Agent, RulePause{Cause: *p.Cause})
	case exists && c.Event.Kind == schemas.PauseEnded:
		g.RulePauses = copyWithKey(g.RulePauses, p.Agent, RulePause{Cause: latest.Cause, ResumedSeq: c.Seq})
	}
}

// GetPauseCause returns why a rule keeps agent paused, or nil if none does.
func (g *GlobalState) GetPauseCause(agent string) *schemas.PauseCause {
	if latest, exists := g.RulePauses[agent]; exists && latest.ResumedSeq == 0 {
		return &latest.Cause
	}
	return nil
}

// CanPauseByRule reports whether the event at seq may pause agent. It may not if agent is paused by name, or was resumed after seq.
func (g *GlobalState) CanPauseByRule(agent string, seq uint64) bool {
	return !g.Pauses[agent].isPaused() && seq > g.RulePauses[agent].ResumedSeq
}
