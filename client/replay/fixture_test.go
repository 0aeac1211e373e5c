package replay_test

import (
	"context"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

const auditor = "internal_audit"

// fixture is a server with the hiring example organisation.
type fixture struct {
	*servertest.Env
	// ctx bounds every wait of a test.
	ctx context.Context
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), servertest.WaitTimeout)
	t.Cleanup(cancel)
	return fixture{servertest.New(t, servertest.LoadExampleOrg(t, "hiring")), ctx}
}

func mustSucceed[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f fixture) issueReplayToken() string {
	return mustSucceed(f.ClientFor(schemas.Operator).IssueReplayToken(f.ctx, auditor)).Text
}

func (f fixture) connectClient(token string) *client.Client {
	c := mustSucceed(client.Connect(client.Config{URL: f.URL, Token: token}))
	f.T.Cleanup(c.Close)
	return c
}

func (f fixture) openJetStream(token string) jetstream.Stream {
	return mustSucceed(mustSucceed(jetstream.New(f.ConnectNATS(token))).Stream(f.ctx, schemas.StreamName))
}

func (f fixture) completeDelegation() *schemas.Delegation {
	d := f.Delegate("recruitment_scheduler", "HR_assistant", "open_position", `{"count":1}`)
	f.CompleteJob(f.TakeJob("HR_assistant"), `{"postings":["JOB-001"]}`)
	return f.WaitForState(d, schemas.Completed)
}

func (f fixture) submitDeniedRequest() *schemas.Delegation {
	return f.Delegate("recruitment_scheduler", "HR_assistant", "change_salary", `{"title":"x"}`)
}
