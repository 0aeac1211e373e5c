package scenario

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// rebuildCheckpoint restarts the server without its checkpoint and subtotals.
func rebuildCheckpoint(e *servertest.Env) {
	e.T.Helper()
	e.Stop()
	path := filepath.Join(e.DataDir, "checkpoint-all.db")
	e.RequireNoError(os.Remove(path))
	e.RequireNoError(os.RemoveAll(path + ".subtotals"))
	e.Start()
}

func TestErasureKeepsTotals(t *testing.T) {
	for _, total := range []string{"total(n, 30 days)", "total(n, ever, requester)", "total(n, 30 days, n > 0)"} {
		t.Run(total, func(t *testing.T) {
			e := startServer(t, newOrgFiles(newWorkerPolicy("", total+" > 10 | deny")))
			closed := submitRequest(e, "4")
			completeNextJob(e)
			writeSubtotals(e, time.Now())
			running := submitRequest(e, "3")
			e.TakeJob("b")
			_, err := e.ClientFor(schemas.Operator).Erase(t.Context(), schemas.ErasureSelection{IDs: []string{closed.ID, running.ID}}, "test", servertest.WaitTimeout)
			e.RequireNoError(err)
			expect.Equal(t, "headroom after the erasure", getHeadroom(e), 3)
			writeSubtotals(e, time.Now())
			expect.Equal(t, "headroom from subtotals", getHeadroom(e), 3)
			rebuildCheckpoint(e)
			expect.Equal(t, "headroom after a rebuild", getHeadroom(e), 3)
		})
	}
}

func TestRetentionExemptsOpenChainsAndLegalHolds(t *testing.T) {
	files := newOrgFiles(newWorkerPolicy("lease: 30 days; run_limit: 30 days"))
	files["org.yaml"] += "retention: {content: 1 day}\n"
	e := startServer(t, files)
	expired := submitRequest(e, "1")
	completeNextJob(e)
	held := submitRequest(e, "2")
	completeNextJob(e)
	holds := schemas.LegalHoldRequest{IDs: []string{held.ID}, Reason: "test"}
	_, err := e.ClientFor(schemas.Operator).PlaceLegalHolds(t.Context(), holds)
	e.RequireNoError(err)
	parent := submitRequest(e, "3")
	job := e.TakeJob("b")
	child := e.Delegate("b", "c", "work", `{"n":4}`, withParent(job))
	e.CompleteJob(e.TakeJob("c"), `{}`)
	isErased := func(d *schemas.Delegation) bool { return e.GetDelegation(schemas.Operator, d.ID).Erased }

	e.AdvanceClock(e.Clock.Now().Add(25 * time.Hour))
	servertest.WaitUntil(t, "the closed delegation expires", func() bool { return isErased(expired) })
	rebuildCheckpoint(e)
	expect.Equal(t, "the closed delegation is erased after a rebuild", isErased(expired), true)
	for name, d := range map[string]*schemas.Delegation{"held delegation": held, "open parent": parent, "its closed child": child} {
		expect.Equal(t, name+" is erased", isErased(d), false)
	}

	e.CompleteJob(job, `{}`)
	_, err = e.ClientFor(schemas.Operator).ReleaseLegalHolds(t.Context(), holds)
	e.RequireNoError(err)
	e.AdvanceClock(e.Clock.Now().Add(2 * time.Hour))
	servertest.WaitUntil(t, "the released delegation and the child expire", func() bool { return isErased(held) && isErased(child) })
	expect.Equal(t, "the parent is erased before its own day has passed", isErased(parent), false)
	e.AdvanceClock(e.Clock.Now().Add(23 * time.Hour))
	servertest.WaitUntil(t, "the parent expires", func() bool { return isErased(parent) })
}
