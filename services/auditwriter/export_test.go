package auditwriter_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func TestExportContainsEveryEvent(t *testing.T) {
	env := newAuditEnv(t)
	early := env.getCheckpoint()
	env.newCompletedDelegation()
	// These events fill several export pages.
	for range 30 {
		env.Delegate(requester, worker, "change_salary", `{"title":"`+strings.Repeat(`\"é`, 20_000)+`"}`)
	}
	late, stored := env.getCheckpoint(), env.ReadEvents()
	if late.N != int64(len(stored)) {
		t.Fatalf("the checkpoint covers %d of %d events", late.N, len(stored))
	}
	export := mustSucceed(env.exportTrail(auditor, schemas.ExportRequest{}))
	lines := strings.Split(export, "\n")
	for _, s := range stored {
		if !strings.HasSuffix(lines[s.Seq], `"event":`+string(s.Bytes)+"}") {
			t.Fatalf("event %d is not in the export as it is stored", s.Seq)
		}
	}
	withoutContent := mustSucceed(env.exportTrail(schemas.Operator, schemas.ExportRequest{NoContent: true}))
	expect.NotContains(t, withoutContent, "Secret", `"salt"`)
	for _, file := range []string{export, withoutContent} {
		mustSucceed(verifyExport(file, env.getSigningKey(), early, late))
		_, err := verifyExport(strings.Replace(file, `"state":"denied"`, `"state":"failed"`, 1), env.getSigningKey(), early, late)
		expectErrorContains(t, err, "was edited")
	}
}

func TestExportOfOneDelegationVerifies(t *testing.T) {
	env := newAuditEnv(t)
	earliest := env.getCheckpoint()
	other, d := env.newDeniedDelegation(), env.newCompletedDelegation()
	recent := env.getCheckpoint()
	env.newCompletedDelegation()
	mustSucceed(env.ClientFor(requester).AddReportSummary(t.Context(), d.ID, "Long after the report"))

	export := mustSucceed(env.exportTrail(auditor, schemas.ExportRequest{Delegation: d.ID}))
	result := mustSucceed(verifyExport(export, env.getSigningKey(), earliest, recent))
	expect.Equal(t, "Events", result.Events, 8)
	expect.Equal(t, "Revisions", result.Revisions, 7)
	expect.Equal(t, "Closed", result.Closed, true)
	expect.NotContains(t, export, other.ID)
	_, err := verifyExport(strings.Replace(export, "Secret posting", "Another posting", 1), env.getSigningKey(), recent)
	expectErrorContains(t, err, "was edited")

	env.Stop()
	env.RequireNoError(os.Remove(filepath.Join(env.DataDir, datadir.IssuedSizesFile)))
	env.Start()
	_, err = verifyExport(mustSucceed(env.exportTrail(auditor, schemas.ExportRequest{Delegation: d.ID})), env.getSigningKey(), earliest)
	expectErrorContains(t, err, "--checkpoint")
	mustSucceed(verifyExport(mustSucceed(env.exportTrail(auditor, schemas.ExportRequest{Delegation: d.ID, Extends: []int64{earliest.N}})), env.getSigningKey(), earliest))
}

func TestTrailIsRebuiltWithSameRootAfterDeletion(t *testing.T) {
	env := newAuditEnv(t)
	env.newCompletedDelegation()
	key, saved := env.getSigningKey(), env.getCheckpoint()
	env.Stop()
	env.RequireNoError(os.RemoveAll(filepath.Join(env.DataDir, "trail-all")))
	env.Start()
	mustSucceed(verifyExport(mustSucceed(env.exportTrail(auditor, schemas.ExportRequest{})), key, saved))
	env.RequireNoError(saved.CheckExtends(mustSucceed(env.ClientFor(auditor).GetCheckpoint(t.Context(), schemas.CheckpointRequest{Extends: saved.N}))))
}
