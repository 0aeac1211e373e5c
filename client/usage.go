package client

import (
	"cmp"
	"context"

	"github.com/devir-dev/devir/schemas"
)

// WithUsage adds the attempt's running total to Complete, Progress, Decline, Fail or Escalate. A nil usage adds nothing.
func WithUsage(usage *schemas.Usage) Option { return Option{usage: usage} }

func resolveUsage(options []Option) (usage *schemas.Usage) {
	for _, option := range options {
		usage = cmp.Or(option.usage, usage)
	}
	return usage
}

// SetUsage sets the attempt's running total, which is sent with every later Progress, lease renewal and outcome, even if the attempt
// has been stopped. An amount lower than before is ignored. It is safe for concurrent use, and fails only if usage is invalid.
func (j *Job) SetUsage(usage schemas.Usage) error {
	if err := usage.Normalize(); err != nil {
		return err
	}
	j.usageMu.Lock()
	defer j.usageMu.Unlock()
	j.runningUsage = new(cmp.Or(j.runningUsage, &schemas.Usage{}).Merge(usage))
	return nil
}

// ReportUsage is SetUsage followed by Progress, so that limits and pause rules see the new total at once.
func (j *Job) ReportUsage(ctx context.Context, usage schemas.Usage) error {
	if err := j.SetUsage(usage); err != nil {
		return err
	}
	return j.Progress(ctx, "")
}

// getUsage returns nil until SetUsage has been called.
func (j *Job) getUsage() *schemas.Usage {
	j.usageMu.Lock()
	defer j.usageMu.Unlock()
	return j.runningUsage
}
