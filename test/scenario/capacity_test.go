package scenario

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func withRetries(policy, n string) string {
	return strings.Replace(policy, "| anyone | 0 |", "| anyone | "+n+" |", 1)
}

// completeNextJob takes and completes b's next job.
func completeNextJob(e *servertest.Env) *schemas.Delegation {
	e.T.Helper()
	return e.CompleteJob(e.TakeJob("b"), `{}`)
}

func TestConcurrentTakesRespectCapacity(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("capacity: 3")))
	for range 10 {
		submitRequest(e, "1")
	}
	b, jobs := e.ClientFor("b"), make(chan string, 20)
	var takes sync.WaitGroup
	for range cap(jobs) {
		takes.Go(func() {
			if job, err := b.Take(t.Context(), schemas.Take{}); err != nil {
				t.Error(err)
			} else if job != nil {
				jobs <- job.ID
			}
		})
	}
	takes.Wait()
	expect.Equal(t, "jobs taken", len(jobs), 3)
	distinct := []string{<-jobs, <-jobs, <-jobs}
	slices.Sort(distinct)
	expect.Equal(t, "distinct jobs", len(slices.Compact(distinct)), 3)
}

func TestLostJobIsRetriedAndThenStuck(t *testing.T) {
	e := startServer(t, newOrgFiles(withRetries(newWorkerPolicy("capacity: 1"), "1")))
	waitForPush := watchPushes(e, "b")
	d, first := submitRequest(e, "1"), e.TakeJob("b")
	advancePastWait(e, first)
	expect.Equal(t, "the stopped job", waitForPush(schemas.PushStopped).Delegation.ID, d.ID)
	second := e.TakeJob("b")
	expect.Equal(t, "attempt", second.Attempt, 2)
	_, err := e.ClientFor("b").Progress(t.Context(), first, "")
	e.RequireErrorCode(err, schemas.CodeStaleAttempt)

	advancePastWait(e, second)
	expect.Equal(t, "reason", e.WaitForState(d, schemas.Stuck).Reason.Code, schemas.ReasonLeaseLost)
	e.Restart()
	e.RequireNoJob("b")
	expect.Equal(t, "kind", e.WaitForAsk("b_owner", d).Kind, schemas.AskStuck)
	e.AnswerAsk("b_owner", d, schemas.Reply{Decision: schemas.Approve, Reason: "Try the other mirror"})
	job := e.TakeJob("b")
	expect.Equal(t, "attempt", job.Attempt, 3)
	expect.Equal(t, "feedback", job.Feedback, "Try the other mirror")
}

func TestLateResultCanBeAcceptedAndIsStillReviewed(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "always | review: legal")))
	d, job := submitRequest(e, "1"), e.TakeJob("b")
	advancePastWait(e, job)
	_, err := e.ClientFor("b_owner").Reply(t.Context(), schemas.Reply{Ask: e.WaitForAsk("b_owner", d).ID, Decision: schemas.Accept})
	e.RequireErrorCode(err, schemas.CodeBadRequest)

	late := e.CompleteJob(job, `{"out":"SECRET"}`)
	expect.Equal(t, "late", late.Late, true)
	expect.Equal(t, "state", late.State, schemas.Stuck)
	e.CompleteJob(job, `{"out":"swapped"}`)
	requireHiddenFrom(e, d, "SECRET", "a")
	expect.Equal(t, "the late result", string(e.WaitForAsk("b_owner", d).LateResult), `{"out":"SECRET"}`)
	expect.Equal(t, "state", e.AnswerAsk("b_owner", d, schemas.Reply{Decision: schemas.Accept}).State, schemas.InReview)
	e.ApproveAsk("legal", d)
	expect.Equal(t, "result", string(e.WaitForState(d, schemas.Completed).Result), `{"out":"SECRET"}`)
}

func TestDowntimeDoesNotCountAgainstALeaseOrAQueue(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("capacity: 1; lease: 1 hour; start_within: 1 hour")))
	submitRequest(e, "1")
	job, queued := e.TakeJob("b"), submitRequest(e, "2")
	e.Stop()
	e.Clock.AdvanceTo(queued.Waiting.Until.Add(time.Hour))
	e.Start()
	expect.Equal(t, "the running job", e.CompleteJob(job, `{}`).State, schemas.Completed)
	expect.Equal(t, "the queued job", e.TakeJob("b").ID, queued.ID)
}

func TestTakeOfClosedConnectionGetsNoJob(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	dying := e.ConnectNATS(e.GetToken("b"))
	take := encodeCommand(schemas.VerbTake, "key", `{"wait":"5m"}`)
	e.RequireNoError(dying.PublishRequest(schemas.VerbTake.Subject("b"), "_INBOX_b.dying", take))
	sub := subscribeToCallers(e, "_INBOX_b.dying")
	e.RequireNoError(dying.Flush())
	e.RequireNoJob("b")
	dying.Close()
	expect.Equal(t, "the answer to the dead worker", string(waitForMsg(e, sub).Data), "{}")
	expect.Equal(t, "the live worker's job", submitRequest(e, "1").ID, e.TakeJob("b").ID)
}

func TestTakeWithTheSameKeyGetsTheSameJob(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	take := func() *schemas.Delegation {
		job, err := e.ClientFor("b").Take(t.Context(), schemas.Take{}, client.Key("take-1"))
		e.RequireNoError(err)
		return job
	}
	first := submitRequest(e, "1")
	submitRequest(e, "2")
	expect.Equal(t, "the job", take().ID, first.ID)
	e.Restart()
	e.CompleteJob(take(), `{}`)
	e.Restart()
	expect.Equal(t, "the job, even once it has closed", take().ID, first.ID)
}
