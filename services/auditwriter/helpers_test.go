package auditwriter_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/storage/trail"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

const (
	auditor   = "internal_audit"
	admin     = "coo"
	requester = "recruitment_scheduler"
	worker    = "HR_assistant"
	// observer is the worker's observer, approver and reviewer.
	observer = "hr_manager"
	// outsider is unrelated to both agents.
	outsider = "data_controller"
)

// auditEnv is a server with the hiring example's organisation.
type auditEnv struct{ *servertest.Env }

func newAuditEnv(t *testing.T) auditEnv {
	t.Parallel()
	return auditEnv{servertest.New(t, servertest.LoadExampleOrg(t, "hiring"))}
}

func mustSucceed[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (env auditEnv) requestPositions(count string) *schemas.Delegation {
	env.T.Helper()
	return env.Delegate(requester, worker, "open_position", `{"count":`+count+`,"title":"Secret title"}`)
}

func (env auditEnv) newCompletedDelegation() *schemas.Delegation {
	env.T.Helper()
	d := env.requestPositions("1")
	env.CompleteJob(env.TakeJob(worker), `{"postings":["Secret posting"]}`)
	return env.WaitForState(d, schemas.Completed)
}

func (env auditEnv) newDeniedDelegation() *schemas.Delegation {
	env.T.Helper()
	return env.WaitForState(env.Delegate(requester, worker, "change_salary", `{}`), schemas.Denied)
}

func (env auditEnv) getSigningKey() string {
	return mustSucceed(env.ClientFor(auditor).GetSigningKey(env.T.Context())).Key
}

func (env auditEnv) getCheckpoint() trail.Checkpoint {
	return mustSucceed(trail.ParseCheckpoint(mustSucceed(env.ClientFor(auditor).GetCheckpoint(env.T.Context(), schemas.CheckpointRequest{})).Text))
}

func (env auditEnv) exportTrail(caller string, q schemas.ExportRequest) (string, error) {
	var file bytes.Buffer
	err := env.ClientFor(caller).ExportTrail(env.T.Context(), &file, q, nil)
	return file.String(), err
}

func verifyExport(export, key string, saved ...trail.Checkpoint) (*trail.Result, error) {
	return trail.VerifyExport(strings.NewReader(export), mustSucceed(trail.ParseKeys(key)), saved)
}

func expectErrorContains(t *testing.T, err error, substring string) {
	t.Helper()
	expect.Contains(t, fmt.Sprint(err), substring)
}
