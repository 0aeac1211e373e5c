package state

import (
	"slices"

	"github.com/devir-dev/devir/schemas"
)

// AskUsage summarises one requester's delegations at StepAsking.
type AskUsage struct {
	// Count includes ExceptionCount.
	Count, ExceptionCount int
	// Bytes is the sum of their Request.ContentSize.
	Bytes int
}

// askUsageIndex is keyed by requester.
type askUsageIndex map[string]AskUsage

// adjustUsage adds (sign 1) or subtracts (sign -1) d, which may be a summary, if it is at StepAsking.
func (x askUsageIndex) adjustUsage(d *Delegation, contentSize, sign int) {
	if d.Step != StepAsking {
		return
	}
	usage := x[d.Request.From]
	usage.Count += sign
	usage.Bytes += sign * contentSize
	if d.NeedsException() {
		usage.ExceptionCount += sign
	}
	x[d.Request.From] = usage
}

// GetAskUsage returns the AskUsage of requester in constant time.
func (s *State) GetAskUsage(requester string) AskUsage { return s.index.askUsage[requester] }

// NeedsException reports whether one of d.Approval.Groups decides on an exception.
func (d *Delegation) NeedsException() bool {
	return slices.ContainsFunc(d.Approval.Groups, func(p schemas.ApproverGroup) bool { return p.Kind == schemas.AskException })
}

// ContentSize is the size in bytes of the input, the task and the resources.
func (r *Request) ContentSize() int {
	size := len(r.Input) + len(r.Task)
	for _, resource := range r.Resources {
		size += len(resource)
	}
	return size
}
