package auditwriter_test

import (
	"context"
	"encoding/json/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func (env auditEnv) listRecordIDs(caller string, f schemas.Filter) (ids []string) {
	for _, r := range mustSucceed(client.Collect(env.ClientFor(caller).ListAuditRecords(env.T.Context(), schemas.ListRequest{Filter: f, Limit: 7}), 0)) {
		ids = append(ids, r.Delegation)
	}
	return ids
}

func (env auditEnv) followRecords(caller string, f schemas.Filter, after string, count int) ([]*schemas.AuditRecord, error) {
	ctx, cancel := context.WithTimeout(env.T.Context(), servertest.WaitTimeout)
	defer cancel()
	return client.Collect(env.ClientFor(caller).FollowAuditLog(ctx, f, after), count)
}

func TestListRecordsAppliesFilters(t *testing.T) {
	env := newAuditEnv(t)
	completed, denied, rejected := env.newCompletedDelegation(), env.newDeniedDelegation(), env.requestPositions("9")
	env.AnswerAsk(observer, rejected, schemas.Reply{Decision: schemas.Reject})
	env.WaitForState(rejected, schemas.Denied)
	for filter, expected := range map[schemas.Filter][]string{
		{Agent: "hr_assistant"}:                         {rejected.ID, denied.ID, completed.ID},
		{Agent: "db_agent"}:                             nil,
		{Person: observer}:                              {rejected.ID},
		{Skill: "open_position", State: schemas.Denied}: {rejected.ID},
		{Risk: schemas.RiskLow}:                         {rejected.ID, completed.ID},
		{Since: denied.Closed}:                          {rejected.ID, denied.ID},
		{Until: denied.Closed}:                          {completed.ID},
	} {
		if got := env.listRecordIDs(auditor, filter); !slices.Equal(got, expected) {
			t.Errorf("%+v: got %v, expected %v", filter, got, expected)
		}
	}
}

func TestFollowHasNoGapsOrDuplicates(t *testing.T) {
	env := newAuditEnv(t)
	// The backlog exceeds a page and initialFollowRange, and is partly archived. The rest is submitted while following.
	const backlog, total = 1100, 1200
	submitRequests := func(count int) {
		var group errgroup.Group
		group.SetLimit(200)
		for c := env.ClientFor(requester); count > 0; count-- {
			group.Go(func() error {
				_, err := c.Delegate(t.Context(), schemas.Request{To: worker, Skill: "change_salary"})
				return err
			})
		}
		env.RequireNoError(group.Wait())
	}
	submitRequests(backlog / 2)
	env.Restart()
	submitRequests(backlog / 2)
	var records []*schemas.AuditRecord
	var follower errgroup.Group
	env.ClientFor(observer)
	follower.Go(func() (err error) {
		records, err = env.followRecords(observer, schemas.Filter{}, "", total)
		return err
	})
	submitRequests(total - backlog)
	env.RequireNoError(follower.Wait())
	expected := env.listRecordIDs(auditor, schemas.Filter{})
	for i, r := range records {
		if r.Delegation != expected[total-1-i] {
			t.Fatalf("record %d is %s, expected %s", i, r.Delegation, expected[total-1-i])
		}
	}

	next := env.newCompletedDelegation()
	for after, filter := range map[string]schemas.Filter{records[total-1].Cursor: {}, "": {State: schemas.Completed}} {
		expect.Equal(t, "record after cursor "+after, mustSucceed(env.followRecords(observer, filter, after, 1))[0].Delegation, next.ID)
	}
}

func TestFollowResumesAfterRestart(t *testing.T) {
	env := newAuditEnv(t)
	c := mustSucceed(client.Connect(client.Config{URL: env.URL, Token: env.GetToken(auditor)}))
	defer c.Close()
	ctx, cancel := context.WithTimeout(t.Context(), servertest.WaitTimeout)
	defer cancel()
	expected, count := env.newDeniedDelegation(), 0
	for record, err := range c.FollowAuditLog(ctx, schemas.Filter{}, "") {
		env.RequireNoError(err)
		if record.Delegation != expected.ID {
			t.Fatalf("got %s, expected %s", record.Delegation, expected.ID)
		}
		count++
		if count == 2 {
			break
		}
		env.Restart()
		expected = env.newDeniedDelegation()
	}
}

func TestHistoryNamesApproverAndRule(t *testing.T) {
	env := newAuditEnv(t)
	d := env.requestPositions("5")
	env.AnswerAsk(observer, d, schemas.Reply{Decision: schemas.Approve, Reason: "Budgeted"})
	env.CompleteJob(env.TakeJob(worker), `{"postings":["1","2","3","4","5"]}`)
	env.WaitForState(d, schemas.Completed)
	steps := mustSucceed(env.ClientFor(auditor).GetHistory(t.Context(), d.ID)).Steps
	asked, answered := steps[2], steps[3]
	expect.Equal(t, "org version", asked.Org, 1)
	expect.Equal(t, "rule name", asked.Rules[0].Name, "Five or more positions")
	expect.Equal(t, "rule has a line number", asked.Rules[0].Line > 0, true)
	expect.Equal(t, "eligible approvers", strings.Join(asked.Eligible, ","), observer)
	expect.Equal(t, "approver", answered.By, observer)
	expect.Equal(t, "note", answered.Note, "Budgeted")
	expect.Equal(t, "elapsed time", time.Duration(answered.Elapsed), answered.Time.Sub(asked.Time))
	expect.Equal(t, "elapsed time is positive", answered.Elapsed > 0, true)
	expect.Equal(t, "last event", steps[len(steps)-1].Event, schemas.ReportFiled)
	expect.Equal(t, "index of the first no-op step", slices.IndexFunc(steps, func(s schemas.HistoryStep) bool { return s.NoOp }), -1)
}

func TestAuditReadsEnforceAccessPerCaller(t *testing.T) {
	env := newAuditEnv(t)
	ctx, d := t.Context(), env.requestPositions("2")
	env.CompleteJob(env.TakeJob(worker), `{"postings":["Withheld posting"]}`)
	env.AnswerAsk(observer, d, schemas.Reply{Decision: schemas.Revise, Reason: "It says only Withheld posting"})
	env.CompleteJob(env.TakeJob(worker), `{"postings":["Withheld again"]}`)
	env.AnswerAsk(observer, d, schemas.Reply{Decision: schemas.Reject})
	env.WaitForState(d, schemas.Failed)
	sentinel := env.WaitForState(env.Delegate(outsider, "db_agent", "unknown", `{}`), schemas.Denied)

	const ok, forbidden, notFound = schemas.ErrorCode(""), schemas.CodeForbidden, schemas.CodeNotFound
	for caller, expected := range map[string][5]schemas.ErrorCode{
		// The columns are: full export, export of d, export of d without content, history of d, report on the worker.
		auditor:           {ok, ok, ok, ok, ok},
		observer:          {forbidden, ok, ok, ok, ok},
		"people_director": {forbidden, ok, ok, ok, ok},
		worker:            {forbidden, forbidden, ok, ok, forbidden},
		requester:         {forbidden, forbidden, forbidden, ok, forbidden},
		"talent_lead":     {forbidden, forbidden, forbidden, ok, forbidden},
		outsider:          {forbidden, notFound, notFound, notFound, forbidden},
		"db_agent":        {forbidden, notFound, notFound, notFound, forbidden},
	} {
		all, allErr := env.exportTrail(caller, schemas.ExportRequest{NoContent: true})
		one, oneErr := env.exportTrail(caller, schemas.ExportRequest{Delegation: d.ID})
		withoutContent, withoutContentErr := env.exportTrail(caller, schemas.ExportRequest{Delegation: d.ID, NoContent: true})
		history, historyErr := env.ClientFor(caller).GetHistory(ctx, d.ID)
		_, reportErr := env.ClientFor(caller).GetAuditReport(ctx, schemas.AuditReportRequest{Agent: worker})
		for i, err := range []error{allErr, oneErr, withoutContentErr, historyErr, reportErr} {
			if client.CodeOf(err) != expected[i] {
				t.Errorf("%s, read %d: got %v, expected %q", caller, i, err, expected[i])
			}
		}
		output := all + one + withoutContent + string(mustSucceed(json.Marshal(history)))
		expect.Equal(t, caller+" reads the withheld result", strings.Contains(output, "Withheld"), expected[1] == ok || caller == worker)
		expect.Equal(t, caller+" lists the record", slices.Contains(env.listRecordIDs(caller, schemas.Filter{}), d.ID), expected[3] == ok)
	}
	expect.Equal(t, "outsider's first record", env.getFirstRecord(outsider).Delegation, sentinel.ID)
	_, err := env.exportTrail(outsider, schemas.ExportRequest{After: "5.1.0"})
	env.RequireErrorCode(err, forbidden)
}
