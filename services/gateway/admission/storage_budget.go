package admission

import (
	"time"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

const (
	// storageBudgetBytes is the capacity of each of a caller's two budgets, and what each regains in storageBudgetPeriod.
	storageBudgetBytes  = 8 << 20
	storageBudgetPeriod = time.Hour
	// maxDeniedBytes is the usage at which even a request that seems permitted is refused: only the policy-checker knows the totals.
	maxDeniedBytes = 2 * storageBudgetBytes
	// eventOverheadBytes is charged for each write in addition to its content.
	eventOverheadBytes = 1 << 10
)

// leakyBucket is a number of bytes that falls by storageBudgetBytes in each storageBudgetPeriod.
type leakyBucket struct {
	bytes     float64
	updatedAt time.Time
}

func (b *leakyBucket) getLevel(now time.Time) int {
	if now.After(b.updatedAt) {
		leaked := storageBudgetBytes * now.Sub(b.updatedAt).Seconds() / storageBudgetPeriod.Seconds()
		b.bytes, b.updatedAt = max(0, b.bytes-leaked), now
	}
	return int(b.bytes)
}

func (b *leakyBucket) addBytes(now time.Time, bytes int) {
	b.getLevel(now)
	b.bytes = min(max(0, b.bytes+float64(bytes)), maxDeniedBytes)
}

// storageUsage is what one caller has used of its two budgets.
type storageUsage struct {
	// denied counts requests that were denied, became exceptions, or ended before their verdict.
	denied leakyBucket
	// auxiliary counts the writes that are passed to ChargeAuxiliary.
	auxiliary leakyBucket
	// unevaluatedBytes counts the requests that wait for a policy-checker in another process.
	unevaluatedBytes int
}

// StorageBudgets limits the bytes that each caller stores without a policy's permission.
// Only the event loop may use it. It is not persisted.
type StorageBudgets struct {
	controller    *Controller
	usageByCaller map[string]*storageUsage
}

// NewStorageBudgets returns unused budgets, whose rejections count toward controller.SlowDownCount.
func NewStorageBudgets(controller *Controller) *StorageBudgets {
	return &StorageBudgets{controller: controller, usageByCaller: map[string]*storageUsage{}}
}

func (b *StorageBudgets) getUsage(caller string) *storageUsage {
	if b.usageByCaller[caller] == nil {
		b.usageByCaller[caller] = &storageUsage{}
	}
	return b.usageByCaller[caller]
}

// ObserveChange charges a refused request to its requester. If after has the lower revision, the change is a rollback and is refunded.
func (b *StorageBudgets) ObserveChange(before, after *state.Delegation) {
	if before != nil && before.Request.IsLookup || after != nil && after.Request.IsLookup {
		return // Its requester did not send it.
	}
	if before != nil && before.Step == state.StepJudging {
		usage := b.getUsage(before.Request.From)
		usage.unevaluatedBytes = max(0, usage.unevaluatedBytes-before.Request.ContentSize()-eventOverheadBytes)
	}
	if after != nil && after.Step == state.StepJudging {
		b.getUsage(after.Request.From).unevaluatedBytes += after.Request.ContentSize() + eventOverheadBytes
	}
	switch {
	case before == nil || after == nil:
	case after.Revision > before.Revision && isRefusal(before, after):
		b.getUsage(after.Request.From).denied.addBytes(after.StepStartedAt, after.Request.ContentSize()+eventOverheadBytes)
	case before.Revision > after.Revision && isRefusal(after, before):
		b.getUsage(after.Request.From).denied.addBytes(before.StepStartedAt, -before.Request.ContentSize()-eventOverheadBytes)
	}
}

// isRefusal reports whether the change keeps a new request out of its worker's queue, other than for an approval.
func isRefusal(before, after *state.Delegation) bool {
	isNew := before.Step == state.StepJudging || before.Step == state.StepCleared && !before.Job.Admitted
	return isNew && (after.IsFinal() || after.NeedsException())
}

// ChargeAuxiliary charges a write that caller could repeat without limit, such as a note, with contentBytes of content.
// If the budget does not cover it, nothing is charged and the result is false.
func (b *StorageBudgets) ChargeAuxiliary(caller string, now time.Time, contentBytes int) bool {
	bucket, cost := &b.getUsage(caller).auxiliary, contentBytes+eventOverheadBytes
	if bucket.getLevel(now)+cost > storageBudgetBytes {
		return false
	}
	bucket.addBytes(now, cost)
	return true
}

// RejectAuxiliary returns the error for a write that ChargeAuxiliary did not cover.
func (b *StorageBudgets) RejectAuxiliary() error {
	return b.controller.RejectCall("your repeated late results, notes and progress reports have used their storage budget of %d MiB an hour.",
		storageBudgetBytes>>20)
}

// CheckRequest returns slow_down if request's sender has used its budget for refused requests, and this one may be refused too.
// predictRefusal is called only then, and returns "" for a request that seems permitted. ObserveChange does the charging.
func (b *StorageBudgets) CheckRequest(request *state.Request, predictRefusal func(*state.Request) schemas.ReasonCode) error {
	usage := b.getUsage(request.From)
	level := usage.denied.getLevel(request.CreatedAt) + request.ContentSize() + eventOverheadBytes
	if level+usage.unevaluatedBytes <= storageBudgetBytes {
		return nil
	}
	const exhausted = "your denied requests and exceptions have used their storage budget of %d MiB an hour"
	reason := predictRefusal(request)
	switch {
	case reason != "":
		return b.controller.RejectCall(exhausted+", and this request would be another (%s). Requests that policy permits are still accepted.",
			storageBudgetBytes>>20, reason)
	case level > maxDeniedBytes:
		return b.controller.RejectCall(exhausted+".", storageBudgetBytes>>20)
	}
	return nil
}
