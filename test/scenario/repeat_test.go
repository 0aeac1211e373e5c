package scenario

import (
	"encoding/json/jsontext"
	"testing"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// escalateJob makes b's job stuck.
func escalateJob(e *servertest.Env, job *schemas.Delegation) {
	e.T.Helper()
	_, err := e.ClientFor("b").Escalate(e.T.Context(), job, "")
	e.RequireNoError(err)
}

// startNextAttempt ends the attempt at job, has b_owner run it again, and takes it.
func startNextAttempt(e *servertest.Env, job *schemas.Delegation) *schemas.Delegation {
	e.T.Helper()
	escalateJob(e, job)
	e.ApproveAsk("b_owner", job)
	return e.TakeJob("b")
}

func TestRepeatedChildRequestReturnsEarlierChild(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	submitRequest(e, "1")
	job := e.TakeJob("b")
	first := e.Delegate("b", "c", "work", `{"n":7}`, withParent(job))
	e.CompleteJob(e.TakeJob("c"), `{"out":"paid"}`)
	e.WaitForState(first, schemas.Completed)
	job = startNextAttempt(e, job)
	e.Restart()

	request := schemas.Request{To: "C", Skill: "Work", Input: jsontext.Value(`{ "n": 7.0 }`), Parent: job.ID, Urgency: schemas.UrgencyHigh}
	for range 2 {
		repeated, err := e.ClientFor("b").Delegate(t.Context(), request, client.Key("second attempt"))
		e.RequireNoError(err)
		expect.Equal(t, "the id of the repeated request", repeated.ID, first.ID)
		expect.Equal(t, "its result", string(repeated.Result), `{"out":"paid"}`)
	}
	e.RequireNoJob("c")
}

func TestEachEarlierChildMatchesOncePerAttempt(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	submitRequest(e, "1")
	job := e.TakeJob("b")
	requestChild := func() string { return e.Delegate("b", "c", "work", inputOfOne, withParent(job)).ID }
	first, second := requestChild(), requestChild()
	expect.Equal(t, "whether one attempt's identical children are one delegation", first == second, false)

	job = startNextAttempt(e, job)
	expect.Equal(t, "the first child of attempt 2", requestChild(), first)
	expect.Equal(t, "the second child of attempt 2", requestChild(), second)
	third := requestChild()
	expect.NotContains(t, third, first, second)

	job = startNextAttempt(e, job)
	expect.Equal(t, "the first child of attempt 3", requestChild(), first)
}

func TestDifferentOrFreshRequestMatchesNoEarlierChild(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy(""), "c", newWorkerPolicy("", "n == 8 | approve: legal")))
	submitRequest(e, "1")
	job := e.TakeJob("b")
	open := e.Delegate("b", "c", "work", inputOfOne, withParent(job))
	cancelled := e.Delegate("b", "c", "work", `{"n":9}`, withParent(job))
	_, err := e.ClientFor("b").CancelDelegation(t.Context(), cancelled.ID, "")
	e.RequireNoError(err)
	rejected := e.Delegate("b", "c", "work", `{"n":8}`, withParent(job))
	e.AnswerAsk("legal", rejected, schemas.Reply{Decision: schemas.Reject})
	e.WaitForState(rejected, schemas.Denied)
	job = startNextAttempt(e, job)

	for name, d := range map[string]*schemas.Delegation{
		"another input":   e.Delegate("b", "c", "work", `{"n":2}`, withParent(job)),
		"another worker":  e.Delegate("b", "d", "work", inputOfOne, withParent(job)),
		"another task":    e.Delegate("b", "c", "work", inputOfOne, withParent(job), func(r *schemas.Request) { r.Task = "Other" }),
		"fresh":           e.Delegate("b", "c", "work", inputOfOne, withParent(job), func(r *schemas.Request) { r.Fresh = true }),
		"one never taken": e.Delegate("b", "c", "work", `{"n":9}`, withParent(job)),
	} {
		expect.Equal(t, "whether "+name+" matched the open child", d.ID == open.ID, false)
		expect.Equal(t, "whether "+name+" matched the cancelled child", d.ID == cancelled.ID, false)
	}
	expect.Equal(t, "the id of a request that a person rejected", e.Delegate("b", "c", "work", `{"n":8}`, withParent(job)).ID, rejected.ID)
}

func TestStuckAskListsChildrenWithTheirCurrentStates(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy(""), "c", newWorkerPolicy("", "always | approve: legal")))
	parent := submitRequest(e, "1")
	job := e.TakeJob("b")
	child := e.Delegate("b", "c", "work", inputOfOne, withParent(job))
	escalateJob(e, job)
	before := e.WaitForAsk("b_owner", parent)
	expect.Equal(t, "the child's id", before.Children[0].ID, child.ID)
	expect.Equal(t, "the child's state", before.Children[0].State, schemas.AwaitingApproval)

	e.ApproveAsk("legal", child)
	e.CompleteJob(e.TakeJob("c"), `{}`)
	servertest.WaitUntil(t, "the ask shows the child's outcome", func() bool {
		return e.WaitForAsk("b_owner", parent).Children[0].State == schemas.Completed
	})
	expect.Contains(t, e.WaitForAsk("b_owner", parent).Question, "1 completed")
}

func TestDetachedRequestExcludesTheOriginatorsOfHeldJobs(t *testing.T) {
	approval := newWorkerPolicy("", "always | approve: b_owner")
	e := startServer(t, newOrgFiles(newWorkerPolicy(""), "d", approval, "a", approval))
	expect.Equal(t, "Detached while no job is held", e.WaitForAsk("b_owner", e.Delegate("b", "d", "work", inputOfOne, withoutParent)).Detached, false)

	e.Delegate("b_owner", "b", "work", inputOfOne)
	e.TakeJob("b")
	direct := e.Delegate("b", "d", "work", inputOfOne, withoutParent)
	requireApprovers(e, direct, "head")
	expect.Contains(t, e.WaitForAsk("head", direct).Question, "detached")

	// The exclusion travels down the detached chain.
	e.Delegate("b", "c", "work", inputOfOne, withoutParent)
	indirect := e.Delegate("c", "a", "work", inputOfOne, withParent(e.TakeJob("c")))
	requireApprovers(e, indirect, "head")
	expect.Equal(t, "Detached further down the chain", e.WaitForAsk("head", indirect).Detached, true)
}

func TestRetryUnderTheChildsOwnKeyCountsAsItsRepeat(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	submitRequest(e, "1")
	job := e.TakeJob("b")
	requestChild := func(key string) string {
		child, err := e.ClientFor("b").Delegate(t.Context(), schemas.Request{To: "c", Skill: "work", Input: jsontext.Value(inputOfOne), Parent: job.ID}, client.Key(key))
		e.RequireNoError(err)
		return child.ID
	}
	first := requestChild("invoice 1")
	startNextAttempt(e, job)
	expect.Equal(t, "the child under the same key", requestChild("invoice 1"), first)
	expect.Equal(t, "whether the next invoice got the same child", requestChild("invoice 2") == first, false)
}

func TestRepeatedChildMatchesEverySpellingOfItsInput(t *testing.T) {
	fields := "| n | work | whole number | request |\n| memo | work | text | request, optional |\n| payee | work | text | request, default Acme |"
	e := startServer(t, servertest.EditOrgFile(t, newOrgFiles(newWorkerPolicy("")), getPolicyPath("c"), "| n | work | whole number | request |", fields))
	submitRequest(e, "1")
	job := e.TakeJob("b")
	first := e.Delegate("b", "c", "work", inputOfOne, withParent(job))
	for _, input := range []string{`{"n":1,"memo":null}`, `{"payee":"Acme","n":1}`, `{"N":1}`} {
		job = startNextAttempt(e, job)
		expect.Equal(t, "the child for "+input, e.Delegate("b", "c", "work", input, withParent(job)).ID, first.ID)
	}
}

func TestNewWorkerOfARedirectedJobGetsTheEarlierChild(t *testing.T) {
	files := servertest.EditOrgFile(t, newOrgFiles(newWorkerPolicy("when_declined: redirect c")), "org.yaml", "delegates_to: [a, b]}", "delegates_to: [a, b, d]}")
	e := startServer(t, files)
	submitRequest(e, "1")
	job := e.TakeJob("b")
	first := e.Delegate("b", "d", "work", inputOfOne, withParent(job))
	e.CompleteJob(e.TakeJob("d"), `{"out":"paid"}`)
	e.WaitForState(first, schemas.Completed)
	_, err := e.ClientFor("b").Decline(t.Context(), job, "")
	e.RequireNoError(err)

	repeated := e.Delegate("c", "d", "work", inputOfOne, withParent(e.TakeJob("c")))
	expect.Equal(t, "the id of the repeated request", repeated.ID, first.ID)
	expect.Equal(t, "its result", string(e.GetDelegation("c", first.ID).Result), `{"out":"paid"}`)
	e.RequireNoJob("d")
}

func TestChildRequestExcludesOriginatorsOfAllHeldJobs(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy(""), "d", newWorkerPolicy("", "always | approve: b_owner")))
	submitRequest(e, "1")
	otherJob := e.TakeJob("b")
	e.Delegate("b_owner", "b", "work", inputOfOne)
	e.TakeJob("b")
	requireApprovers(e, e.Delegate("b", "d", "work", inputOfOne, withParent(otherJob)), "head")
}
