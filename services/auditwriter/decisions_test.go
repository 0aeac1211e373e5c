package auditwriter_test

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func (env auditEnv) getFirstRecord(caller string) *schemas.AuditRecord {
	return mustSucceed(env.followRecords(caller, schemas.Filter{}, "", 1))[0]
}

func (env auditEnv) getReport() *schemas.AuditReport {
	return mustSucceed(env.ClientFor(observer).GetAuditReport(env.T.Context(), schemas.AuditReportRequest{Agent: worker}))
}

func TestRecordListsApproversReviewersRulesAndChanges(t *testing.T) {
	env := newAuditEnv(t)
	d := env.requestPositions("9000")
	env.AnswerAsk(observer, d, schemas.Reply{Decision: schemas.Approve, Input: jsontext.Value(`{"count": 2, "title": "Secret title"}`)})
	env.CompleteJob(env.TakeJob(worker), `{"postings":["Only one"]}`)
	env.ApproveAsk(observer, d)
	env.WaitForState(d, schemas.Completed)
	env.Restart()

	record := env.getFirstRecord(auditor)
	expect.Equal(t, "the policy check", record.PolicyCheck, "edited; approved by hr_manager; then allowed")
	expect.Equal(t, "the approvers", fmt.Sprint(record.Approvers), "[hr_manager]")
	expect.Equal(t, "the reviewers", fmt.Sprint(record.Reviewers), "[hr_manager]")
	expect.Equal(t, "the changes", string(mustSucceed(json.Marshal(record.Changes))), `[{"field":"count","from":9000,"to":2}]`)
	expect.Equal(t, "the rule count", len(record.Rules), 2)
	expect.Equal(t, "the request's rule", record.Rules[0].Name, "Five or more positions")
	expect.Equal(t, "the result's rule", record.Rules[1].Name, "Postings differ from the request")
	expect.Equal(t, "the answer count", len(record.Answers), 2)
	expect.Equal(t, "the first answer is an edit", record.Answers[0].Edited, true)
	expect.Equal(t, "the second answer's ask", record.Answers[1].Ask, schemas.AskReview)

	expect.Equal(t, "the requester's change count", len(env.getFirstRecord(requester).Changes), 1)
	expect.Equal(t, "the worker's change count", len(env.getFirstRecord(worker).Changes), 0)
}

func TestReportKeepsDecisionsAfterManyNotes(t *testing.T) {
	const reworkCount, noteCount = 4, 100
	t.Parallel()
	env := auditEnv{servertest.New(t, servertest.EditOrgFile(t, servertest.LoadExampleOrg(t, "hiring"), "agents/HR_assistant/policy.md", "capacity: 3", "capacity: 3\nreview_rounds: 5"))}
	d := env.requestPositions("2")
	for _, decision := range append(slices.Repeat([]schemas.Decision{schemas.Revise}, reworkCount), schemas.Reject) {
		env.CompleteJob(env.TakeJob(worker), `{"postings":["Only one"]}`)
		env.AnswerAsk(observer, d, schemas.Reply{Decision: decision, Reason: "Too few"})
	}
	env.WaitForState(d, schemas.Failed)
	for range noteCount {
		mustSucceed(env.ClientFor(requester).AddReportSummary(t.Context(), d.ID, "note"))
	}
	env.Restart()

	rejected := env.getReport().RejectedResults
	expect.Equal(t, "the reworks", rejected.ByOutcome["revise"], reworkCount)
	expect.Equal(t, "the rejections", rejected.ByOutcome["reject"], 1)
	expect.Equal(t, "the record's answer count", len(env.getFirstRecord(auditor).Answers), reworkCount+1)
	detail, steps := mustSucceed(env.ClientFor(observer).GetDetail(t.Context(), d.ID)), mustSucceed(env.ClientFor(observer).GetHistory(t.Context(), d.ID)).Steps
	expect.Equal(t, "the steps listed or counted", len(detail.Timeline)+detail.TimelineOmitted, len(steps))
	answers := slices.DeleteFunc(detail.Timeline, func(m schemas.TimelineEntry) bool { return m.Decision == "" })
	expect.Equal(t, "the timeline's answer count", len(answers), reworkCount+1)
}

func TestReportListsEveryOutcome(t *testing.T) {
	env := newAuditEnv(t)
	ctx := t.Context()
	failed := env.requestPositions("1")
	mustSucceed(env.ClientFor(worker).Fail(ctx, env.TakeJob(worker), "No board"))
	env.WaitForState(failed, schemas.Failed)
	declined := env.requestPositions("1")
	mustSucceed(env.ClientFor(worker).Decline(ctx, env.TakeJob(worker), "Not today"))
	env.WaitForState(declined, schemas.Declined)
	stuck := env.requestPositions("1")
	mustSucceed(env.ClientFor(worker).Escalate(ctx, env.TakeJob(worker), "Unsure"))
	env.WaitForAsk(observer, stuck)
	env.WaitForState(env.Delegate(requester, worker, "open_position", `{"count":9}`, func(r *schemas.Request) { r.Deadline = time.Now().Add(time.Second) }), schemas.Expired)
	for range schemas.MaxFindings + 4 {
		env.WaitForState(mustSucceed(env.ClientFor(requester).CancelDelegation(ctx, env.requestPositions("9").ID, "")), schemas.Cancelled)
	}

	var text strings.Builder
	render.WriteAuditReport(&text, env.getReport())
	expect.Contains(t, text.String(),
		"Failed: 1 (1 failed)", "Declined: 1 (1 declined)", "Expired: 1 (1 deadline)", "Stuck jobs: 1 (1 waiting)", "Cancelled: 24", "and 4 more")
}

func TestHistoryAndExportHideConditionsFromRequester(t *testing.T) {
	env := newAuditEnv(t)
	plain, d := env.newCompletedDelegation(), env.requestPositions("9")
	env.AnswerAsk(observer, d, schemas.Reply{Decision: schemas.Reject})
	env.WaitForState(d, schemas.Denied)
	getHistory := func(caller string) string {
		var text strings.Builder
		render.WriteHistory(&text, mustSucceed(env.ClientFor(caller).GetHistory(t.Context(), d.ID)))
		return text.String()
	}
	expect.Contains(t, getHistory(observer), "count >= 5")
	expect.Contains(t, getHistory(requester), "Five or more positions")
	expect.NotContains(t, getHistory(requester), "count >= 5")

	_, err := env.exportTrail(requester, schemas.ExportRequest{Delegation: d.ID, NoContent: true})
	env.RequireErrorCode(err, schemas.CodeForbidden)
	_, err = env.exportTrail(requester, schemas.ExportRequest{Delegation: plain.ID, NoContent: true})
	expect.NoError(t, err)
}
