package auditwriter_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestReportCountsVolumeAndFindings(t *testing.T) {
	env := newAuditEnv(t)
	ctx := t.Context()
	env.newCompletedDelegation()
	env.newDeniedDelegation()
	reviewed := env.requestPositions("2")
	env.CompleteJob(env.TakeJob(worker), `{"postings":["Only one"]}`)
	env.AnswerAsk(observer, reviewed, schemas.Reply{Decision: schemas.Reject})
	for _, decision := range []schemas.Decision{schemas.Approve, schemas.Approve, schemas.Reject} {
		env.AnswerAsk("people_director", env.Delegate(requester, worker, "write_report", `{}`), schemas.Reply{Decision: decision})
	}
	open := env.requestPositions("9")
	env.WaitForAsk(observer, open)

	report := mustSucceed(env.ClientFor(observer).GetAuditReport(ctx, schemas.AuditReportRequest{Agent: "hr_assistant", SlowThreshold: 1}))
	expect.Equal(t, "agent", report.Agent, worker)
	expect.Equal(t, "total", report.Volume.Total, 7)
	expect.Equal(t, "count as worker", report.Volume.AsWorker, 7)
	expect.Equal(t, "denied count", report.Volume.ByState[schemas.Denied], 2)
	for name, c := range map[string]struct {
		got      schemas.Findings
		expected map[string]int
	}{
		"denials":          {report.Denials, map[string]int{"prohibited": 1, "rejected": 1}},
		"exceptions":       {report.Exceptions, map[string]int{"approve": 2, "reject": 1}},
		"slow approvals":   {report.SlowApprovals, map[string]int{"approve": 2, "reject": 2, "waiting": 1}},
		"rejected results": {report.RejectedResults, map[string]int{"reject": 1}},
	} {
		expect.Equal(t, name+" by outcome", fmt.Sprint(c.got.ByOutcome), fmt.Sprint(c.expected))
		expect.Equal(t, name+" listed", len(c.got.Cases), c.got.Count)
	}
	if expected := []schemas.RecurringException{{From: requester, To: worker, Skill: "write_report", Granted: 2}}; !slices.Equal(report.Repeated, expected) {
		t.Errorf("the repeated exceptions are %+v", report.Repeated)
	}
	later := mustSucceed(env.ClientFor(observer).GetAuditReport(ctx, schemas.AuditReportRequest{Agent: worker, Since: open.Created}))
	expect.Equal(t, "total since the last request", later.Volume.Total, 1)
	expect.Equal(t, "slow approvals since the last request", later.SlowApprovals.Count, 0)
}

func TestSignOffRequiresObserver(t *testing.T) {
	t.Parallel()
	env := auditEnv{servertest.New(t, servertest.EditOrgFile(t, servertest.LoadExampleOrg(t, "hiring"), "agents/HR_assistant/policy.md", "capacity: 3", "capacity: 3\nobserver: "+outsider))}
	ctx, request := t.Context(), schemas.SignOffRequest{Agent: worker, Until: time.Now().UTC().Truncate(time.Second), Note: "Nothing unusual"}
	for _, caller := range []string{"hr_manager", admin, auditor, worker, schemas.Operator} {
		_, err := env.ClientFor(caller).SignOff(ctx, request)
		env.RequireErrorCode(err, schemas.CodeForbidden)
	}
	_, err := env.ClientFor(outsider).SignOff(ctx, schemas.SignOffRequest{Agent: worker, Until: time.Now().Add(time.Hour)})
	env.RequireErrorCode(err, schemas.CodeBadRequest)
	mustSucceed(env.ClientFor(outsider).SignOff(ctx, request))
	env.Restart()
	signOffs := mustSucceed(env.ClientFor(auditor).GetAuditReport(ctx, schemas.AuditReportRequest{Agent: worker})).SignOffs
	expect.Equal(t, "sign-off count", len(signOffs), 1)
	expect.Equal(t, "signer", signOffs[0].By, outsider)
	expect.Equal(t, "sign-off", signOffs[0].SignOffRequest, request)
}

func TestAuditReadsHideContentAndReportFromAdmin(t *testing.T) {
	t.Parallel()
	env := auditEnv{servertest.New(t, servertest.EditOrgFile(t, servertest.LoadExampleOrg(t, "hiring"), "org.yaml", "Data controller,", "Data controller, roles: [admin],"))}
	ctx, d := t.Context(), env.newCompletedDelegation()
	_, exportErr := env.exportTrail(outsider, schemas.ExportRequest{Delegation: d.ID, NoContent: true})
	_, allErr := env.exportTrail(outsider, schemas.ExportRequest{NoContent: true})
	_, historyErr := env.ClientFor(outsider).GetHistory(ctx, d.ID)
	_, reportErr := env.ClientFor(outsider).GetAuditReport(ctx, schemas.AuditReportRequest{Agent: worker})
	for _, err := range []error{exportErr, allErr, historyErr, reportErr} {
		env.RequireErrorCode(err, schemas.CodeForbidden)
	}
	record := env.getFirstRecord(outsider)
	expect.Equal(t, "admin's first record", record.Delegation, d.ID)
	expect.Equal(t, "record has the result", record.Result.Kind() == '{', false)
}
