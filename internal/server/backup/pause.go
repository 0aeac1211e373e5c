package backup

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/storage/checkpoint"
	"github.com/devir-dev/devir/internal/storage/segment"
	"github.com/devir-dev/devir/internal/storage/stream"
	"github.com/devir-dev/devir/schemas"
)

// checkpointInterval is the number of events after which a replay moves closed delegations from memory to disk.
const checkpointInterval = 8000

// maxUnsyncedBytes bounds the events that the trail holds in memory.
const maxUnsyncedBytes = 4 << 20

// Summary describes a restored backup, and what may have changed after it was taken.
type Summary struct {
	Events uint64 `json:"events"`
	// LastEventTime is when the backup's last event was stored.
	LastEventTime time.Time `json:"last_event_time"`
	QueuedJobs    int       `json:"queued_jobs"`
	RunningJobs   int       `json:"running_jobs"`
	OpenAsks      int       `json:"open_asks"`
	// Tokens counts the tokens that remain valid.
	Tokens int `json:"tokens"`
}

// replayer applies a backup's events, with a temporary checkpoint and trail as its archive.
type replayer struct {
	checkpointStore *checkpoint.Store
	trail           *segment.Log
	state           *state.State
	delta           *state.Delta
	lastEventTime   time.Time
	unsyncedBytes   int
}

func newReplayer(checkpointStore *checkpoint.Store, trail *segment.Log) (*replayer, error) {
	checkpointStore.AttachTrail(trail)
	emptyState, _, err := checkpointStore.Load()
	return &replayer{checkpointStore: checkpointStore, trail: trail, state: emptyState, delta: state.NewDelta()}, err
}

func (r *replayer) applyRecord(record stream.Record) error {
	event, err := stream.DecodeEvent(record.Seq(), record.Payload())
	if err == nil {
		err = r.trail.Append([][]byte{record.Payload()})
	}
	if err != nil {
		return err
	}
	r.unsyncedBytes += len(record.Payload())
	if r.unsyncedBytes >= maxUnsyncedBytes {
		r.unsyncedBytes = 0
		err = r.trail.Sync()
		if err != nil {
			return err
		}
	}
	r.delta.Add(r.state.Apply(event))
	r.lastEventTime = record.Time()
	if r.delta.EventCount == checkpointInterval {
		err = r.checkpointStore.Save(r.delta, nil)
		if err != nil {
			return err
		}
		r.state.EvictArchived(r.delta)
		r.delta = state.NewDelta()
	}
	return r.state.Err()
}

// buildPauseEvents returns the events that follow the backup's in the restored stream. They pause everyone, and revoke the
// console's links and sessions, which may have been used or ended since. Being in the stream, they apply to every service.
func (r *replayer) buildPauseEvents(now time.Time) ([][]byte, Summary, error) {
	summary := Summary{Events: r.state.Position().Seq, LastEventTime: r.lastEventTime, OpenAsks: r.state.CountOpenAsks()}
	summary.RunningJobs, summary.QueuedJobs = r.state.CountAllJobs()
	consoleTokens := map[string][]string{}
	for _, token := range r.state.Global().Tokens.ListAll() {
		switch {
		case token.Use != "":
			consoleTokens[token.For] = append(consoleTokens[token.For], token.ID)
		case token.Expires.IsZero() || token.Expires.After(now):
			summary.Tokens++
		}
	}
	facts := schemas.EventBase{Org: r.state.Global().Org.Version, By: schemas.Operator}
	pause := &schemas.PauseData{EventBase: facts, RestoredTo: r.lastEventTime}
	pause.Content = &schemas.Content{Salt: rand.Text(), Message: "Restored from a backup that ends at " + r.lastEventTime.Format(time.RFC3339) + "."}
	events := []*schemas.Event{
		// A capacity-tracker's term records the time since the backup as downtime, so that it counts against no lease or queue.
		{Source: schemas.CapacityTracker, Kind: schemas.TermStarted, Data: &schemas.TermStartedData{Instance: "restore"}},
		{Source: schemas.Gateway, Kind: schemas.PauseStarted, Data: pause},
	}
	for _, holder := range slices.Sorted(maps.Keys(consoleTokens)) {
		revocation := &schemas.TokenRevokedData{EventBase: facts, Holder: holder, Tokens: consoleTokens[holder]}
		events = append(events, &schemas.Event{Source: schemas.Gateway, Kind: schemas.TokenRevoked, Data: revocation})
	}
	encoded := make([][]byte, len(events))
	for i, event := range events {
		event.ID, event.Time = rand.Text(), now.UTC().Truncate(time.Microsecond)
		change := r.state.Apply(event)
		if change.NoOp != "" {
			return nil, summary, fmt.Errorf("the %s event would have no effect, because %s", event.Kind, change.NoOp)
		}
		data, err := event.Encode()
		if err != nil {
			return nil, summary, err
		}
		encoded[i] = data
	}
	return encoded, summary, nil
}
