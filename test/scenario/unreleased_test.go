package scenario

import (
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

const (
	reviewRule     = `out.startsWith("over") | review: legal`
	reviewedResult = `{"out":"overpaid SECRET"}`
)

// waitForRecord waits until viewer's audit log has d's record.
func waitForRecord(e *servertest.Env, viewer string, d *schemas.Delegation) (found *schemas.AuditRecord) {
	e.T.Helper()
	servertest.WaitUntil(e.T, "the record of "+d.ID, func() bool {
		records, err := client.Collect(e.ClientFor(viewer).ListAuditRecords(e.T.Context(), schemas.ListRequest{}), 0)
		e.RequireNoError(err)
		for _, record := range records {
			if record.Delegation == d.ID {
				found = record
			}
		}
		return found != nil
	})
	return found
}

func cancelAs(e *servertest.Env, caller string, d *schemas.Delegation, message string) {
	e.T.Helper()
	_, err := e.ClientFor(caller).CancelDelegation(e.T.Context(), d.ID, message)
	e.RequireNoError(err)
}

// requireUnreleasedReview checks that legal is asked about reviewedResult, which is in the log and hidden from the requester.
func requireUnreleasedReview(e *servertest.Env, d *schemas.Delegation) *schemas.Ask {
	e.T.Helper()
	review := e.WaitForAsk("legal", d)
	expect.Equal(e.T, "unreleased", review.Unreleased, true)
	expect.Equal(e.T, "the result under review", string(review.Result), reviewedResult)
	expect.Equal(e.T, "the rule", review.Rules[0].Name, "Rule A")
	expect.Equal(e.T, "the logged result", string(waitForRecord(e, "auditor1", d).UnreleasedResults[0].Result), reviewedResult)
	requireHiddenFrom(e, d, "SECRET", "a")
	return review
}

func TestReviewOutlivesCancellation(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", reviewRule)))
	d := submitRequest(e, "1")
	e.CompleteJob(e.TakeJob("b"), reviewedResult)
	askID := e.WaitForAsk("legal", d).ID
	cancelAs(e, "a", d, "")
	requireFinalState(e, d, schemas.Cancelled, schemas.ReasonCancelled)
	e.Restart()
	expect.Equal(t, "the ask's id", requireUnreleasedReview(e, d).ID, askID)
	expect.Equal(t, "the record's result", string(waitForRecord(e, "auditor1", d).Result), reviewedResult)

	e.AnswerAsk("legal", d, schemas.Reply{Decision: schemas.Reject, Reason: "It says SECRET"})
	for _, person := range []string{"a_owner", "b_owner"} {
		expect.Equal(t, "who flagged it", listReports(e, person)[0].Report.Flag.By, "legal")
	}
	expect.Equal(t, "the outcome", waitForRecord(e, "auditor1", d).UnreleasedResults[0].Outcome, schemas.OutcomeRejected)
	expect.Equal(t, "the open asks", len(e.ListAsks("legal")), 0)
	requireHiddenFrom(e, d, "SECRET", "a")
}

func TestResultIsReviewedHoweverItsDelegationEnds(t *testing.T) {
	endings := map[string]func(e *servertest.Env, parent *schemas.Delegation){
		"bulk cancel": func(e *servertest.Env, _ *schemas.Delegation) {
			_, err := e.ClientFor("chief").CancelMany(e.T.Context(), schemas.CancelManyRequest{To: "b"})
			e.RequireNoError(err)
		},
		"closed parent": func(e *servertest.Env, parent *schemas.Delegation) { e.CompleteJob(parent, `{}`) },
	}
	for name, endDelegation := range endings {
		for _, timing := range []string{"held", "late"} {
			t.Run(name+"/"+timing, func(t *testing.T) {
				e := startServer(t, newOrgFiles(newWorkerPolicy("", reviewRule)))
				e.Delegate("c", "a", "work", `{"n":1}`)
				parent := e.TakeJob("a")
				d, job := submitRequest(e, "1", withParent(parent)), e.TakeJob("b")
				if timing == "held" {
					e.CompleteJob(job, reviewedResult)
				}
				endDelegation(e, parent)
				e.WaitForState(d, schemas.Cancelled)
				if timing == "late" {
					// The restart moves the closed delegation to the archive.
					e.Restart()
					expect.Equal(t, "late", e.CompleteJob(job, reviewedResult).Late, true)
				}
				requireUnreleasedReview(e, d)
				expect.Equal(t, "the state", e.ApproveAsk("legal", d).State, schemas.Cancelled)
				expect.Equal(t, "the outcome", waitForRecord(e, "auditor1", d).UnreleasedResults[0].Outcome, schemas.OutcomeApproved)
				requireHiddenFrom(e, d, "SECRET", "a", "a_owner")
			})
		}
	}
}

func TestReviewOutlivesTheDeadline(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", reviewRule)))
	d := submitRequest(e, "1", func(r *schemas.Request) { r.Deadline = time.Now().Add(time.Hour) })
	e.CompleteJob(e.TakeJob("b"), reviewedResult)
	e.AdvanceClock(d.Deadline)
	requireFinalState(e, d, schemas.Expired, schemas.ReasonDeadline)
	requireUnreleasedReview(e, d)
}

func TestReviewOutlivesARemovedWorker(t *testing.T) {
	files := newOrgFiles(newWorkerPolicy(""), "c", newWorkerPolicy("", reviewRule))
	e := startServer(t, files)
	d := e.Delegate("a", "c", "work", `{"n":1}`)
	e.CompleteJob(e.TakeJob("c"), reviewedResult)
	askID := e.WaitForAsk("legal", d).ID

	files = newOrgFiles(newWorkerPolicy(""))
	delete(files, getPolicyPath("c"))
	files["org.yaml"] = strings.NewReplacer("[b, c]", "[b]", "[a, c, d]", "[a, d]", "  c: {responsible_id: c_owner, delegates_to: [a, b]}\n", "").Replace(orgYAML)
	e.ApplyOrg(files)
	requireFinalState(e, d, schemas.Failed, schemas.ReasonRemoved)
	expect.Equal(t, "the ask's id", requireUnreleasedReview(e, d).ID, askID)
}

func TestLateResultOfARejectedStuckJobIsReviewed(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", reviewRule)))
	d, job := submitRequest(e, "1"), e.TakeJob("b")
	escalateJob(e, job)
	e.CompleteJob(job, reviewedResult)
	e.AnswerAsk("b_owner", d, schemas.Reply{Decision: schemas.Reject, Reason: "It says SECRET"})
	requireFinalState(e, d, schemas.Failed, schemas.ReasonRejected)
	requireUnreleasedReview(e, d)
}

func TestResultOfAnEarlierAttemptIsReviewedUnderItsWorkersPolicy(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", reviewRule)))
	d, first := submitRequest(e, "1"), e.TakeJob("b")
	escalateJob(e, first)
	e.AnswerAsk("b_owner", d, schemas.Reply{Decision: schemas.Redirect, To: "c"})
	second := e.TakeJob("c")
	e.CompleteJob(first, reviewedResult)
	e.CompleteJob(second, `{"out":"fine"}`)
	expect.Equal(t, "the released result", string(e.WaitForState(d, schemas.Completed).Result), `{"out":"fine"}`)
	review := requireUnreleasedReview(e, d)
	expect.Equal(t, "the worker", review.To, "b")
	expect.Equal(t, "the attempt", review.Attempt, 1)
	requireHiddenFrom(e, d, "SECRET", "c")
}

func TestEachLateResultMeetsEveryKindOfResultRule(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", reviewRule, `out == "denied" | deny`, `out == "notable" | notify: risk`)))
	waitForPush := watchPushes(e, "risk")
	d, job := submitRequest(e, "1"), e.TakeJob("b")
	cancelAs(e, "a", d, "")

	e.CompleteJob(job, `{"out":"notable"}`)
	expect.Equal(t, "the notice", waitForPush(schemas.PushNotice).Delegation.ID, d.ID)
	expect.Equal(t, "the outcome", waitForRecord(e, "auditor1", d).UnreleasedResults[0].Outcome, schemas.OutcomePassed)

	for _, result := range []string{`{"out":"denied"}`, `{"extra":1}`, reviewedResult, reviewedResult} {
		e.CompleteJob(job, result)
	}
	_, err := e.ClientFor("b").Complete(t.Context(), job, []byte(`{"out":"fifth"}`))
	e.RequireErrorCode(err, schemas.CodeWrongState)
	for _, expected := range []schemas.ReasonCode{schemas.ReasonRule, schemas.ReasonInvalidResult} {
		expect.Equal(t, "the reason", e.WaitForAsk("b_owner", d).Reason.Code, expected)
		e.ApproveAsk("b_owner", d)
	}
	e.ApproveAsk("legal", d)
	expect.Equal(t, "the reviews left", len(e.ListAsks("legal")), 0)
}

func TestDeniedResultStillMeetsItsReviewRule(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", reviewRule, `out.startsWith("overpaid") | deny`)))
	d := submitRequest(e, "1")
	e.CompleteJob(e.TakeJob("b"), reviewedResult)
	requireFinalState(e, d, schemas.Failed, schemas.ReasonRule)
	requireUnreleasedReview(e, d)
}

func TestUndeclaredMemberGoesToTheResponsiblePerson(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", reviewRule)))
	d := submitRequest(e, "1")
	expect.Equal(t, "the state", e.CompleteJob(e.TakeJob("b"), `{"out":"overpaid","SECRET":1}`).State, schemas.InReview)
	invalid := e.WaitForAsk("b_owner", d)
	expect.Equal(t, "the reason", invalid.Reason.Code, schemas.ReasonInvalidResult)
	expect.Contains(t, invalid.Question, "`SECRET` is not declared")
	requireHiddenFrom(e, d, "SECRET", "a", "a_owner")

	e.AnswerAsk("b_owner", d, schemas.Reply{Decision: schemas.Approve, Reason: "SECRET is harmless"})
	e.ApproveAsk("legal", d)
	expect.Equal(t, "the released result", string(e.WaitForState(d, schemas.Completed).Result), `{"out":"overpaid"}`)
	requireHiddenFrom(e, d, "SECRET", "a", "a_owner")
}

func TestMistypedResultCanBeSentBackButNotReleased(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("review_rounds: 0")))
	d := submitRequest(e, "1")
	e.CompleteJob(e.TakeJob("b"), `{"out":["SECRET"]}`)
	_, err := e.ClientFor("b_owner").Reply(t.Context(), schemas.Reply{Ask: e.WaitForAsk("b_owner", d).ID, Decision: schemas.Approve})
	e.RequireErrorCode(err, schemas.CodeBadRequest)

	e.AnswerAsk("b_owner", d, schemas.Reply{Decision: schemas.Revise, Reason: "Do not pay again"})
	job := e.TakeJob("b")
	expect.Contains(t, job.Feedback, "`out` must be", "Do not pay again")
	e.CompleteJob(job, `{"SECRET":1}`)
	e.AnswerAsk("b_owner", d, schemas.Reply{Decision: schemas.Reject})
	requireFinalState(e, d, schemas.Failed, schemas.ReasonRejected)
	requireHiddenFrom(e, d, "SECRET", "a", "a_owner")
	expect.Equal(t, "the asks left", len(e.ListAsks("b_owner")), 0)
}

func TestInvalidResultIsReleasedOnceItsMemberIsDeclared(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	d := submitRequest(e, "1")
	e.CompleteJob(e.TakeJob("b"), `{"out":"fine","receipt":"R1"}`)
	e.WaitForAsk("b_owner", d)
	e.ApplyOrg(newOrgFiles(newWorkerPolicy("") + "| receipt | work | text | result |\n"))
	expect.Equal(t, "the result", string(e.WaitForState(d, schemas.Completed).Result), `{"out":"fine","receipt":"R1"}`)
}

func TestReasonsThatMayQuoteAWithheldResultAreWithheld(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", `n == 2 | review: legal`)))
	d, job := submitRequest(e, "1"), e.TakeJob("b")
	escalateJob(e, job)
	e.CompleteJob(job, `{"out":"SECRET"}`)
	e.AnswerAsk("b_owner", d, schemas.Reply{Decision: schemas.Approve, Reason: "Not SECRET"})
	requireHiddenFrom(e, d, "SECRET", "a", "a_owner")
	e.CompleteJob(e.TakeJob("b"), `{"out":"fine"}`)
	e.WaitForState(d, schemas.Completed)
	requireHiddenFrom(e, d, "SECRET", "a", "a_owner")
	expect.Contains(t, getVisibleJSON(e, "b_owner", d), "Not SECRET")

	rejected := submitRequest(e, "2")
	e.CompleteJob(e.TakeJob("b"), `{"out":"SECRET"}`)
	e.AnswerAsk("legal", rejected, schemas.Reply{Decision: schemas.Reject, Reason: "Not SECRET"})
	requireHiddenFrom(e, rejected, "SECRET", "a", "a_owner")
	expect.Contains(t, e.GetDelegation("b_owner", rejected.ID).Reason.Message, "Not SECRET")

	cancelled := submitRequest(e, "2")
	e.CompleteJob(e.TakeJob("b"), `{"out":"SECRET"}`)
	cancelAs(e, "b_owner", cancelled, "Not SECRET")
	requireHiddenFrom(e, cancelled, "SECRET", "a", "a_owner")
}
