package scenario

import (
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func pauseAgents(e *servertest.Env, by string, request schemas.PauseRequest) {
	e.T.Helper()
	_, err := e.ClientFor(by).PauseAgents(e.T.Context(), request)
	e.RequireNoError(err)
}

func resumeAgents(e *servertest.Env, by string, request schemas.PauseRequest) {
	e.T.Helper()
	_, err := e.ClientFor(by).ResumeAgents(e.T.Context(), request)
	e.RequireNoError(err)
}

func TestPauseAndCapacityApplyToEveryQueuedJob(t *testing.T) {
	e := startServer(t, newOrgFiles(withRetries(newWorkerPolicy("capacity: 1", "n == 2 | approve: legal"), "1"), "c", newWorkerPolicy("when_declined: redirect b")))
	submitRequest(e, "1")
	retried := e.TakeJob("b")
	pauseAgents(e, "b_owner", schemas.PauseRequest{Agent: "B"})

	_, err := e.ClientFor("b").Fail(t.Context(), retried, "")
	e.RequireNoError(err)
	e.ApproveAsk("legal", submitRequest(e, "2"))
	e.Delegate("a", "c", "work", `{"n":1}`)
	_, err = e.ClientFor("c").Decline(t.Context(), e.TakeJob("c"), "")
	e.RequireNoError(err)
	for range 13 {
		expect.Contains(t, submitRequest(e, "1").Waiting.For, "resumed")
	}
	e.RequireNoJob("b")
	e.Restart()
	e.RequireNoJob("b")

	resumeAgents(e, "chief", schemas.PauseRequest{Agent: "b"})
	for range 16 {
		job := e.TakeJob("b")
		e.RequireNoJob("b")
		e.CompleteJob(job, `{}`)
	}
	e.RequireNoJob("b")
}

func TestPausedAgentCannotRequest(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	pauseAgents(e, "a_owner", schemas.PauseRequest{Agent: "a"})
	requireFinalState(e, submitRequest(e, "1"), schemas.Denied, schemas.ReasonPaused)

	pauseAgents(e, "chief", schemas.PauseRequest{All: true})
	requireFinalState(e, e.Delegate("c", "b", "work", `{"n":1}`), schemas.Denied, schemas.ReasonPaused)
	resumeAgents(e, "chief", schemas.PauseRequest{All: true})
	expect.Equal(t, "c's request", e.Delegate("c", "b", "work", `{"n":1}`).State, schemas.Queued)
	requireFinalState(e, submitRequest(e, "1"), schemas.Denied, schemas.ReasonPaused)
}

func TestPauseRequiresManagerOrAdmin(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	for _, caller := range []string{"a", "b", "a_owner", "auditor1"} {
		_, err := e.ClientFor(caller).PauseAgents(t.Context(), schemas.PauseRequest{Agent: "b"})
		e.RequireErrorCode(err, schemas.CodeForbidden)
		_, err = e.ClientFor(caller).ResumeAgents(t.Context(), schemas.PauseRequest{Agent: "b"})
		e.RequireErrorCode(err, schemas.CodeForbidden)
	}
	_, err := e.ClientFor("head").PauseAgents(t.Context(), schemas.PauseRequest{All: true})
	e.RequireErrorCode(err, schemas.CodeForbidden)
}

func TestPauseSuspendsStartWithinAndResumeServesWaitingTake(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("start_within: 1 hour")))
	pauseAgents(e, "b_owner", schemas.PauseRequest{Agent: "b"})
	d, b := submitRequest(e, "1"), e.ClientFor("b")
	e.AdvanceClock(d.Created.Add(2 * time.Hour))
	taken := make(chan *schemas.Delegation, 1)
	go func() {
		job, _ := b.Take(t.Context(), schemas.Take{Wait: schemas.Duration(time.Minute)})
		taken <- job
	}()
	resumeAgents(e, "b_owner", schemas.PauseRequest{Agent: "b"})
	if job := <-taken; job == nil || job.ID != d.ID {
		t.Fatalf("the waiting take got %+v", job)
	}
}

func TestCancelManyCancelsOnlyPermittedMatches(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	toB, toC := []*schemas.Delegation{submitRequest(e, "1"), submitRequest(e, "2")}, e.Delegate("a", "c", "work", `{"n":1}`)
	fromC := e.Delegate("c", "b", "work", `{"n":1}`)
	cancel := func(by string, request schemas.CancelManyRequest) int {
		count, err := e.ClientFor(by).CancelMany(t.Context(), request)
		e.RequireNoError(err)
		return count.Count
	}
	_, err := e.ClientFor("chief").CancelMany(t.Context(), schemas.CancelManyRequest{})
	e.RequireErrorCode(err, schemas.CodeBadRequest)
	expect.Equal(t, "cancelled by an outsider", cancel("outsider", schemas.CancelManyRequest{All: true}), 0)
	expect.Equal(t, "cancelled by a_owner", cancel("a_owner", schemas.CancelManyRequest{To: "B", Message: "Runaway"}), 2)
	for _, d := range toB {
		expect.Contains(t, requireFinalState(e, d, schemas.Cancelled, schemas.ReasonCancelled).Reason.Message, "a_owner", "Runaway")
	}
	e.WaitForState(toC, schemas.Queued)
	e.WaitForState(fromC, schemas.Queued)
	expect.Equal(t, "cancelled by an admin", cancel("chief", schemas.CancelManyRequest{All: true}), 2)
}
