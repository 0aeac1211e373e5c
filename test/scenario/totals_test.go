package scenario

import (
	"encoding/json/jsontext"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

const limitOfFive = "total(n, 30 days) > 5 | deny"

// getHeadroom returns how many more requests with n = 1 b's limit allows, up to 20. It cancels them again.
func getHeadroom(e *servertest.Env) (n int) {
	e.T.Helper()
	var probes []*schemas.Delegation
	// A verdict waits while its total loads in the background.
	submitProbe := func() *schemas.Delegation {
		d := submitRequest(e, "1")
		servertest.WaitUntil(e.T, "the request has a verdict", func() bool {
			d = e.GetDelegation("a", d.ID)
			return d.State != schemas.Requested
		})
		return d
	}
	for d := submitProbe(); !d.State.IsFinal() && len(probes) < 20; d = submitProbe() {
		probes = append(probes, d)
	}
	for _, d := range probes {
		_, err := e.ClientFor("a").CancelDelegation(e.T.Context(), d.ID, "")
		e.RequireNoError(err)
	}
	return len(probes)
}

func TestTotalLimitsConcurrentRequests(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", limitOfFive)))
	a := e.ClientFor("a")
	var (
		requests sync.WaitGroup
		allowed  atomic.Int32
	)
	for range 40 {
		requests.Go(func() {
			d, err := a.Delegate(t.Context(), schemas.Request{To: "b", Skill: "work", Input: jsontext.Value(inputOfOne)})
			if err != nil {
				t.Error(err)
			} else if d.State == schemas.Queued {
				allowed.Add(1)
			}
		})
	}
	requests.Wait()
	expect.Equal(t, "allowed requests", allowed.Load(), 5)
}

func TestTotalCountsWhatIsOpenOrMayHaveRun(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "total(n, 30 days) > 10 | deny", "n == 3 | approve: legal")))
	submitRequest(e, "1")
	completeNextJob(e)
	submitRequest(e, "2")
	_, err := e.ClientFor("b").Fail(t.Context(), e.TakeJob("b"), "")
	e.RequireNoError(err)
	expect.Equal(t, "headroom after a completed 1 and a failed 2", getHeadroom(e), 7)

	waiting := submitRequest(e, "3")
	expect.Equal(t, "headroom while 3 awaits approval", getHeadroom(e), 4)
	e.AnswerAsk("legal", waiting, schemas.Reply{Decision: schemas.Reject})
	expect.Equal(t, "headroom once it is rejected", getHeadroom(e), 7)

	escalated := submitRequest(e, "4")
	_, err = e.ClientFor("b").Escalate(t.Context(), e.TakeJob("b"), "")
	e.RequireNoError(err)
	e.AnswerAsk("b_owner", escalated, schemas.Reply{Decision: schemas.Redirect, To: "c"})
	expect.Equal(t, "headroom after 4 ran here and was redirected", getHeadroom(e), 3)
	e.Restart()
	expect.Equal(t, "headroom after a restart", getHeadroom(e), 3)
	e.CompleteJob(e.TakeJob("c"), `{}`)
	e.Restart()
	expect.Equal(t, "headroom once it has closed elsewhere", getHeadroom(e), 3)
}

func TestNewTotalCountsEarlierRequests(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	submitRequest(e, "2")
	completeNextJob(e)
	e.Restart()
	submitRequest(e, "1")
	completeNextJob(e)
	submitRequest(e, "1")
	e.ApplyOrg(newOrgFiles(newWorkerPolicy("", limitOfFive)))
	expect.Equal(t, "headroom", getHeadroom(e), 1)
	e.ApplyOrg(newOrgFiles(newWorkerPolicy("", "total(n, 30 days) > 7 | deny")))
	expect.Equal(t, "headroom under a higher limit", getHeadroom(e), 3)
	e.ApplyOrg(newOrgFiles(newWorkerPolicy("", "count(open) > 3 | deny")))
	expect.Equal(t, "headroom under a count of open requests", getHeadroom(e), 2)
}

func TestUnrelatedApplyKeepsOpenVerdicts(t *testing.T) {
	rule := "total(n, 30 days) > 5 | approve: legal"
	e := startServer(t, newOrgFiles(newWorkerPolicy("", rule)))
	within, beyond := submitRequest(e, "5"), submitRequest(e, "1")
	before := e.WaitForAsk("legal", beyond)
	e.ApplyOrg(newOrgFiles(newWorkerPolicy("", rule), "c", newWorkerPolicy("capacity: 9")))
	expect.Equal(t, "the earlier request", e.GetDelegation("a", within.ID).State, schemas.Queued)
	after := e.WaitForAsk("legal", beyond)
	expect.Equal(t, "the ask's id", after.ID, before.ID)
	expect.Equal(t, "the ask's deadline", after.Deadline, before.Deadline)
}
