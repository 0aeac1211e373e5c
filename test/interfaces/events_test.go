package interfaces_test

import (
	"encoding/json/v2"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/devir-dev/devir/internal/protocol/httpwire"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
)

// eventStream is an open event stream. lastEventID is what an EventSource would send as Last-Event-ID.
type eventStream struct {
	fixture
	nextEvent   func() (httpwire.Event, bool)
	lastEventID string
}

func (f fixture) openStream(token, path string, headers ...string) *eventStream {
	f.T.Helper()
	response := mustSucceed(noKeepAliveClient.Do(f.newRequest(token, "GET "+path, "", headers...))) //nolint:bodyclose // T.Cleanup closes it.
	if response.StatusCode != http.StatusOK {
		f.T.Fatalf("%s: %s", path, response.Status)
	}
	next, stop := iter.Pull(httpwire.ReadEvents(response.Body))
	f.T.Cleanup(func() { response.Body.Close(); stop() })
	first, _ := next()
	return &eventStream{f, next, first.ID}
}

// readUntilReport reads changes up to a delegation's report.
func (s *eventStream) readUntilReport(id string) (changes []schemas.Envelope[schemas.Change]) {
	s.T.Helper()
	for {
		event, open := s.nextEvent()
		if !open {
			s.T.Fatal("the stream ended")
		}
		s.lastEventID = event.ID
		if event.Data == nil {
			continue
		}
		var change schemas.Envelope[schemas.Change]
		s.RequireNoError(json.Unmarshal(event.Data, &change))
		changes = append(changes, change)
		if change.Subject == id && change.Data.Event == schemas.ReportFiled {
			return changes
		}
	}
}

// countRemainingEvents reads to the stream's end, and counts its events.
func (s *eventStream) countRemainingEvents() (events int) {
	for event, open := s.nextEvent(); open; event, open = s.nextEvent() {
		events += min(1, len(event.Data))
	}
	return events
}

func (s *eventStream) requireEnd() {
	s.T.Helper()
	expect.Equal(s.T, "the remaining event count", s.countRemainingEvents(), 0)
}

// requireAllEvents fails unless the changes are exactly the stream's events of delegations.
func (f fixture) requireAllEvents(changes []schemas.Envelope[schemas.Change]) {
	f.T.Helper()
	var got, expected []string
	for _, c := range changes {
		got = append(got, c.ID+c.Subject+string(c.Data.Event))
	}
	for _, stored := range f.ReadEvents() {
		if e := stored.Event; e.Delegation != "" {
			expected = append(expected, strconv.FormatUint(stored.Seq, 10)+e.Delegation+string(e.Kind))
		}
	}
	if !slices.Equal(got, expected) {
		f.T.Errorf("the %d received changes differ from the stream's %d events", len(got), len(expected))
	}
}

func (f fixture) completeJob(d *schemas.Delegation) string {
	f.CompleteJob(f.TakeJob("buyer"), `{"paid": 1}`)
	return d.ID
}

func TestEventStreamResumesWithoutGapAfterRestart(t *testing.T) {
	f := startServer(t)
	token := f.GetToken("planner")
	events := f.openStream(token, "/v1/events")
	changes := events.readUntilReport(f.completeJob(f.submitPurchase("1")))

	f.Restart()
	f.completeJob(f.submitPurchase("2"))
	open := f.submitPurchase("3")
	events = f.openStream(token, "/v1/events?after=0", "Last-Event-ID: "+events.lastEventID)
	f.requireAllEvents(append(changes, events.readUntilReport(f.completeJob(open))...))
}

func TestFollowerMissesNothingWhenSlow(t *testing.T) {
	f := startServer(t)
	follower := mustSucceed(f.App.Gateway().NewFollower(t.Context(), gateway.NewTrustedSession("planner"), nil))
	var requests errgroup.Group
	requests.SetLimit(256)
	// Each denial has three events, so that the total exceeds the feed's capacity of 4096.
	for planner, i := dialInProcess(f.Env, "planner"), 0; i < 1500; i++ {
		requests.Go(func() error {
			_, err := planner.Delegate(t.Context(), schemas.Request{To: "buyer", Skill: "sell"})
			return err
		})
	}
	f.RequireNoError(requests.Wait())
	last := f.completeJob(f.submitPurchase("1"))
	f.requireAllEvents((&eventStream{fixture: f, nextEvent: func() (httpwire.Event, bool) {
		event, _, err := follower.Next(t.Context())
		return httpwire.Event{Data: event}, err == nil
	}}).readUntilReport(last))
}

func TestEventStreamAppliesAccessLevels(t *testing.T) {
	f := startServer(t)
	planner, buyer := f.openStream(f.GetToken("planner"), "/v1/events"), f.openStream(f.GetToken("buyer"), "/v1/events")
	unapproved, held := f.submitPurchase(largeAmount), f.submitPurchase("1")
	job := f.TakeJob("buyer")
	child := f.Delegate("buyer", "courier", "deliver", "{}", func(r *schemas.Request) { r.Parent = job.ID })
	f.CompleteJob(job, `{"paid": 2}`)
	f.AnswerAsk("manager", held, schemas.Reply{Decision: schemas.Reject})

	for _, s := range []*eventStream{planner, f.openStream(f.GetToken("planner"), "/v1/events?after=0")} {
		metadataOnlyCount := 0
		for _, c := range s.readUntilReport(held.ID) {
			d := c.Data.Delegation
			expect.Equal(t, "the result that the requester sees", string(d.Result), "")
			if d.ID == child.ID {
				expect.Equal(t, "the input of the child", string(d.Input), "")
				expect.Equal(t, "the event kind of the child", c.Data.Event, "")
			}
			if d.MetadataOnly {
				metadataOnlyCount++
			}
		}
		if metadataOnlyCount == 0 {
			t.Error("the requester received no metadata-only change of the child")
		}
	}
	for _, s := range []*eventStream{buyer, f.openStream(f.GetToken("buyer"), "/v1/events?after=0")} {
		for _, c := range s.readUntilReport(held.ID) {
			if c.Subject == unapproved.ID {
				t.Errorf("the worker received a change of an unapproved request: %+v", c.Data)
			}
		}
	}
}
