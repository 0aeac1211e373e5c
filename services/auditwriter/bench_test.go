package auditwriter_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/storage/checkpoint"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/storage/segment"
	"github.com/devir-dev/devir/internal/storage/stream"
	"github.com/devir-dev/devir/internal/storage/trail"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/auditwriter"
)

const (
	benchEvents = 1_000_000
	benchBatch  = 20_000
)

// benchFixture is a real archive and a real trail, filled by applying events.
type benchFixture struct {
	*auditwriter.Service
	engine          *engine.Engine
	checkpointStore *checkpoint.Store
	// oldest is the first delegation's ID, and middle a time about halfway through the history.
	oldest string
	middle time.Time
	// appendDuration is the time spent in Trail.Append.
	appendDuration time.Duration
	// saveDuration is the time spent saving the checkpoint, which has delegationCount delegations.
	saveDuration    time.Duration
	delegationCount int
}

// newBenchFixture repeats what a real server stored for a completed delegation and, once in a hundred, for a denied one.
func newBenchFixture(b *testing.B) *benchFixture {
	env := auditEnv{servertest.New(b, servertest.LoadExampleOrg(b, "hiring"))}
	completed, denied := env.newCompletedDelegation().ID, env.newDeniedDelegation().ID
	templates := map[string][]stream.StoredEvent{}
	for _, s := range env.ReadEvents() {
		templates[s.Event.Delegation] = append(templates[s.Event.Delegation], s)
	}
	dir := mustSucceed(datadir.Create(b.TempDir()))
	fixture := &benchFixture{checkpointStore: mustSucceed(checkpoint.Open(dir.CheckpointPath("all")))}
	fixture.engine = engine.New(engine.Config{State: state.Restore(state.Snapshot{}, fixture.checkpointStore), Orgs: &engine.OrgCache{}})
	fixture.Service = &auditwriter.Service{
		Loop: engineLoop{fixture.engine}, Archive: fixture.checkpointStore, Trail: mustSucceed(segment.Open(dir.TrailDirPath("all"), segment.Options{})),
		IssuedSizes: auditwriter.NewIssuedSizes(dir), Keys: mustSucceed(auditwriter.OpenKeyStore(dir)), Logger: slog.Default(),
	}
	fixture.checkpointStore.AttachTrail(fixture.Trail)
	b.Cleanup(func() { env.RequireNoError(fixture.Trail.Close()); env.RequireNoError(fixture.checkpointStore.Close()) })

	var events []*schemas.Event
	for _, s := range templates[""] {
		events = append(events, s.Event)
	}
	start := time.Now().Add(-72 * time.Hour).UTC().Truncate(time.Second)
	fixture.oldest, fixture.middle = schemas.CommandID("0", completed), start.Add(20*time.Hour)
	for n := 0; fixture.engine.State.Position().Seq < benchEvents; n++ {
		id := completed
		fixture.delegationCount++
		if n%100 == 99 {
			id = denied
		}
		events = append(events, cloneEvents(templates[id], strconv.Itoa(n), start.Add(time.Duration(n)*time.Second))...)
		if len(events) >= benchBatch {
			env.RequireNoError(fixture.appendEvents(events))
			events = events[:0]
		}
	}
	return fixture
}

// cloneEvents returns a delegation's events with IDs derived from salt, and the given time.
func cloneEvents(template []stream.StoredEvent, salt string, at time.Time) (events []*schemas.Event) {
	for _, s := range template {
		stored := bytes.ReplaceAll(s.Bytes, []byte(s.Event.Delegation), []byte(schemas.CommandID(salt, s.Event.Delegation)))
		e := mustSucceed(schemas.DecodeEvent(stored))
		if facts := e.Data.Base(); facts.Command != "" {
			facts.Command = schemas.CommandID(salt, facts.Command)
		}
		e.Time = at
		events = append(events, e)
	}
	return events
}

func (fixture *benchFixture) appendEvents(events []*schemas.Event) error {
	delta, stored := state.NewDelta(), make([][]byte, len(events))
	for i, e := range events {
		change := fixture.engine.ApplyCommitted(e)
		if change.NoOp != "" {
			return fmt.Errorf("a %s event is a no-op: %s", e.Kind, change.NoOp)
		}
		delta.Add(change)
		stored[i] = mustSucceed(e.Encode())
	}
	startTime := time.Now()
	err := errors.Join(fixture.Trail.Append(stored), fixture.Trail.Sync())
	if err != nil {
		return err
	}
	fixture.appendDuration += time.Since(startTime)
	defer fixture.engine.State.EvictArchived(delta)
	startTime = time.Now()
	err = fixture.checkpointStore.Save(delta, nil)
	fixture.saveDuration += time.Since(startTime)
	return err
}

func (fixture *benchFixture) writeExport(b *testing.B, w io.Writer, q schemas.ExportRequest) {
	for more := true; more; more = q.After != "" {
		page := mustSucceed(fixture.GetExportPage(b.Context(), auditor, q))
		mustSucceed(io.WriteString(w, page.Lines))
		q.After = page.Next
	}
}

// BenchmarkMillionEvents measures the audit-writer at a million events, excluding the NATS round trip.
func BenchmarkMillionEvents(b *testing.B) {
	fixture := newBenchFixture(b)
	size := fixture.Trail.LastSeq()
	b.Logf("%d events, appended to the trail at %.0f events/s", size, float64(size)/fixture.appendDuration.Seconds())
	b.Run("checkpoint/load", func(b *testing.B) {
		for b.Loop() {
			if _, _, err := fixture.checkpointStore.Load(); err != nil {
				b.Fatal(err)
			}
		}
		b.ReportMetric(float64(mustSucceed(os.Stat(fixture.checkpointStore.Path())).Size())/float64(fixture.delegationCount), "file-B/delegation")
		b.ReportMetric(float64(size)/fixture.saveDuration.Seconds(), "saved-events/s")
	})
	fixture.benchmarkPages(b)
	b.Run("export/one", func(b *testing.B) {
		for b.Loop() {
			fixture.writeExport(b, io.Discard, schemas.ExportRequest{Delegation: fixture.oldest})
		}
	})
	b.Run("events", func(b *testing.B) {
		for b.Loop() {
			for after := uint64(0); after < size; {
				page := mustSucceed(fixture.GetEventsPage(b.Context(), auditor, schemas.EventsRequest{After: after}))
				mustSucceed(schemas.Marshal(page))
				after += uint64(len(page.Events))
			}
		}
		b.ReportMetric(float64(size)*float64(b.N)/b.Elapsed().Seconds(), "events/s")
	})
	b.Run("verify", func(b *testing.B) { fixture.benchmarkVerify(b) })
}

func (fixture *benchFixture) benchmarkPages(b *testing.B) {
	for _, c := range []struct {
		name, caller string
		filter       schemas.Filter
		records      int
	}{
		{"agent", auditor, schemas.Filter{Agent: worker}, schemas.DefaultPageSize},
		{"rare", observer, schemas.Filter{Agent: worker, State: schemas.Denied}, schemas.DefaultPageSize},
		{"old", observer, schemas.Filter{Agent: worker, Skill: "open_position", Until: fixture.middle}, schemas.DefaultPageSize},
		{"none", auditor, schemas.Filter{Skill: "open_position", State: schemas.Denied}, 0},
	} {
		b.Run("page/"+c.name, func(b *testing.B) {
			for b.Loop() {
				page := mustSucceed(schemas.Marshal(mustSucceed(fixture.ListRecords(b.Context(), c.caller, schemas.ListRequest{Filter: c.filter}))))
				if got := bytes.Count(page, []byte(`"cursor"`)); got != c.records {
					b.Fatalf("got %d records, expected %d", got, c.records)
				}
			}
		})
	}
}

func (fixture *benchFixture) benchmarkVerify(b *testing.B) {
	file := mustSucceed(os.Create(filepath.Join(b.TempDir(), "export.jsonl")))
	defer file.Close()
	fixture.writeExport(b, file, schemas.ExportRequest{})
	keys := mustSucceed(trail.ParseKeys(mustSucceed(fixture.GetSigningKey(b.Context(), auditor, struct{}{})).Key))
	var events int64
	var live []uint64
	for b.Loop() {
		mustSucceed(file.Seek(0, io.SeekStart))
		events += mustSucceed(trail.VerifyExport(&heapSampler{Reader: file, live: &live}, keys, nil)).Events
	}
	b.ReportMetric(float64(events)/b.Elapsed().Seconds(), "events/s")
	b.ReportMetric(float64(slices.Max(live)-live[0])/(1<<20), "MB-of-heap-growth")
}

// heapSampler samples the live heap size on every 500th read.
type heapSampler struct {
	io.Reader
	reads int
	live  *[]uint64
}

func (w *heapSampler) Read(fixture []byte) (int, error) {
	w.reads++
	if w.reads%500 == 1 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		*w.live = append(*w.live, stats.HeapAlloc)
	}
	return w.Reader.Read(fixture)
}
