package admission

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/testing/expect"
)

// fakeLoop is an event loop's queue, from which a test runs the ops itself.
type fakeLoop chan engine.Op

func (loop fakeLoop) submitOp(op engine.Op) { loop <- op }

func TestLoopShareYieldsToOtherCallersAndKeepsOrder(t *testing.T) {
	loop, controller := make(fakeLoop, 100), NewController(testRate)
	var served []string
	submitCommand := func(caller string, index int, cost time.Duration) {
		slot := requireSlot(t, controller, caller, PlainCalls)
		slot.SubmitCommand(loop.submitOp, engine.Op{Run: func(*engine.Tx) func(*engine.ReadTx) {
			served = append(served, fmt.Sprint(caller, index))
			slot.queue.account.commandShare.chargeTime(time.Now().Add(-cost), time.Time{})
			return nil
		}})
	}
	for i := range 4 {
		submitCommand("flood", i, timeSlice)
	}
	submitCommand("worker", 0, 0)
	for len(served) < 5 {
		(<-loop).Run(&engine.Tx{})
	}
	expect.Equal(t, "the order", strings.Join(served, " "), "flood0 worker0 flood1 flood2 flood3")
}

func TestLoopShareFailsSkippedOpsWhenLoopStops(t *testing.T) {
	loop, failureCount := make(fakeLoop, 100), 0
	slot := requireSlot(t, NewController(testRate), "flood", PlainCalls)
	share := &slot.queue.account.readShare
	share.used = timeSlice
	for range 3 {
		slot.SubmitRead(loop.submitOp, engine.NewReadOp(func(error) { failureCount++ }, func(*engine.ReadTx) { t.Error("an op ran after timeSlice was used") }))
	}
	(<-loop).Run(&engine.Tx{})
	for failureCount < 3 {
		(<-loop).Fail(errors.New("stopped"))
	}
	expect.Equal(t, "the queued op count", len(share.queue), 0)
}
