package client_test

import (
	"context"
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestConnectRejectsInvalidTokens(t *testing.T) {
	f := newFixture(t, "capacity: 1")
	for _, token := range []string{"planner", ".secret", "plan*.secret", "planner.wrong"} {
		_, err := client.Connect(client.Config{URL: f.App.URL(), Token: token})
		f.RequireErrorCode(err, schemas.CodeUnauthenticated)
	}
}

func TestCallWithReplayTokenIsForbidden(t *testing.T) {
	f := newFixture(t, "capacity: 1")
	replay := mustSucceed(f.ClientFor(schemas.Operator).IssueReplayToken(t.Context(), "lead"))
	_, err := f.connectClient(client.Config{Token: replay.Text}).GetSelf(t.Context())
	f.RequireErrorCode(err, schemas.CodeForbidden)
}

func TestKeyMakesDelegateIdempotent(t *testing.T) {
	f, ctx := newFixture(t, "capacity: 1"), t.Context()
	first := mustSucceed(f.planner.Delegate(ctx, newBuildRequest("builder", `{}`), client.Key("k")))
	if again := mustSucceed(f.planner.Delegate(ctx, newBuildRequest("builder", `{}`), client.Key("k"))); again.ID != first.ID {
		t.Errorf("the same key gave %s, then %s", first.ID, again.ID)
	}
	if one, other := f.delegateBuild(`{}`), f.delegateBuild(`{}`); one.ID == other.ID {
		t.Error("two requests without a key share a delegation")
	}
	_, err := f.planner.Delegate(ctx, newBuildRequest("builder", `{"size": 2}`), client.Key("k"))
	f.RequireErrorCode(err, schemas.CodeKeyReused)
}

func TestInvalidInputReturnsCodeAndKeepsConnection(t *testing.T) {
	f := newFixture(t, "capacity: 1")
	for code, input := range map[schemas.ErrorCode]string{
		schemas.CodeMalformed: `{"size":`,
		schemas.CodeTooLarge:  `{"size": "` + strings.Repeat("x", 9<<20) + `"}`,
		schemas.CodeTooNested: `{"size": ` + strings.Repeat("[", 99) + strings.Repeat("]", 99) + `}`,
	} {
		_, err := f.planner.Delegate(t.Context(), newBuildRequest("builder", input))
		f.RequireErrorCode(err, code)
		f.WaitForState(f.delegateBuild(`{}`), schemas.Queued)
	}
	if d := f.WaitForState(f.delegateBuild(`{"size": 1, "size": 0}`), schemas.Denied); d.Reason.Code != schemas.ReasonInvalid {
		t.Errorf("an input with a duplicate member was denied for %v", d.Reason)
	}
}

func TestListDelegationsReadsAllPages(t *testing.T) {
	f, ctx := newFixture(t, "capacity: 1"), t.Context()
	expected := map[string]int{}
	for i := range 7 {
		d := f.delegateBuild(`{}`)
		expected[d.ID] = 1
		if i%2 == 0 {
			mustSucceed(f.planner.CancelDelegation(ctx, d.ID, ""))
		}
	}
	list := f.planner.ListDelegations(ctx, schemas.ListRequest{Limit: 2})
	servertest.WaitUntil(t, "each delegation is listed once", func() bool {
		got := map[string]int{}
		for d, err := range list {
			got[mustSucceed(d, err).ID]++
		}
		return maps.Equal(got, expected)
	})
	if got := mustSucceed(client.Collect(list, 3)); len(got) != 3 {
		t.Errorf("collected %d, expected 3", len(got))
	}
}

func TestWatchDeliversAsksAndOutcomes(t *testing.T) {
	f, ctx := newFixture(t, "capacity: 1"), t.Context()
	lead := f.ClientFor("lead")
	asks, outcomes := mustSucceed(lead.Watch(ctx)), mustSucceed(f.planner.Watch(ctx))
	d := f.delegateBuild(`{"size": 0}`)

	push := <-asks
	expect.Equal(t, "type of lead's push", push.Type, schemas.PushAsk)
	expect.Equal(t, "ask's delegation", push.Ask.Delegation, d.ID)
	mustSucceed(lead.Reply(ctx, schemas.Reply{Ask: push.Ask.ID, Decision: schemas.Reject, Reason: "No."}))
	push = <-outcomes
	expect.Equal(t, "type of planner's push", push.Type, schemas.PushOutcome)
	expect.Equal(t, "final state", push.Delegation.State, schemas.Denied)
	f.planner.Close()
	if _, open := <-outcomes; open {
		t.Error("the channel is open after Close")
	}
}

func TestCallsRetryAcrossServerRestart(t *testing.T) {
	f, ctx := newFixture(t, "capacity: 1"), t.Context()
	d := f.delegateBuild(`{}`)
	final := make(chan *schemas.Delegation)
	go func() { final <- mustSucceed(f.planner.Wait(ctx, d.ID)) }()
	f.Stop()
	go func() { final <- mustSucceed(f.planner.CancelDelegation(ctx, d.ID, "")) }()
	f.Start()
	for range 2 {
		if got := <-final; got.State != schemas.Cancelled {
			t.Errorf("got %s", got.State)
		}
	}
}

func TestCallFailsAfterRetryTimeout(t *testing.T) {
	f := newFixture(t, "capacity: 1")
	c := f.connectClient(client.Config{Token: f.GetToken("planner"), Patience: 50 * time.Millisecond})
	f.Stop()
	_, err := c.GetSelf(t.Context())
	f.RequireErrorCode(err, schemas.CodeUnavailable)
	c.Close()
	if _, err := c.GetSelf(t.Context()); !errors.Is(err, client.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestTakeDropsNoJobWhenCancelled(t *testing.T) {
	f := newFixture(t, "capacity: 1")
	for range 30 {
		ctx, cancel := context.WithCancel(t.Context())
		taken := make(chan *schemas.Delegation)
		go func() {
			job, _ := f.builder.Take(ctx, schemas.Take{Wait: schemas.Duration(time.Minute)})
			taken <- job
		}()
		d := f.delegateBuild(`{}`)
		cancel()
		job := <-taken
		if now := mustSucceed(f.planner.GetDelegation(t.Context(), d.ID)); (now.State == schemas.Running) != (job != nil) {
			t.Fatalf("it is %s, and Take returned %v", now.State, job)
		}
		mustSucceed(f.planner.CancelDelegation(t.Context(), d.ID, ""))
	}
}

func TestApplyOrgUploadsFilesLargerThanOneMessage(t *testing.T) {
	f, ctx := newFixture(t, "capacity: 1"), t.Context()
	files := newOrgFiles("capacity: 2")
	for _, path := range []string{"agents/builder/policy.md", "agents/helper/policy.md", "agents/planner/policy.md"} {
		files[path] += "\n```\n" + strings.Repeat("\nÖzenli çalış.\n", 12_000) + "```\n"
	}
	if preview := mustSucceed(f.ClientFor(schemas.Operator).PreviewApply(ctx, files)); len(preview.Differences) == 0 {
		t.Error("the preview shows no difference")
	}
	if v := mustSucceed(f.ClientFor(schemas.Operator).ApplyOrg(ctx, files, "More room")); v.Version != 2 {
		t.Errorf("applied version %d, expected 2", v.Version)
	}
	if !maps.Equal(mustSucceed(f.ClientFor(schemas.Operator).GetOrgFiles(ctx, 0)), files) {
		t.Error("the current files differ from those applied")
	}
	mustSucceed(f.ClientFor(schemas.Operator).RestoreOrg(ctx, 1, ""))
	if !maps.Equal(mustSucceed(f.ClientFor(schemas.Operator).GetOrgFiles(ctx, 0)), newOrgFiles("capacity: 1")) {
		t.Error("the current files differ from those restored")
	}
	_, err := f.ClientFor(schemas.Operator).ApplyOrg(ctx, newOrgFiles("capacity: many"), "")
	f.RequireErrorCode(err, schemas.CodeBadOrganisation)
}
