package scenario

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/server/app"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// misread_policy.zip is a data directory of format 1, without its secrets.json. The policy of payer denies
// `payee == "<pay@example.com>"`, which that release read literally and this one rejects. It asks cfo about the payees
// "approval" and "review". payer and idle both have start_within: 3s. The task of each request to payer is its payee.
var misreadPolicyStates = map[string]schemas.State{
	"completed": schemas.Completed, "review": schemas.InReview, "running": schemas.Running,
	"approval": schemas.AwaitingApproval, "queued": schemas.Queued, "pay@example.com": schemas.Queued,
}

func listByTask(e *servertest.Env) map[string]*schemas.Delegation {
	delegations, err := client.Collect(e.ClientFor("clerk").ListDelegations(e.T.Context(), schemas.ListRequest{}), 0)
	e.RequireNoError(err)
	byTask := map[string]*schemas.Delegation{}
	for _, d := range delegations {
		byTask[d.Task] = d
	}
	return byTask
}

func TestSuspendedPolicyHoldsWorkUntilCorrected(t *testing.T) {
	for name, deleted := range map[string][]string{"with checkpoint": nil, "from the stream alone": {"checkpoint-all.db", "trail.db"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := servertest.Open(t, nil, extractArchive(t, "testdata/misread_policy.zip", deleted))
			storedFiles, err := e.ClientFor("ceo").GetOrgFiles(t.Context(), 0)
			e.RequireNoError(err)
			// A deployment restarts with the same --org that it had.
			e.Org = storedFiles
			e.Restart()
			stored := listByTask(e)
			for task, state := range misreadPolicyStates {
				expect.Equal(t, "state of "+task, stored[task].State, state)
			}
			status, err := e.ClientFor("ceo").GetStatus(t.Context())
			e.RequireNoError(err)
			expect.Equal(t, "suspended agents", strings.Join(status.Suspension.Agents, " "), "payer")
			location, _, _ := strings.Cut(status.Suspension.Diagnostics[0], ": ")
			expect.Equal(t, "location of the diagnostic", location, "agents/payer/policy.md:16")

			requireFinalState(e, e.Delegate("clerk", "payer", "pay", `{"payee":"new"}`), schemas.Denied, schemas.ReasonRuleError)
			e.ApproveAsk("cfo", stored["approval"])
			e.ApproveAsk("cfo", stored["review"])
			e.CompleteJob(stored["running"], `{}`)
			e.RequireNoJob("payer")
			// Another agent's policy still works. Once its job has timed out, those of payer are past start_within too.
			idle := e.Delegate("clerk", "idle", "wait", `{}`)
			advancePastWait(e, idle)
			requireFinalState(e, idle, schemas.Denied, schemas.ReasonNotStarted)
			held := listByTask(e)
			expect.Equal(t, "state of the queued job", held["queued"].State, schemas.Queued)
			expect.Equal(t, "result under review", string(held["review"].Result), "")
			expect.Equal(t, "new result", string(held["running"].Result), "")

			corrected := servertest.EditOrgFile(t, storedFiles, getPolicyPath("payer"), "<pay@example.com>", "pay@example.com")
			preview, err := e.ClientFor("ceo").PreviewApply(t.Context(), corrected)
			e.RequireNoError(err)
			previewsCompleted := slices.ContainsFunc(preview.VerdictChanges, func(s schemas.VerdictChange) bool { return s.Delegation == stored["completed"].ID })
			expect.Equal(t, "the preview changes the completed request", previewsCompleted, false)
			e.ApplyOrg(corrected)
			for range 2 {
				e.CompleteJob(e.TakeJob("payer"), `{}`)
			}
			requireFinalState(e, stored["pay@example.com"], schemas.Denied, schemas.ReasonRule)
			for _, task := range []string{"queued", "approval", "running", "review"} {
				e.WaitForState(stored[task], schemas.Completed)
			}
			// The deployment's --org may still have the error.
			e.Restart()
			status, err = e.ClientFor("ceo").GetStatus(t.Context())
			e.RequireNoError(err)
			expect.Equal(t, "suspension", status.Suspension, nil)
		})
	}
}

func TestStartFailsIfChangedFilesHaveErrors(t *testing.T) {
	t.Parallel()
	_, err := app.StartAll(t.Context(), app.Config{
		DataDir: extractArchive(t, "testdata/misread_policy.zip", nil), Org: policy.Files{"org.yaml": "colour: red"}, NATSListen: "127.0.0.1:0",
	})
	_, hasDiagnostics := errors.AsType[policy.Problems](err)
	expect.Equal(t, "the error lists the diagnostics", hasDiagnostics, true)
}

func TestAskForAnUnlistedSkillSaysThatNoRuleCheckedIt(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	d := e.WaitForState(e.Delegate("a", "b", "translate", `{}`), schemas.AwaitingApproval)
	message := e.WaitForAsk(d.WaitingFor[0], d).Reason.Message
	expect.Contains(t, message, "No rule checked this request")
	requireFinalState(e, e.Delegate("a", "b", "wrok", `{}`), schemas.Denied, schemas.ReasonInvalid)
}
