package scenario

import (
	"encoding/json/v2"
	"strings"
	"testing"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// getVisibleJSON returns all that viewer can read about d.
func getVisibleJSON(e *servertest.Env, viewer string, d *schemas.Delegation) string {
	e.T.Helper()
	ctx, c := e.T.Context(), e.ClientFor(viewer)
	detail, err := c.GetDetail(ctx, d.ID)
	e.RequireNoError(err)
	list, err := client.Collect(c.ListDelegations(ctx, schemas.ListRequest{}), 0)
	e.RequireNoError(err)
	log, err := client.Collect(c.ListAuditRecords(ctx, schemas.ListRequest{}), 0)
	e.RequireNoError(err)
	history, err := c.GetHistory(ctx, d.ID)
	if !detail.MetadataOnly {
		e.RequireNoError(err)
	}
	text, err := json.Marshal(struct {
		History *schemas.History
		Detail  *schemas.Delegation
		List    []*schemas.Delegation
		Log     []*schemas.AuditRecord
	}{history, detail, list, log})
	e.RequireNoError(err)
	return string(text)
}

func requireHiddenFrom(e *servertest.Env, d *schemas.Delegation, secret string, viewers ...string) {
	e.T.Helper()
	for _, viewer := range viewers {
		if text := getVisibleJSON(e, viewer, d); strings.Contains(text, secret) {
			e.T.Fatalf("%s can read %q in %s", viewer, secret, text)
		}
	}
}

func TestReviewWithholdsAllWorkerOutput(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "always | review: legal")))
	d, job := submitRequest(e, "1"), e.TakeJob("b")
	_, err := e.ClientFor("b").Progress(t.Context(), job, "SECRET so far")
	e.RequireNoError(err)
	requireHiddenFrom(e, d, "SECRET", "a", "a_owner")
	expect.Equal(t, "state", e.CompleteJob(job, `{"out":"SECRET"}`).State, schemas.InReview)
	requireHiddenFrom(e, d, "SECRET", "a", "a_owner")
	expect.Equal(t, "what the reviewer sees", string(e.WaitForAsk("legal", d).Result), `{"out":"SECRET"}`)

	e.AnswerAsk("legal", d, schemas.Reply{Decision: schemas.Reject})
	requireFinalState(e, d, schemas.Failed, schemas.ReasonRejected)
	requireHiddenFrom(e, d, "SECRET", "a", "a_owner")

	d = submitRequest(e, "1")
	_, err = e.ClientFor("b").Fail(t.Context(), e.TakeJob("b"), "SECRET went wrong")
	e.RequireNoError(err)
	requireHiddenFrom(e, d, "SECRET", "a", "a_owner")
	expect.Contains(t, getVisibleJSON(e, "b_owner", d), "SECRET went wrong")
}

func TestDeniedResultIsNotReleased(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", `out.startsWith("S") | deny`)))
	d := submitRequest(e, "1")
	e.CompleteJob(e.TakeJob("b"), `{"out":"SECRET"}`)
	requireFinalState(e, d, schemas.Failed, schemas.ReasonRule)
	requireHiddenFrom(e, d, "SECRET", "a", "a_owner")
	expect.Equal(t, "the logged outcome", waitForRecord(e, "auditor1", d).UnreleasedResults[0].Outcome, schemas.OutcomeDenied)
}

func TestReworkEndsWithTheResponsiblePerson(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("review_rounds: 2", "always | review: legal")))
	d := submitRequest(e, "1")
	for attempt := 1; attempt <= 3; attempt++ {
		job := e.TakeJob("b")
		expect.Equal(t, "attempt", job.Attempt, attempt)
		if attempt > 1 {
			expect.Equal(t, "feedback", job.Feedback, "Shorter, please")
		}
		e.CompleteJob(job, `{"out":"long"}`)
		e.AnswerAsk("legal", d, schemas.Reply{Decision: schemas.Revise, Reason: "Shorter, please"})
	}
	e.RequireNoJob("b")
	expect.Equal(t, "the reviewer's asks", len(e.ListAsks("legal")), 0)
	expect.Equal(t, "the owner's asks", len(e.ListAsks("b_owner")), 1)
	last := e.WaitForAsk("b_owner", d)
	expect.Contains(t, last.Question, "Shorter, please")
	_, err := e.ClientFor("b_owner").Reply(t.Context(), schemas.Reply{Ask: last.ID, Decision: schemas.Revise})
	e.RequireErrorCode(err, schemas.CodeBadRequest)
	e.ApproveAsk("b_owner", d)
	expect.Equal(t, "result", string(e.WaitForState(d, schemas.Completed).Result), `{"out":"long"}`)
	requireHiddenFrom(e, d, "Shorter", "a", "a_owner")
	expect.Contains(t, getVisibleJSON(e, "b_owner", d), "Shorter")
}

func TestReworkNeedsEveryReviewAgain(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "always | review: legal", "always | review: finance")))
	d := submitRequest(e, "1")
	e.CompleteJob(e.TakeJob("b"), `{"out":"one"}`)
	e.ApproveAsk("legal", d)
	e.AnswerAsk("finance", d, schemas.Reply{Decision: schemas.Revise})
	e.CompleteJob(e.TakeJob("b"), `{"out":"two"}`)
	requireApprovers(e, d, "legal")
}

func TestReviewRedirectHidesPreviousResult(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "always | review: legal")))
	d := submitRequest(e, "1")
	e.CompleteJob(e.TakeJob("b"), `{"out":"SECRET"}`)
	e.AnswerAsk("legal", d, schemas.Reply{Decision: schemas.Redirect, To: "c"})
	job := e.TakeJob("c")
	requireHiddenFrom(e, d, "SECRET", "a", "c")
	e.CompleteJob(job, `{"out":"better"}`)
	expect.Equal(t, "result", string(e.WaitForState(d, schemas.Completed).Result), `{"out":"better"}`)
}

func TestRejectedSampleIsReportedToBothSides(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "always | sample 100%: legal")))
	passed := submitRequest(e, "1")
	e.CompleteJob(e.TakeJob("b"), `{"out":"fine"}`)
	e.ApproveAsk("legal", passed)

	d := submitRequest(e, "2")
	e.CompleteJob(e.TakeJob("b"), `{"out":"poor"}`)
	expect.Equal(t, "result before the review", string(e.WaitForState(d, schemas.Completed).Result), `{"out":"poor"}`)
	e.Restart()
	waitForPush := watchPushes(e, "b_owner")
	expect.Equal(t, "sample", e.WaitForAsk("legal", d).Sample, true)
	expect.Equal(t, "state", e.AnswerAsk("legal", d, schemas.Reply{Decision: schemas.Reject, Reason: "Wrong"}).State, schemas.Completed)

	expect.Equal(t, "the pushed flag", waitForPush(schemas.PushReport).Delegation.Report.Flag.Reason, "Wrong")
	e.Restart()
	expect.Equal(t, "the worker's side's reports", len(listReports(e, "b_owner")), 1)
	for _, person := range []string{"a_owner", "b_owner"} {
		expect.Equal(t, "who flagged it", listReports(e, person)[0].Report.Flag.By, "legal")
	}
	expect.Equal(t, "asks left", len(e.ListAsks("legal")), 0)
}

func TestSamplesAreDrawnAtRandom(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "always | sample 50%: legal")))
	const jobs = 60
	for range jobs {
		submitRequest(e, "1")
		e.CompleteJob(e.TakeJob("b"), `{}`)
	}
	// By chance this fails once in a hundred billion runs.
	if drawn := len(e.ListAsks("legal")); drawn < 5 || drawn > jobs-5 {
		t.Fatalf("%d of %d were drawn", drawn, jobs)
	}
}
