package scenario

import (
	"encoding/json/jsontext"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestApplyReevaluatesRequestsThatHaveNotStarted(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "n == 3 | approve: legal", "n == 4 | approve: legal")))
	submitRequest(e, "1")
	running := e.TakeJob("b")
	nowDenied, nowAsked, approved, freed := submitRequest(e, "1"), submitRequest(e, "2"), e.ApproveAsk("legal", submitRequest(e, "3")), submitRequest(e, "4")
	e.ApplyOrg(newOrgFiles(newWorkerPolicy("", "n == 1 | deny", "n == 2 | approve: finance", "n == 3 | approve: legal")))

	requireFinalState(e, nowDenied, schemas.Denied, schemas.ReasonRule)
	requireApprovers(e, nowAsked, "finance")
	expect.Equal(t, "legal's asks", len(e.ListAsks("legal")), 0)
	expect.Equal(t, "the job that had started", e.CompleteJob(running, `{}`).State, schemas.Completed)
	expect.Equal(t, "the job whose approval stays good", completeNextJob(e).ID, approved.ID)
	expect.Equal(t, "the job that no longer needs one", completeNextJob(e).ID, freed.ID)
}

func TestApplyInvalidatesApprovalIfNewDefaultChangesInput(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "always | approve: legal")))
	d := e.ApproveAsk("legal", submitRequest(e, "1"))
	e.ApplyOrg(servertest.EditOrgFile(t, e.Org, getPolicyPath("b"), "| out |", "| rush | work | yes/no | request, default yes |\n| out |"))
	e.RequireNoJob("b")
	expect.Equal(t, "the input asked about", string(e.WaitForAsk("legal", d).Input), `{"n":1,"rush":true}`)
}

func TestApplyAddsReviewToRunningJob(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	d, job := submitRequest(e, "1"), e.TakeJob("b")
	e.ApplyOrg(newOrgFiles(newWorkerPolicy("", "always | review: legal")))
	e.CompleteJob(job, `{"out":"SECRET"}`)
	requireApprovers(e, d, "legal")
	requireHiddenFrom(e, d, "SECRET", "a")
}

func TestApplyRejectsInvalidFilesAndNonAdmins(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	for _, caller := range []string{"a", "head", "auditor1"} {
		_, err := e.ClientFor(caller).ApplyOrg(t.Context(), newOrgFiles(newWorkerPolicy("capacity: 9")), "")
		e.RequireErrorCode(err, schemas.CodeForbidden)
	}
	admin := e.ClientFor("chief")
	before := len(e.ReadEvents())
	_, err := admin.ApplyOrg(t.Context(), newOrgFiles(newWorkerPolicy("", "m > 1 | deny")), "")
	e.RequireErrorCode(err, schemas.CodeBadOrganisation)
	expect.Contains(t, err.Error(), "agents/b/policy.md:")
	_, err = admin.ApplyOrg(t.Context(), servertest.EditOrgFile(t, e.Org, "org.yaml", "outsider", "Outsider"), "")
	e.RequireErrorCode(err, schemas.CodeBadOrganisation)
	same, err := admin.ApplyOrg(t.Context(), e.Org, "")
	e.RequireNoError(err)
	expect.Equal(t, "unchanged", same.Unchanged, true)
	expect.Equal(t, "events stored", len(e.ReadEvents()), before)
}

func TestOrgVersionsAreListedAndRestored(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	admin := e.ClientFor("chief")
	_, err := admin.ApplyOrg(t.Context(), newOrgFiles(newWorkerPolicy("", "always | deny")), "Freeze")
	e.RequireNoError(err)
	expect.Equal(t, "the version that evaluated", requireFinalState(e, submitRequest(e, "1"), schemas.Denied, schemas.ReasonRule).OrgVersion, 2)

	first, err := admin.GetOrgFiles(t.Context(), 1)
	e.RequireNoError(err)
	expect.Equal(t, "whether version 1 reads back", maps.Equal(first, e.Org), true)
	_, err = admin.RestoreOrg(t.Context(), 1, "Thaw")
	e.RequireNoError(err)
	expect.Equal(t, "state", submitRequest(e, "1").State, schemas.Queued)

	versions, err := client.Collect(admin.ListOrgVersions(t.Context()), 0)
	e.RequireNoError(err)
	var got []string
	for _, v := range versions {
		got = append(got, fmt.Sprint(v.Version, " ", v.By, " ", v.Message))
	}
	expect.Equal(t, "the versions", strings.Join(got, ", "), "3 chief Thaw, 2 chief Freeze, 1 operator ")
}

func TestStartAppliesEditedFilesButNeverUndoesAnApply(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	e.Org = newOrgFiles(newWorkerPolicy("", "n == 1 | deny"))
	e.Restart()
	requireFinalState(e, submitRequest(e, "1"), schemas.Denied, schemas.ReasonRule)

	e.ApplyOrg(newOrgFiles(newWorkerPolicy("", "always | deny")))
	for _, e.Org = range []policy.Files{e.Org, newOrgFiles(newWorkerPolicy("capacity: 7"))} {
		e.Restart()
		requireFinalState(e, submitRequest(e, "2"), schemas.Denied, schemas.ReasonRule)
	}
}

func TestApplyAcceptsFilesLargerThanOneMessage(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	files := newOrgFiles(newWorkerPolicy("", "always | deny"))
	for i := range 45 {
		id := fmt.Sprint("extra", i)
		files["org.yaml"] += "  " + id + ": {responsible_id: head}\n"
		files[getPolicyPath(id)] = "---\ncapacity: 0\n---\n```\n" + strings.Repeat(strings.Repeat("ğ", 1000)+"\n\n", 100) + "```\n"
	}
	e.ApplyOrg(files)
	e.Restart()
	requireFinalState(e, submitRequest(e, "1"), schemas.Denied, schemas.ReasonRule)
	got, err := e.ClientFor(schemas.Operator).GetOrgFiles(t.Context(), 0)
	e.RequireNoError(err)
	expect.Equal(t, "whether it reads back", maps.Equal(got, files), true)
}

func TestPreviewAndExplainStoreNoEvents(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", limitOfFive)))
	done := submitRequest(e, "3")
	completeNextJob(e)
	open := submitRequest(e, "2")
	admin, a, owner := e.ClientFor("chief"), e.ClientFor("a"), e.ClientFor("b_owner")
	before := len(e.ReadEvents())

	preview, err := admin.PreviewApply(t.Context(), newOrgFiles(newWorkerPolicy("", "total(n, 30 days) > 4 | deny", "n == 3 | approve: legal")))
	e.RequireNoError(err)
	var changes []string
	for _, change := range preview.VerdictChanges {
		changes = append(changes, fmt.Sprintf("%s: %s to %s", change.Delegation, change.Before.Kind, change.After.Kind))
	}
	expect.Equal(t, "verdict changes", strings.Join(changes, ", "), open.ID+": allow to deny, "+done.ID+": allow to approve")
	expect.Equal(t, "whether differences are listed", len(preview.Differences) > 0, true)

	question := schemas.ExplainRequest{From: "a", To: "b", Skill: "work", Input: jsontext.Value(inputOfOne)}
	live, err := owner.ExplainRequest(t.Context(), question)
	e.RequireNoError(err)
	expect.Equal(t, "the verdict", live.Kind, "deny")
	expect.Equal(t, "the total", live.Conditions[0].EvaluatedValues[0].Value, "6")
	expect.Equal(t, "queued jobs", live.Load.Queued, 1)
	live, err = a.ExplainRequest(t.Context(), question)
	e.RequireNoError(err)
	expect.Equal(t, "totals shown to a requester", len(live.Conditions[0].EvaluatedValues), 0)
	expect.Equal(t, "events stored", len(e.ReadEvents()), before)
	_, err = e.ClientFor("c").ExplainRequest(t.Context(), question)
	e.RequireErrorCode(err, schemas.CodeForbidden)
}

func TestPreviewListsHeldResultThatWouldBeReleased(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "always | review: legal")))
	submitRequest(e, "1")
	held := e.CompleteJob(e.TakeJob("b"), `{}`)
	for rule, expected := range map[string]int{"always | review: finance": 0, "always | sample 1%: legal": 1} {
		preview, err := e.ClientFor("chief").PreviewApply(t.Context(), newOrgFiles(newWorkerPolicy("", rule)))
		e.RequireNoError(err)
		expect.Equal(t, "verdict changes under "+rule, len(preview.VerdictChanges), expected)
		for _, s := range preview.VerdictChanges {
			expect.Equal(t, "the changed delegation", s.Delegation, held.ID)
			expect.Equal(t, "Releases", s.Releases, true)
		}
	}
}

func TestPreviewAndExplainShowNoContentToAdmin(t *testing.T) {
	withAdmin := func(rules ...string) policy.Files {
		return servertest.EditOrgFile(t, newOrgFiles(newWorkerPolicy("", rules...)), "org.yaml", "outsider: {}", "outsider: {roles: [admin]}")
	}
	e := startServer(t, withAdmin(limitOfFive, "n == 9 | deny"))
	submitRequest(e, "3")
	admin := e.ClientFor("outsider")
	preview, err := admin.PreviewApply(t.Context(), withAdmin("n == 3 | deny"))
	e.RequireNoError(err)
	expect.Equal(t, "verdict changes", len(preview.VerdictChanges), 0)
	expect.Equal(t, "Checked", preview.Checked, 0)
	expect.Equal(t, "Unchecked", preview.Unchecked, 1)
	live, err := admin.ExplainRequest(t.Context(), schemas.ExplainRequest{From: "a", To: "b", Skill: "work", Input: jsontext.Value(inputOfOne)})
	e.RequireNoError(err)
	expect.Equal(t, "values read by the rule on the total", len(live.Conditions[0].EvaluatedValues), 0)
	expect.Equal(t, "values read by the rule on the input", len(live.Conditions[1].EvaluatedValues), 1)
}

func TestFilterWithUnknownNameIsRejected(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	chief, list := e.ClientFor("chief"), schemas.ListRequest{Person: "legall"}
	_, err := client.Collect(chief.ListAuditRecords(t.Context(), list), 0)
	expect.Contains(t, fmt.Sprint(err), "Did you mean legal?")
	_, err = client.Collect(chief.ListDelegations(t.Context(), list), 0)
	e.RequireErrorCode(err, schemas.CodeBadRequest)
	_, err = chief.CancelMany(t.Context(), schemas.CancelManyRequest{Filter: list.Filter})
	e.RequireErrorCode(err, schemas.CodeBadRequest)
}

func TestListAgentsShowsLoadAndSkills(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	submitRequest(e, "1")
	submitRequest(e, "1")
	e.TakeJob("b")
	agents, err := e.ClientFor("a").ListAgents(t.Context())
	e.RequireNoError(err)
	b := agents[0]
	expect.Equal(t, "the number of agents", len(agents), 2)
	expect.Equal(t, "ID", b.ID, "b")
	expect.Equal(t, "Running", b.Running, 1)
	expect.Equal(t, "Queued", b.Queued, 1)
	expect.Equal(t, "Capacity", b.Capacity, 2)
	expect.Contains(t, string(b.Skills[0].Input), `"n"`, "integer")
	self, err := e.ClientFor("b").GetSelf(t.Context())
	e.RequireNoError(err)
	expect.Contains(t, self.Guidance, "Work carefully.")
}
