//go:build unix

package chaos

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/filesearch"
	"github.com/devir-dev/devir/internal/testing/simulator/oracle"
	"github.com/devir-dev/devir/schemas"
)

// mutations each turn the evidence of a good run into that of a cluster which broke one invariant.
var mutations = []struct {
	name   string
	breaks oracle.Invariant
	forge  func(f mutator)
}{
	{"an acknowledged request is lost", oracle.Acknowledged, func(f mutator) {
		id := f.Events[f.findEvent(schemas.RequestSubmitted)].Delegation
		f.dropEvents(func(e Event) bool { return e.Delegation == id })
	}},
	{"a request is carried out twice", oracle.Acknowledged, func(f mutator) {
		f.Events = append(f.Events, f.Events[f.findEvent(schemas.RequestSubmitted)])
	}},
	{"a caller is told the wrong end", oracle.Acknowledged, func(f mutator) {
		shown := &f.findCompleted().Shown
		shown.State, shown.Result = schemas.Failed, nil
	}},
	{"a caller is shown the wrong result", oracle.OneResult, func(f mutator) { f.findCompleted().Shown.Result = []byte(`{"score":99}`) }},
	{"a result is shown before its release", oracle.Review, func(f mutator) { f.findCompleted().Shown.State = schemas.InReview }},
	{"two takes get one attempt", oracle.OneTake, func(f mutator) {
		first := f.findCall(func(c Call) bool { return c.Verb == schemas.VerbTake && c.Shown.ID != "" })
		f.findCall(func(c Call) bool { return c.Verb == schemas.VerbTake && c.Shown.ID != "" && c.Key != first.Key }).Shown = first.Shown
	}},
	{"a job runs unapproved", oracle.Approvals, func(f mutator) { f.dropApprovals(schemas.CausePolicy) }},
	{"a result is released unreviewed", oracle.Review, func(f mutator) { f.dropApprovals(schemas.CauseReview) }},
	{"a worker runs past its capacity", oracle.Capacity, func(f mutator) { f.dropAfter(schemas.RequestAccepted, plain) }},
	{"open requests pass their limit", oracle.Totals, func(f mutator) { f.dropAfter(schemas.RequestAllowed, oracle.SkillWrite) }},
	{"payments pass their budget", oracle.Totals, func(f mutator) { f.Rules[0].Budget /= 2 }},
	{"a delegation never closes", oracle.OneReport, func(f mutator) { f.Events[f.findEvent(schemas.ReportFiled)].Void = true }},
	{"an answer that nobody gave", InvariantRequested, func(f mutator) {
		key := f.findCall(func(c Call) bool { return c.Verb == schemas.VerbReply && c.ErrorCode == "" }).Key
		f.Calls = slices.DeleteFunc(f.Calls, func(c Call) bool { return c.Key == key })
	}},
	{"a delegation is not found", InvariantExpectedErrors, func(f mutator) { f.findCompleted().ErrorCode = schemas.CodeNotFound }},
	{"a refused answer is stored", InvariantExpectedErrors, func(f mutator) {
		f.findCall(func(c Call) bool { return c.Verb == schemas.VerbReply && c.ErrorCode == "" }).ErrorCode = schemas.CodeOutdatedAsk
	}},
	{"a gateway answers from the past", InvariantFreshReads, func(f mutator) {
		later := *f.findCompleted()
		later.Sent, later.Shown.State, later.Shown.Result = later.Answered+time.Second, schemas.Running, nil
		f.Calls = append(f.Calls, later)
	}},
	{"the export differs from the trail's events", InvariantTrail, func(f mutator) { f.Events[len(f.Events)/2].LeafHash[0]++ }},
	{"the stream differs from the trail", InvariantStream, func(f mutator) { f.Messages[len(f.Messages)-1].LeafHash[0]++ }},
	{"the stream loses a message", InvariantStream, func(f mutator) { f.Messages = append(f.Messages, Message{Seq: uint64(len(f.Events))}) }},
	{"the trail loses its last event", InvariantStream, func(f mutator) {
		f.Messages = append(f.Messages, Message{Seq: uint64(len(f.Events)) + 1, LeafHash: f.Events[0].LeafHash})
	}},
	{"another input is stored", InvariantContent, func(f mutator) { f.replaceInput(f.Erasures[0].ID, []byte(`{"amount":99}`)) }},
	{"the trail keeps an erased input", InvariantErased, func(f mutator) { f.replaceInput(f.Erasures[0].ID, f.findErasedRetry().Content) }},
	{"a file keeps an erased marker", InvariantErased, func(f mutator) { f.Leaks = []filesearch.Match{{Path: "checkpoint.db"}} }},
	{"a reply shows an erased input", InvariantErased, func(f mutator) {
		retry := f.findErasedRetry()
		retry.Shown.Input = retry.Content
	}},
	{"a retry misses its erased delegation", oracle.Acknowledged, func(f mutator) { f.findErasedRetry().Shown.ID = "another" }},
	{"an erasure that nobody requested", InvariantRequested, func(f mutator) { f.Erasures = f.Erasures[1:] }},
	{"an erasure lowers a total", InvariantTotalsKept, func(f mutator) { f.lowerTotals(amountTotal) }},
	{"retention lowers a total", InvariantTotalsKept, func(f mutator) { f.lowerTotals(countTotal) }},
	{"the trail is edited", InvariantTrail, func(f mutator) {
		export, err := os.ReadFile(f.Export)
		f.Export = filepath.Join(f.t.TempDir(), "edited")
		if err = errors.Join(err, os.WriteFile(f.Export, bytes.Replace(export, []byte(`"to":"w1"`), []byte(`"to":"w2"`), 1), 0o600)); err != nil {
			f.t.Fatal(err)
		}
	}},
}

func checkMutationsAreDetected(t *testing.T, good *Evidence) {
	for _, forgery := range mutations {
		t.Run(forgery.name, func(t *testing.T) {
			e := *good
			e.Calls, e.Events = slices.Clone(e.Calls), slices.Clone(e.Events)
			e.Rules, e.Messages, e.Totals = slices.Clone(e.Rules), slices.Clone(e.Messages), slices.Clone(e.Totals)
			forgery.forge(mutator{&e, t})
			err := e.Check()
			if broken, ok := errors.AsType[*oracle.Violation](err); !ok || broken.Invariant != forgery.breaks {
				t.Fatalf("the checker says %v, expected a breach of %q", err, forgery.breaks)
			}
		})
	}
}

type mutator struct {
	*Evidence
	t *testing.T
}

func (f mutator) requireFound(at int) int {
	if at < 0 {
		f.t.Fatal("the run has nothing to doctor")
	}
	return at
}

func (f mutator) findEvent(kind schemas.Kind) int {
	return f.requireFound(slices.IndexFunc(f.Events, func(e Event) bool { return e.Kind == kind && !e.Void }))
}

func (f mutator) findCall(fits func(Call) bool) *Call {
	return &f.Calls[f.requireFound(slices.IndexFunc(f.Calls, fits))]
}

func (f mutator) findCompleted() *Call {
	return f.findCall(func(c Call) bool { return c.Verb == schemas.VerbGet && c.Shown.State == schemas.Completed })
}

// findErasedRetry returns the request that was sent again after the first erasure.
func (f mutator) findErasedRetry() *Call {
	first := f.Erasures[0]
	return f.findCall(func(c Call) bool {
		return c.Verb == schemas.VerbRequest && c.Shown.ID == first.ID && c.Sent >= first.CompletedAt
	})
}

func (f mutator) replaceInput(id string, input []byte) {
	event := &f.Events[f.requireFound(slices.IndexFunc(f.Events, func(e Event) bool { return e.Delegation == id && !e.Void }))]
	data := *event.Data.(*schemas.RequestSubmittedData)
	data.Content = &schemas.Content{Input: input}
	event.Event = new(*event.Event)
	event.Data, event.ContentRemoved = &data, false
}

func (f mutator) lowerTotals(total string) {
	for index, reading := range f.Totals {
		if reading.Total == total {
			f.Totals[index].Value /= 2
		}
	}
}

func (f mutator) dropEvents(unwanted func(Event) bool) {
	for i, e := range f.Events {
		f.Events[i].Void = e.Void || unwanted(e)
	}
}

// dropApprovals removes the approvals that people gave when they were asked for one cause.
func (f mutator) dropApprovals(cause schemas.ApprovalCause) {
	causes := map[string]schemas.ApprovalCause{}
	f.dropEvents(func(e Event) bool {
		if referral, ok := e.Data.(*schemas.ApprovalNeededData); ok {
			causes[e.Delegation] = referral.Cause
		}
		answer, ok := e.Data.(*schemas.ApprovalAnsweredData)
		return ok && answer.Decision == schemas.Approve && causes[e.Delegation] == cause
	})
}

// dropAfter leaves every delegation of a skill where the given event put it.
func (f mutator) dropAfter(kind schemas.Kind, skill string) {
	skills, halted := map[string]string{}, map[string]bool{}
	f.dropEvents(func(e Event) bool {
		if request, ok := e.Data.(*schemas.RequestSubmittedData); ok {
			skills[e.Delegation] = request.Skill
		}
		was := halted[e.Delegation]
		halted[e.Delegation] = was || e.Kind == kind && skills[e.Delegation] == skill
		return was
	})
}
