package interfaces_test

import (
	"encoding/json/jsontext"
	"strings"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

var scenarios = []func(*scenarioRun){
	(*scenarioRun).runPlainPath, (*scenarioRun).runApproval, (*scenarioRun).runReview, (*scenarioRun).runDenials, (*scenarioRun).runRetries,
	(*scenarioRun).runCancellation, (*scenarioRun).runReturnedJobs, (*scenarioRun).runChain, (*scenarioRun).runInvalidCalls, (*scenarioRun).runListing,
}

const traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

// deadline is the same in every run, as it goes into a fingerprint.
var deadline = time.Now().Add(time.Hour)

func newPaidResult(amount string) jsontext.Value { return jsontext.Value(`{"paid":` + amount + `}`) }

func (run *scenarioRun) submitRequest(state schemas.State, r schemas.Request) *schemas.Delegation {
	run.T.Helper()
	return run.requireState(state)(run.planner.Delegate(run.T.Context(), r, run.nextKey()))
}

func (run *scenarioRun) takeJob(worker *client.Client) *schemas.Delegation {
	run.T.Helper()
	return run.requireState(schemas.Running)(worker.Take(run.T.Context(), schemas.Take{Wait: schemas.Duration(time.Minute)}, run.nextKey()))
}

func (run *scenarioRun) startJob() *schemas.Delegation {
	run.T.Helper()
	run.submitRequest(schemas.Queued, newPurchaseRequest("10"))
	return run.takeJob(run.buyer)
}

func (run *scenarioRun) answerAsk(state schemas.State, decision schemas.Decision) {
	run.T.Helper()
	asks := mustSucceed(client.Collect(run.manager.Asks(run.T.Context()), 0))
	run.requireState(state)(run.manager.Reply(run.T.Context(), schemas.Reply{Ask: asks[0].ID, Decision: decision, Reason: "As discussed."}, run.nextKey()))
}

func (run *scenarioRun) runPlainPath() {
	ctx, request := run.T.Context(), newPurchaseRequest("0.1000000000000000000001")
	request.Task, request.Urgency, request.Resources = "Kâğıt <al> & getir", schemas.UrgencyHigh, []string{"petty cash"}
	request.Estimate, request.Deadline = new(schemas.Duration(90*time.Minute)), deadline
	run.requireState(schemas.Queued)(run.planner.Delegate(ctx, request, run.nextKey(), client.Traceparent(traceparent)))
	job := run.takeJob(run.buyer)
	expect.Equal(run.T, "the job's input", string(job.Input), string(request.Input))
	expect.Equal(run.T, "the job's traceparent", job.Traceparent, traceparent)
	run.requireState(schemas.Running)(run.buyer.Progress(ctx, job, "Halfway.", run.nextKey()))
	run.requireState(schemas.Completed)(runConcurrently(
		func() (*schemas.Delegation, error) { return run.planner.Wait(ctx, job.ID) },
		func() {
			run.requireState(schemas.Completed)(run.buyer.Complete(ctx, job, newPaidResult("0.10"), run.nextKey()))
		}))
	run.requireState(schemas.Completed)(run.fullPlanner.AddReportSummary(ctx, job.ID, "Bought.", run.nextKey()))
	run.requireState(schemas.Completed)(run.fullPlanner.GetDetail(ctx, job.ID))
}

func (run *scenarioRun) runApproval() {
	ctx := run.T.Context()
	d := run.submitRequest(schemas.AwaitingApproval, newPurchaseRequest(largeAmount))
	run.requireState(schemas.AwaitingApproval)(run.planner.WaitTimeout(ctx, d.ID, schemas.Duration(time.Millisecond)))
	expect.Equal(run.T, "the job before its approval", mustSucceed(run.buyer.Take(ctx, schemas.Take{})), nil)
	run.requireError(schemas.CodeNotFound)(run.buyer.GetDelegation(ctx, d.ID))
	run.answerAsk(schemas.Queued, schemas.Approve)
	run.requireState(schemas.Completed)(run.buyer.Complete(ctx, run.takeJob(run.buyer), newPaidResult(largeAmount), run.nextKey()))

	d = run.submitRequest(schemas.AwaitingApproval, newPurchaseRequest(largeAmount))
	run.answerAsk(schemas.Denied, schemas.Reject)
	run.requireState(schemas.Denied)(run.planner.Wait(ctx, d.ID))
}

func (run *scenarioRun) runReview() {
	ctx, job := run.T.Context(), run.startJob()
	run.requireState(schemas.InReview)(run.buyer.Complete(ctx, job, newPaidResult("11"), run.nextKey()))
	inReview := run.requireState(schemas.InReview)(run.planner.GetDelegation(ctx, job.ID))
	expect.Equal(run.T, "the result that the requester sees during the review", string(inReview.Result), "")
	run.answerAsk(schemas.Queued, schemas.Revise)
	run.requireError(schemas.CodeStaleAttempt)(run.buyer.Progress(ctx, job, ""))
	run.requireState(schemas.Completed)(run.buyer.Complete(ctx, run.takeJob(run.buyer), newPaidResult("10"), run.nextKey()))
}

func (run *scenarioRun) runDenials() {
	run.submitRequest(schemas.Denied, schemas.Request{To: "buyer", Skill: "sell"})
	run.submitRequest(schemas.Denied, newPurchaseRequest(`"ten"`))
	run.submitRequest(schemas.Denied, newPurchaseRequest(`1,"amount":2`))
}

func (run *scenarioRun) runRetries() {
	ctx, key, take := run.T.Context(), client.Key(` "odd" key ü `), run.nextKey()
	d := run.requireState(schemas.Queued)(run.planner.Delegate(ctx, newPurchaseRequest("1"), key))
	run.requireState(schemas.Queued)(run.planner.Delegate(ctx, newPurchaseRequest("1"), key))
	run.requireError(schemas.CodeKeyReused)(run.planner.Delegate(ctx, newPurchaseRequest("2"), key))
	for range 2 {
		d = run.requireState(schemas.Running)(run.buyer.Take(ctx, schemas.Take{}, take))
	}
	run.requireState(schemas.Completed)(run.buyer.Complete(ctx, d, newPaidResult("1"), run.nextKey()))
}

func (run *scenarioRun) runCancellation() {
	ctx, job := run.T.Context(), run.startJob()
	run.requireState(schemas.Cancelled)(run.planner.CancelDelegation(ctx, job.ID, "", run.nextKey()))
	run.requireState(schemas.Cancelled)(run.buyer.Progress(ctx, job, "", run.nextKey()))
	cancelled := run.requireState(schemas.Cancelled)(run.buyer.Complete(ctx, job, newPaidResult("1"), run.nextKey()))
	expect.Equal(run.T, "Late for a result after the cancellation", cancelled.Late, true)
}

func (run *scenarioRun) runReturnedJobs() {
	ctx := run.T.Context()
	run.requireState(schemas.Failed)(run.buyer.Fail(ctx, run.startJob(), "The shop is shut.", run.nextKey()))
	run.requireState(schemas.Declined)(run.buyer.Decline(ctx, run.startJob(), "Not my line.", run.nextKey()))
	run.requireState(schemas.Stuck)(run.buyer.Escalate(ctx, run.startJob(), "Which shop?", run.nextKey()))
	run.answerAsk(schemas.Failed, schemas.Reject)
}

func (run *scenarioRun) runChain() {
	ctx, job := run.T.Context(), run.startJob()
	childRequest := schemas.Request{To: "courier", Skill: "deliver"}
	run.requireError(schemas.CodeParentRequired)(run.buyer.Delegate(ctx, childRequest, run.nextKey()))
	childRequest.Parent = job.ID
	run.requireState(schemas.Queued)(run.buyer.Delegate(ctx, childRequest, run.nextKey()))
	child := run.requireState(schemas.Completed)(run.courier.Complete(ctx, run.takeJob(run.courier), nil, run.nextKey()))
	child = run.requireState(schemas.Completed)(run.planner.GetDelegation(ctx, child.ID))
	expect.Equal(run.T, "MetadataOnly for the originator", child.MetadataOnly, true)
	run.requireState(schemas.Completed)(run.buyer.Complete(ctx, job, newPaidResult("1"), run.nextKey()))
}

func (run *scenarioRun) runInvalidCalls() {
	ctx, job := run.T.Context(), run.startJob()
	run.requireError(schemas.CodeNotFound)(run.planner.GetDelegation(ctx, "nothing"))
	for _, id := range []string{"..", "a/b?c"} {
		run.requireError(schemas.CodeNotFound)(run.fullPlanner.GetDelegation(ctx, id))
	}
	run.requireError(schemas.CodeNotFound)(run.courier.GetDelegation(ctx, job.ID))
	run.requireError(schemas.CodeBadRequest)(run.fullPlanner.GetDelegation(ctx, ""))
	run.requireError(schemas.CodeBadRequest)(run.fullPlanner.Delegate(ctx, schemas.Request{To: "buyer"}))
	run.requireError(schemas.CodeTooLarge)(run.planner.Delegate(ctx, schemas.Request{To: "buyer", Skill: "buy", Task: strings.Repeat("x", schemas.MaxTextBytes+1)}))
	depth := schemas.MaxNestingDepth - 2
	run.requireError(schemas.CodeTooNested)(run.planner.Delegate(ctx, newPurchaseRequest(strings.Repeat("[", depth)+strings.Repeat("]", depth))))
	run.requireError(schemas.CodeWrongState)(run.fullPlanner.AddReportSummary(ctx, job.ID, "Too soon."))
	run.requireError(schemas.CodeForbidden)(run.buyer.Progress(ctx, &schemas.Delegation{ID: job.ID, Attempt: 2}, ""))
	run.requireError(schemas.CodeBadRequest)(run.buyer.Complete(ctx, job, jsontext.Value("[]")))
	run.requireState(schemas.Completed)(run.buyer.Complete(ctx, job, newPaidResult("1"), run.nextKey()))
}

func (run *scenarioRun) runListing() {
	ctx := run.T.Context()
	denied := schemas.ListRequest{State: schemas.Denied, Limit: 3}
	found := mustSucceed(client.Collect(run.fullPlanner.ListDelegations(ctx, denied), 0))
	for _, d := range found {
		d.Cursor = ""
		run.requireState(schemas.Denied)(d, nil)
	}
	expect.Equal(run.T, "the denied delegation count", len(found), 4)
	agents := mustSucceed(run.fullPlanner.ListAgents(ctx))
	expect.Equal(run.T, "the agent count", len(agents), 1)
	expect.Equal(run.T, "the skill count", len(agents[0].Skills), 1)
}
