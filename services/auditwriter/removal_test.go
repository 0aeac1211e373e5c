package auditwriter_test

import (
	"strings"
	"testing"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/internal/storage/trail"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestRemovedContentIsHiddenBeforeAndAfterScrubbing(t *testing.T) {
	env := newAuditEnv(t)
	rejected := env.requestPositions("9")
	env.AnswerAsk(observer, rejected, schemas.Reply{Decision: schemas.Reject, Reason: "Secret reason"})
	kept := env.Delegate(requester, worker, "open_position", `{"count":1,"title":"Kept title"}`)
	for _, isErasure := range []bool{true, false} {
		s := env.copyToOfflineService(t)
		earlier := mustSucceed(trail.ParseCheckpoint(mustSucceed(s.GetCheckpoint(t.Context(), auditor, schemas.CheckpointRequest{})).Text))
		if isErasure {
			s.commitErasure(rejected.ID)
		} else {
			s.commitExpiry(kept.ID)
		}
		expect.NotContains(t, string(mustSucceed(schemas.Marshal(mustSucceed(s.GetEventsPage(t.Context(), auditor, schemas.EventsRequest{}))))), "Secret")
		expect.NotContains(t, string(mustSucceed(schemas.Marshal(mustSucceed(s.GetHistory(t.Context(), auditor, schemas.HistoryRequest{ID: rejected.ID}))))), "Secret")
		whole, one := mustSucceed(s.exportTrail(schemas.ExportRequest{})), mustSucceed(s.exportTrail(schemas.ExportRequest{Delegation: rejected.ID}))
		expect.Contains(t, whole, "Kept title")
		for _, export := range []string{whole, one} {
			expect.NotContains(t, export, "Secret")
			result, removedCount := mustSucceed(s.verifyExport(export, earlier)), int64(strings.Count(export, `"content":"sha256:`))
			expect.Equal(t, "Erased + Expired", result.Erased+result.Expired, removedCount)
			expect.Equal(t, "Erased > 0", result.Erased > 0, isErasure)
			expect.Equal(t, "Expired > 0", result.Expired > 0, !isErasure)
		}
		s.scrubDelegation(rejected.ID)
		expect.Equal(t, "export after scrubbing", mustSucceed(s.exportTrail(schemas.ExportRequest{})), whole)

		s.scrubDelegation(kept.ID)
		for _, id := range []string{"", kept.ID} {
			_, err := s.verifyExport(mustSucceed(s.exportTrail(schemas.ExportRequest{Delegation: id})))
			expectErrorContains(t, err, "no content.erased or content.expired event covers it")
		}
	}
}

func TestRemovalDuringExportGivesValidFileOrError(t *testing.T) {
	env := newAuditEnv(t)
	onFirstPage := env.newCompletedDelegation()
	for range 3 {
		env.Delegate(requester, worker, "change_salary", `{"title":"`+strings.Repeat("x", 400<<10)+`"}`)
	}
	onLastPage := env.newCompletedDelegation()
	for name, c := range map[string]struct {
		remove       func(offlineService)
		expectsError bool
	}{
		"erasure of written events": {func(s offlineService) { s.commitErasure(onFirstPage.ID) }, false},
		"erasure of later events":   {func(s offlineService) { s.commitErasure(onLastPage.ID) }, true},
		"scrubbed erasure":          {func(s offlineService) { s.commitErasure(onLastPage.ID); s.scrubDelegation(onLastPage.ID) }, true},
		"expiry":                    {func(s offlineService) { s.commitExpiry() }, false},
		"scrubbed expiry":           {func(s offlineService) { s.commitExpiry(); s.scrubDelegation(onLastPage.ID) }, false},
		"erasure, then expiry":      {func(s offlineService) { s.commitErasure(onLastPage.ID); s.commitExpiry() }, false},
	} {
		s := env.copyToOfflineService(t)
		first := mustSucceed(s.GetExportPage(t.Context(), auditor, schemas.ExportRequest{}))
		c.remove(s)
		rest, err := s.exportTrail(schemas.ExportRequest{After: first.Next})
		if c.expectsError {
			expect.Equal(t, "error code after "+name, client.CodeOf(err), schemas.CodeWrongState)
		} else {
			mustSucceed(s.verifyExport(first.Lines + rest))
		}
		mustSucceed(s.verifyExport(mustSucceed(s.exportTrail(schemas.ExportRequest{}))))
	}
}

func TestAuditReadsShowWhoErasedAndWhy(t *testing.T) {
	const reason = "Asked by the subject"
	env := newAuditEnv(t)
	ctx, d, earlier := t.Context(), env.newCompletedDelegation(), env.getCheckpoint()
	mustSucceed(env.ClientFor(admin).Erase(ctx, schemas.ErasureSelection{IDs: []string{d.ID}}, reason, servertest.WaitTimeout))
	c := env.ClientFor(auditor)
	record := mustSucceed(client.Collect(c.ListAuditRecords(ctx, schemas.ListRequest{}), 0))[0]
	expect.Equal(t, "Erased", record.Erased, true)

	var history, line, report strings.Builder
	render.WriteHistory(&history, mustSucceed(c.GetHistory(ctx, d.ID)))
	expect.NoError(t, render.WriteRecordLine(&line, record))
	render.WriteAuditReport(&report, mustSucceed(env.ClientFor(observer).GetAuditReport(ctx, schemas.AuditReportRequest{Agent: worker})))
	for _, text := range []string{history.String(), line.String(), report.String()} {
		expect.Contains(t, text, admin, reason, render.FormatTime(record.Erasure.Time))
		expect.NotContains(t, text, "Secret")
	}
	forAgent := mustSucceed(client.Collect(env.ClientFor(requester).ListAuditRecords(ctx, schemas.ListRequest{}), 0))[0]
	expect.Equal(t, "reason in an agent's record", forAgent.Erasure.Reason, "")

	result := mustSucceed(verifyExport(mustSucceed(env.exportTrail(auditor, schemas.ExportRequest{})), env.getSigningKey(), earlier))
	expect.Equal(t, "Erased > 0", result.Erased > 0, true)
}

func TestLegalHoldIsOnlyShownToAdminsAndAuditors(t *testing.T) {
	const reason = "Case 17"
	env := newAuditEnv(t)
	d := env.newCompletedDelegation()
	mustSucceed(env.ClientFor(admin).PlaceLegalHolds(t.Context(), schemas.LegalHoldRequest{IDs: []string{d.ID}, Reason: reason}))
	for caller, isShown := range map[string]bool{auditor: true, observer: false} {
		history := string(mustSucceed(schemas.Marshal(mustSucceed(env.ClientFor(caller).GetHistory(t.Context(), d.ID)))))
		export := mustSucceed(env.exportTrail(caller, schemas.ExportRequest{Delegation: d.ID}))
		mustSucceed(verifyExport(export, env.getSigningKey()))
		for _, text := range []string{history, export} {
			expect.Equal(t, caller+" sees the event", strings.Contains(text, string(schemas.LegalHoldPlaced)), isShown)
			expect.Equal(t, caller+" sees the reason", strings.Contains(text, reason), isShown)
		}
	}
}
