package connector

import (
	"context"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/schemas"
)

// UsageReader is a Task whose protocol can carry usage.
type UsageReader interface {
	// ReadUsage returns the task's running total, or nil if the remote agent gave none.
	ReadUsage() (*schemas.Usage, error)
}

// reportUsage records the usage of task if it has changed. The gateway also records it for an attempt that has ended.
func (a *attempt) reportUsage(ctx context.Context, task Task) {
	reader, hasUsage := task.(UsageReader)
	if !hasUsage {
		return
	}
	usage, err := reader.ReadUsage()
	if err != nil && task.State() != TaskRunning {
		a.log.Warn("a remote agent's usage is invalid, and was not recorded", "job", a.job.ID)
	}
	if usage == nil || *usage == a.reportedUsage {
		return
	}
	a.reportedUsage = *usage
	_, _ = callGateway(ctx, func(key client.Option) (*schemas.Delegation, error) { // As in sendUpdate, the callers detect the error's cause.
		return a.gateway.Progress(ctx, a.job, "", key, client.WithUsage(usage))
	})
}
