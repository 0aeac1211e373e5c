package scenario

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func withNewPerson(t *testing.T, files policy.Files) policy.Files {
	t.Helper()
	return servertest.EditOrgFile(t, files, "org.yaml", "outsider: {}", "outsider: {}\n  newcomer: {}")
}

func previewVerdictChanges(e *servertest.Env, files policy.Files) []schemas.VerdictChange {
	e.T.Helper()
	preview, err := e.ClientFor("chief").PreviewApply(e.T.Context(), files)
	e.RequireNoError(err)
	return preview.VerdictChanges
}

// buildExceptionOrg lets only c ask b, so that a's requests are exceptions.
func buildExceptionOrg(rules ...string) policy.Files {
	return newOrgFiles(strings.Replace(newWorkerPolicy("", rules...), "| anyone |", "| c |", 1))
}

func TestTotalCountsNegativeAmountOnlyOnceCompleted(t *testing.T) {
	e := startServer(t, newOrgFiles(strings.Replace(newWorkerPolicy("", limitOfFive), "whole number", "signed whole number", 1)))
	submitRequest(e, "-50")
	requireFinalState(e, submitRequest(e, "50"), schemas.Denied, schemas.ReasonRule)
	_, err := e.ClientFor("b").Fail(t.Context(), e.TakeJob("b"), "")
	e.RequireNoError(err)
	expect.Equal(t, "headroom after -50 failed", getHeadroom(e), 5)
	submitSpend(e, "-2")
	expect.Equal(t, "headroom after -2 completed", getHeadroom(e), 7)
	writeSubtotals(e, time.Now())
	expect.Equal(t, "headroom from subtotals", getHeadroom(e), 7)
}

func TestExceptionCountsOnceItIsPermitted(t *testing.T) {
	e := startServer(t, buildExceptionOrg(limitOfFive))
	large, small := submitRequest(e, "5"), submitRequest(e, "3")
	e.Restart()
	expect.Equal(t, "a listed request beside waiting exceptions", e.Delegate("c", "b", "work", inputOfOne).State, schemas.Queued)
	e.ApproveAsk("head", large)
	requireFinalState(e, large, schemas.Denied, schemas.ReasonRule)
	e.ApproveAsk("head", small)
	e.WaitForState(small, schemas.Queued)
	expect.Equal(t, "a listed request after the exception", e.Delegate("c", "b", "work", `{"n":2}`).State, schemas.Denied)
}

func TestPermittedExceptionMeetsTheApprovalsOfItsNewTotal(t *testing.T) {
	e := startServer(t, buildExceptionOrg("total(n, 30 days) > 5 | approve: legal"))
	exception := submitRequest(e, "4")
	e.Delegate("c", "b", "work", `{"n":4}`)
	e.ApproveAsk("head", exception)
	requireApprovers(e, exception, "legal")
}

func TestUnrelatedApplyKeepsAVerdictWhoseTotalHasFallen(t *testing.T) {
	for _, window := range []string{"30 days", "open", "ever"} {
		t.Run(window, func(t *testing.T) {
			files := newOrgFiles(newWorkerPolicy("", "total(n, "+window+") > 5 | approve: legal"))
			e := startServer(t, files)
			first, waiting := submitRequest(e, "5"), submitRequest(e, "1")
			_, err := e.ClientFor("a").CancelDelegation(t.Context(), first.ID, "")
			e.RequireNoError(err)
			e.Restart()
			expect.Equal(t, "verdict changes", len(previewVerdictChanges(e, withNewPerson(t, files))), 0)
			e.ApplyOrg(withNewPerson(t, files))
			requireApprovers(e, waiting, "legal")
		})
	}
}

func TestApprovedRequestKeepsItsWindow(t *testing.T) {
	buildOrg := func(limit int) policy.Files {
		return newOrgFiles(newWorkerPolicy("", fmt.Sprintf("total(n, 1 hour) > %d | deny", limit), "n == 4 | approve: legal"))
	}
	e := startServer(t, buildOrg(5))
	approved := submitRequest(e, "4")
	e.ApproveAsk("legal", approved)
	e.AdvanceClock(approved.Created.Add(2 * time.Hour))
	later := submitRequest(e, "5")
	for _, files := range []policy.Files{withNewPerson(t, buildOrg(5)), buildOrg(6)} {
		expect.Equal(t, "verdict changes", len(previewVerdictChanges(e, files)), 0)
		e.ApplyOrg(files)
		expect.Equal(t, "the approved request", e.GetDelegation("a", approved.ID).State, schemas.Queued)
		expect.Equal(t, "the later request", e.GetDelegation("a", later.ID).State, schemas.Queued)
	}
}

func TestPreviewCountsWhatApplyCounts(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	redirected := submitRequest(e, "4")
	_, err := e.ClientFor("b").Escalate(t.Context(), e.TakeJob("b"), "")
	e.RequireNoError(err)
	e.AnswerAsk("b_owner", redirected, schemas.Reply{Decision: schemas.Redirect, To: "c"})
	queued := submitRequest(e, "2")
	limited := newOrgFiles(newWorkerPolicy("", limitOfFive))
	changes := previewVerdictChanges(e, limited)
	if len(changes) != 1 {
		t.Fatalf("verdict changes = %+v, expected one", changes)
	}
	expect.Equal(t, "the delegation", changes[0].Delegation, queued.ID)
	expect.Equal(t, "its final state", changes[0].FinalState, schemas.Denied)
	e.ApplyOrg(limited)
	requireFinalState(e, queued, schemas.Denied, schemas.ReasonRule)
}

func TestUnrelatedApplyKeepsAHeldResult(t *testing.T) {
	files := newOrgFiles(newWorkerPolicy("", `out == "" and count(open) > 1 | review: legal`))
	e := startServer(t, files)
	held, other := submitRequest(e, "1"), submitRequest(e, "1")
	expect.Equal(t, "the state at first", e.CompleteJob(e.TakeJob("b"), `{}`).State, schemas.InReview)
	_, err := e.ClientFor("a").CancelDelegation(t.Context(), other.ID, "")
	e.RequireNoError(err)
	expect.Equal(t, "verdict changes", len(previewVerdictChanges(e, withNewPerson(t, files))), 0)
	e.ApplyOrg(withNewPerson(t, files))
	requireApprovers(e, held, "legal")

	_, err = e.ClientFor("a").CancelDelegation(t.Context(), held.ID, "")
	e.RequireNoError(err)
	e.ApplyOrg(files)
	expect.Equal(t, "asks for the reviewer after a cancellation and another apply", len(e.ListAsks("legal")), 1)
}

func TestUnrelatedApplyAddsNoReviewToARunningJob(t *testing.T) {
	files := newOrgFiles(newWorkerPolicy("", "total(n, 30 days) > 5 | review: legal"))
	e := startServer(t, files)
	submitRequest(e, "1")
	job := e.TakeJob("b")
	submitRequest(e, "5")
	e.ApplyOrg(withNewPerson(t, files))
	expect.Equal(t, "the state", e.CompleteJob(job, `{}`).State, schemas.Completed)
}
