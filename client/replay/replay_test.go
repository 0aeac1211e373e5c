package replay_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/client/replay"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func TestChangesMatchServerState(t *testing.T) {
	f := newFixture(t)
	done, refused := f.completeDelegation(), f.submitDeniedRequest()
	open := f.Delegate("recruitment_scheduler", "HR_assistant", "open_position", `{"count":9}`)
	declined := f.Delegate("recruitment_scheduler", "HR_assistant", "open_position", `{"count":2}`)
	mustSucceed(f.ClientFor("HR_assistant").Decline(f.ctx, f.TakeJob("HR_assistant"), "No budget"))
	f.GetToken(auditor)
	c := f.connectClient(f.issueReplayToken())

	all, last := mustSucceed(client.Collect(replay.Changes(f.ctx, c, replay.Options{}), 0)), map[string]*schemas.Delegation{}
	if expected := len(f.ReadEvents()); len(all) != expected {
		t.Fatalf("got %d of %d events", len(all), expected)
	}
	for _, change := range all {
		last[change.Event.Delegation] = change.Delegation
	}
	for _, d := range []*schemas.Delegation{done, refused, open, declined} {
		got, expected := string(mustSucceed(schemas.Marshal(last[d.ID]))), string(mustSucceed(schemas.Marshal(f.GetDelegation(auditor, d.ID))))
		if got != expected {
			t.Errorf("got      %s\nexpected %s", got, expected)
		}
	}

	var kinds []schemas.Kind
	for change, err := range replay.Changes(f.ctx, c, replay.Options{Since: refused.Created, Filter: schemas.Filter{Skill: "open_position"}}) {
		f.RequireNoError(err)
		if change.Event.Delegation != declined.ID {
			kinds = append(kinds, change.Event.Kind)
		}
	}
	if expected := []schemas.Kind{schemas.RequestSubmitted, schemas.ApprovalNeeded, schemas.ApprovalAsked}; !reflect.DeepEqual(kinds, expected) {
		t.Errorf("got %v, expected %v", kinds, expected)
	}
}

func TestChangesFollowResumesAfterSeq(t *testing.T) {
	f := newFixture(t)
	c := f.connectClient(f.issueReplayToken())
	f.completeDelegation()
	after := uint64(len(f.ReadEvents()))
	last := f.submitDeniedRequest()
	for change, err := range replay.Changes(f.ctx, c, replay.Options{After: after, Follow: true}) {
		f.RequireNoError(err)
		after++
		if change.Seq != after {
			t.Fatalf("got event %d, expected %d", change.Seq, after)
		}
		if change.Event.Kind != schemas.ReportFiled {
			continue
		}
		if change.Delegation.ID != last.ID || last.State == schemas.Completed {
			break
		}
		last = f.completeDelegation()
	}
	if expected := uint64(len(f.ReadEvents())); after != expected {
		t.Fatalf("the replay ended at event %d of %d", after, expected)
	}
}

// The backlog exceeds both a page of events and archiveByteThreshold, so the first delegation is read back from the archive.
func TestChangesReadsLargeBacklog(t *testing.T) {
	f := newFixture(t)
	first := f.completeDelegation()
	f.Delegate("recruitment_scheduler", "HR_assistant", "open_position", `{"count":1}`)
	job, message := f.TakeJob("HR_assistant"), strings.Repeat("x", schemas.MaxTextBytes)
	// Progress messages and denied requests each have a storage budget of 8 MiB, so the backlog has some of each.
	for range 80 {
		mustSucceed(f.ClientFor("HR_assistant").Progress(f.ctx, job, message))
	}
	for range 10 {
		f.Delegate("recruitment_scheduler", "HR_assistant", "change_salary", `{"title":"`+strings.Repeat("x", 400<<10)+`"}`)
	}
	mustSucceed(f.ClientFor("recruitment_scheduler").AddReportSummary(f.ctx, first.ID, "Much later"))
	c := f.connectClient(f.issueReplayToken())
	changes := mustSucceed(client.Collect(replay.Changes(f.ctx, c, replay.Options{Filter: schemas.Filter{State: schemas.Completed}}), 0))
	last := changes[len(changes)-1].Delegation
	expect.Equal(t, "last changed delegation", last.ID, first.ID)
	expect.Equal(t, "report summary", last.Report.Summary, "Much later")
}

func TestChangesRequiresAuditor(t *testing.T) {
	f := newFixture(t)
	for _, id := range []string{"coo", "HR_assistant"} {
		_, err := client.Collect(replay.Changes(f.ctx, f.ClientFor(id), replay.Options{}), 0)
		f.RequireErrorCode(err, schemas.CodeForbidden)
	}
	changes := mustSucceed(client.Collect(replay.Changes(f.ctx, f.ClientFor(auditor), replay.Options{}), 0))
	expect.Equal(t, "change count", len(changes), len(f.ReadEvents()))
	_, err := f.ClientFor(schemas.Operator).IssueReplayToken(f.ctx, "coo")
	f.RequireErrorCode(err, schemas.CodeForbidden)
}

func TestOpenStreamRequiresReplayToken(t *testing.T) {
	f := newFixture(t)
	c := f.connectClient(f.issueReplayToken())
	mustSucceed(c.OpenStream(f.ctx))
	expect.Equal(t, "GetLastSeq", mustSucceed(c.GetLastSeq(f.ctx)), uint64(len(f.ReadEvents())))
	for _, id := range []string{auditor, "coo", "HR_assistant", schemas.Operator} {
		_, err := f.ClientFor(id).OpenStream(f.ctx)
		f.RequireErrorCode(err, schemas.CodeForbidden)
	}
}
