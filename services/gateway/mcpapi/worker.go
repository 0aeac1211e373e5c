package mcpapi

import (
	"context"
	"encoding/json/jsontext"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/schemas"
)

func newWorkerTools() []tool {
	return []tool{
		newTool("take_job", additiveHints, "Take the next job that another agent delegated to you, waiting a little for one. Policy has already cleared it. "+
			"The reply has its id, attempt, skill, input and task, and feedback if a person sent it back; with no id, there was none. "+
			"You must end each job that you take with finish_job, decline_job, fail_job or escalate_job.", takeJob),
		newTool("report_progress", additiveHints, "Say that you are still working on a job. Call it more often than the job's `lease`, or the job counts as "+
			"lost. If the reply's state is not running, or the error is stale_attempt, stop working on it.", newStatusTool((*client.Client).Progress)),
		newTool("finish_job", additiveHints, "Hand in a job's result. Policy checks it, and may have a person review it before the requester sees it.", finishJob),
		newTool("decline_job", additiveHints, "Refuse a job that you should not or cannot do, and say why.", newStatusTool((*client.Client).Decline)),
		newTool("fail_job", additiveHints, "Say that you tried a job and it went wrong. Policy may have it run again.", newStatusTool((*client.Client).Fail)),
		newTool("escalate_job", additiveHints, "Give a job up to the person responsible for you, with a question that only they can settle. "+
			"If they have it run again, it comes back through take_job with their answer in feedback.", newStatusTool((*client.Client).Escalate)),
	}
}

type takeArguments struct {
	Wait *schemas.Duration `json:"wait,omitzero" jsonschema:"How long to wait for a job. 25s by default, 45s at most; 0s only looks."`
	keyArgument
}

func takeJob(ctx context.Context, c *caller, a *takeArguments) (jsontext.Value, error) {
	job, err := c.Take(ctx, schemas.Take{Wait: clampWait(a.Wait, defaultWait)}, c.buildOptions(a.keyArgument)...)
	if job == nil && err == nil {
		return schemas.Marshal(delegationResult{Next: "There is no job that you can start now. Call take_job again to go on waiting."})
	}
	return c.encodeFullResult(job, err)
}

// attemptRef identifies one attempt at a job, with its running total.
type attemptRef struct {
	ID      string         `json:"id" jsonschema:"The job's id, from take_job."`
	Attempt int            `json:"attempt" jsonschema:"The job's attempt, from take_job."`
	Usage   *schemas.Usage `json:"usage,omitzero" jsonschema:"What this attempt has consumed so far in total, if you know it. Budgets count it."`
}

func (a attemptRef) toDelegation() *schemas.Delegation {
	return &schemas.Delegation{ID: a.ID, Attempt: a.Attempt}
}

type finishArguments struct {
	attemptRef
	Result jsontext.Value `json:"result,omitzero" jsonschema:"An object with the result fields of the job's skill."`
	keyArgument
}

func finishJob(ctx context.Context, c *caller, a *finishArguments) (jsontext.Value, error) {
	return c.encodeShortResult(c.Complete(ctx, a.toDelegation(), a.Result, append(c.buildOptions(a.keyArgument), client.WithUsage(a.Usage))...))
}

type statusArguments struct {
	attemptRef
	Message string `json:"message,omitzero" jsonschema:"A sentence or two, which people may read."`
	keyArgument
}

type statusCall func(*client.Client, context.Context, *schemas.Delegation, string, ...client.Option) (*schemas.Delegation, error)

// newStatusTool returns the handler of a tool that sends an attempt update with send.
func newStatusTool(send statusCall) func(context.Context, *caller, *statusArguments) (jsontext.Value, error) {
	return func(ctx context.Context, c *caller, a *statusArguments) (jsontext.Value, error) {
		return c.encodeShortResult(send(c.Client, ctx, a.toDelegation(), a.Message, append(c.buildOptions(a.keyArgument), client.WithUsage(a.Usage))...))
	}
}
