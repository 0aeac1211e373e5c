package admission

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

// testRate is a call rate that no test reaches.
const testRate = 1 << 20

// testCall is the outcome of one Request. Both fields are nil while it is in a backlog.
type testCall struct {
	slot *Slot
	err  error
}

func enqueueCall(controller *Controller, caller string, class *Class, sizeBytes int) *testCall {
	call := &testCall{}
	controller.EnqueueCall(caller, class, Request{
		SizeBytes: sizeBytes, Run: func(slot *Slot) { call.slot = slot }, Reject: func(err error) { call.err = err },
	})
	return call
}

// getStatus returns "admitted", "queued" or the code of the rejection.
func (c *testCall) getStatus() string {
	switch {
	case c.slot != nil:
		return "admitted"
	case c.err != nil:
		return string(getErrorCode(c.err))
	}
	return "queued"
}

func getErrorCode(err error) schemas.ErrorCode {
	if apiErr, ok := errors.AsType[*schemas.Error](err); ok {
		return apiErr.Code
	}
	return ""
}

func requireSlot(t *testing.T, controller *Controller, caller string, class *Class) *Slot {
	t.Helper()
	call := enqueueCall(controller, caller, class, 0)
	if call.slot == nil {
		t.Fatalf("the call of %s is %s, expected admitted", caller, call.getStatus())
	}
	return call.slot
}

func TestControllerLimitsRatePerCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		controller := NewController(2)
		requireSlot(t, controller, "agent", PlainCalls)
		requireSlot(t, controller, schemas.JobCaller("agent", "job"), PlainCalls)
		expect.Equal(t, "the third call", enqueueCall(controller, "agent", PlainCalls, 0).getStatus(), "slow_down")
		expect.Equal(t, "SlowDownCount", controller.SlowDownCount(), 1)
		requireSlot(t, controller, "other", PlainCalls)
		time.Sleep(time.Second)
		requireSlot(t, controller, "agent", PlainCalls)
	})
}

func TestControllerQueuesPastWindowAndRejectsPastBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		controller, class := NewController(testRate), &Class{windowSize: 1, maxBacklog: 2}
		slot := requireSlot(t, controller, "agent", class)
		second, third := enqueueCall(controller, "agent", class, 0), enqueueCall(controller, "agent", class, 0)
		expect.Equal(t, "the second call", second.getStatus(), "queued")
		expect.Equal(t, "the fourth call", enqueueCall(controller, "agent", class, 0).getStatus(), "slow_down")
		requireSlot(t, controller, "agent", PlainCalls).Release()

		slot.Release()
		slot.Release()
		synctest.Wait()
		expect.Equal(t, "the second call after a repeated release", second.getStatus(), "admitted")
		expect.Equal(t, "the third call after a repeated release", third.getStatus(), "queued")

		second.slot.Release()
		synctest.Wait()
		third.slot.Release()
		expect.Equal(t, "totalBytes after the last release", controller.totalBytes, 0)
	})
}

func TestControllerBoundsBytesOfWindowAndBacklog(t *testing.T) {
	controller := NewController(testRate)
	expect.Equal(t, "a call that fills the window", enqueueCall(controller, "agent", PlainCalls, maxWindowBytes).getStatus(), "admitted")
	expect.Equal(t, "the next call", enqueueCall(controller, "agent", PlainCalls, maxBacklogBytes/2).getStatus(), "queued")
	expect.Equal(t, "a call past maxBacklogBytes", enqueueCall(controller, "agent", PlainCalls, maxBacklogBytes/2).getStatus(), "slow_down")
}

func TestControllerAdmitsOneCallPerCallerPastMaxTotalBytes(t *testing.T) {
	controller := NewController(testRate)
	controller.AddTransferBytes("other", maxTotalBytes)
	requireSlot(t, controller, "agent", PlainCalls)
	expect.Equal(t, "the second call", enqueueCall(controller, "agent", PlainCalls, 0).getStatus(), "slow_down")
}

func TestControllerServesSharedWindowRoundRobin(t *testing.T) {
	controller, class := NewController(testRate), &Class{windowSize: 1, maxBacklog: 8, sharedWindowSize: 1}
	slot, callers := requireSlot(t, controller, "a", class), strings.Fields("a a a b c")
	served := make(chan string, len(callers))
	for _, caller := range callers {
		controller.EnqueueCall(caller, class, Request{Run: func(slot *Slot) { served <- caller; slot.Release() }})
	}
	slot.Release()
	expect.Equal(t, "the order", fmt.Sprintln(<-served, <-served, <-served, <-served, <-served), "a b c a a\n")
}

func TestControllerShrinksFloodWindowOnlyWhileOthersCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		controller := NewController(testRate)
		expect.Equal(t, "an oversized call", enqueueCall(controller, "flood", PlainCalls, maxBacklogBytes).getStatus(), "slow_down")
		for range floodWindow + 1 {
			requireSlot(t, controller, "flood", PlainCalls)
		}
		requireSlot(t, controller, "other", PlainCalls)
		expect.Equal(t, "a call past floodWindow", enqueueCall(controller, "flood", PlainCalls, 0).getStatus(), "queued")
	})
}

func TestControllerChargesQueuedScansForReplies(t *testing.T) {
	const callCount = 600
	controller := NewController(testRate)
	admitted, rejected := make(chan *Slot, callCount), make(chan error, callCount)
	for range callCount {
		controller.EnqueueCall("reader", ScanCalls, Request{Run: func(slot *Slot) { admitted <- slot }, Reject: func(err error) { rejected <- err }})
	}
	expect.Equal(t, "the concurrent scan count", len(admitted), ScanCalls.windowSize)
	servedCount := 0
	for range callCount {
		select {
		case slot := <-admitted:
			servedCount++
			slot.RecordReplySize(schemas.MaxReplyBytes)
			slot.Release()
		case err := <-rejected:
			expect.Equal(t, "the error code", getErrorCode(err), schemas.CodeSlowDown)
		}
	}
	expect.Equal(t, "the served scan count", servedCount, ScanCalls.windowSize+maxBacklogBytes/schemas.MaxReplyBytes)
}

func TestRunScanReturnsErrorAndReleasesSlot(t *testing.T) {
	controller, scanErr := NewController(1), errors.New("scan failed")
	expect.Equal(t, "the error", controller.RunScan("reader", func() error { return scanErr }), scanErr)
	expect.Equal(t, "the admitted scan count", controller.admittedByClass[ScanCalls], 0)
}

func TestReserveTransferLimitsBytesPerCaller(t *testing.T) {
	controller := NewController(testRate)
	release, err := controller.ReserveTransfer("agent", MaxTransferBytes)
	expect.NoError(t, err)
	_, err = controller.ReserveTransfer("agent", MinMeteredBytes)
	expect.Equal(t, "the code past the limit", getErrorCode(err), schemas.CodeSlowDown)
	_, err = controller.ReserveTransfer("agent", MinMeteredBytes-1)
	expect.NoError(t, err)
	release()
	expect.Equal(t, "totalBytes after the release", controller.totalBytes, 0)
}

func TestCanTransferRefusesOnlyMeteredRepliesPastLimit(t *testing.T) {
	controller := NewController(testRate)
	slot := requireSlot(t, controller, "agent", PlainCalls)
	expect.Equal(t, "a metered reply within the limit", slot.CanTransfer(MinMeteredBytes), true)
	controller.AddTransferBytes("agent", MaxTransferBytes+1)
	expect.Equal(t, "a metered reply past the limit", slot.CanTransfer(MinMeteredBytes), false)
	expect.Equal(t, "a small reply past the limit", slot.CanTransfer(MinMeteredBytes-1), true)
}
