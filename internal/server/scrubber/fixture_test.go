package scrubber

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/internal/storage/eventlog"
	"github.com/devir-dev/devir/internal/storage/segment"
	"github.com/devir-dev/devir/internal/storage/stream"
	"github.com/devir-dev/devir/internal/testing/eventtest"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/filesearch"
	"github.com/devir-dev/devir/internal/testing/natstest"
	"github.com/devir-dev/devir/schemas"
)

const waitTimeout = 3 * time.Minute

// fixture is an outside NATS server with the stream, and the trails of processes. The test decides what the state says.
type fixture struct {
	t         testing.TB
	conn      *nats.Conn
	js        jetstream.JetStream
	storeDir  string
	generator *eventtest.Generator
	processes []*process

	lastSeq atomic.Uint64
	erased  sync.Map
	expiry  atomic.Pointer[state.Expiry]
}

// process is an audit-writer, and the Source of its Scrubber.
type process struct {
	*fixture
	id, directory string
	trail         *segment.Log
	isLeader      atomic.Bool
	repairCount   atomic.Uint64
	removals      chan Removal
	scrubber      *Scrubber
	stop          func()
}

func newFixture(t testing.TB) *fixture {
	t.Helper()
	f := &fixture{t: t, storeDir: t.TempDir(), generator: eventtest.NewGenerator(1)}
	natsServer, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: -1, NoSigs: true, JetStream: true, StoreDir: f.storeDir, MaxPayload: 8 << 20})
	expect.NoError(t, err)
	natsServer.Start()
	t.Cleanup(natsServer.Shutdown)
	expect.Equal(t, "the server is ready", natsServer.ReadyForConnections(waitTimeout), true)
	f.conn = natstest.Connect(t, natsServer)
	f.expiry.Store(&state.Expiry{})
	_, err = stream.Open(t.Context(), f.conn, 1)
	expect.NoError(t, err)
	f.js, err = jetstream.New(f.conn)
	expect.NoError(t, err)
	return f
}

// addProcess starts a process. The first is the leader. Call it before any event is appended.
func (f *fixture) addProcess(id string) *process {
	f.t.Helper()
	p := &process{fixture: f, id: id, directory: f.t.TempDir(), removals: make(chan Removal, 100)}
	var err error
	p.trail, err = segment.Open(p.directory, segment.Options{})
	expect.NoError(f.t, err)
	p.isLeader.Store(len(f.processes) == 0)
	f.processes = append(f.processes, p)
	p.startScrubber()
	f.t.Cleanup(func() {
		p.stop()
		expect.NoError(f.t, p.trail.Close())
	})
	return p
}

func (p *process) startScrubber() {
	p.t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	var err error
	p.scrubber, err = Open(ctx, Config{
		ProcessID: p.id, ProcessName: "audit-writer", Trail: p.trail, TrailDirectory: p.directory, Source: p,
		Conn: p.conn, StreamConn: p.conn, Replicas: 1, IsLeader: p.isLeader.Load, Logger: slog.New(slog.NewTextHandler(p.t.Output(), nil)),
		Hooks: []func(context.Context, Removal) error{func(_ context.Context, removal Removal) error {
			p.removals <- removal
			return nil
		}},
	})
	expect.NoError(p.t, err)
	var group sync.WaitGroup
	group.Go(func() { p.scrubber.Run(ctx) })
	p.stop = func() {
		cancel()
		group.Wait()
	}
}

func (p *process) GetPosition() uint64    { return p.lastSeq.Load() }
func (p *process) GetRepairCount() uint64 { return p.repairCount.Load() }

func (p *process) ReadExpiry(context.Context) (state.Expiry, error) { return *p.expiry.Load(), nil }

func (p *process) FilterErased(_ context.Context, ids []string) ([]string, error) {
	return slices.DeleteFunc(ids, func(id string) bool {
		_, isErased := p.erased.Load(id)
		return !isErased
	}), nil
}

// appendEvents appends to the stream and every trail, and returns the last sequence.
func (f *fixture) appendEvents(events ...[]byte) uint64 {
	f.t.Helper()
	for _, event := range events {
		decoded, err := schemas.DecodeEvent(event)
		expect.NoError(f.t, err)
		_, err = f.js.Publish(f.t.Context(), decoded.Subject(), event)
		expect.NoError(f.t, err)
	}
	for _, p := range f.processes {
		expect.NoError(f.t, p.trail.Append(events))
		expect.NoError(f.t, p.trail.Sync())
	}
	return f.lastSeq.Add(uint64(len(events)))
}

// addDelegation appends a delegation whose input holds marker, and returns its id and its first event.
func (f *fixture) addDelegation(marker string) (id string, submitted []byte) {
	f.t.Helper()
	id, events := f.generator.GenerateDelegation(600)
	events[0] = bytes.Replace(events[0], []byte(`"text":"`), []byte(`"text":"`+marker), 1)
	f.appendEvents(events...)
	return id, events[0]
}

func encodeRemoval(kind schemas.Kind, id string) []byte {
	return fmt.Appendf(nil, `{"specversion":"1.0","id":"x","source":"/devir/audit-writer","type":%q,"subject":%q,"time":"2027-01-01T00:10:00Z","data":{"from":"planner","to":"writer"}}`, kind.Type(), id)
}

// eraseDelegations appends applied content.erased events, and returns the sequence of the last.
func (f *fixture) eraseDelegations(ids ...string) uint64 {
	f.t.Helper()
	var events [][]byte
	for _, id := range ids {
		f.erased.Store(id, true)
		events = append(events, encodeRemoval(schemas.ContentErased, id))
	}
	return f.appendEvents(events...)
}

func (f *fixture) expireContent(expiry state.Expiry) {
	f.t.Helper()
	f.expiry.Store(&expiry)
	f.appendEvents(encodeRemoval(schemas.ContentExpired, ""))
}

func (f *fixture) waitUntil(description string, condition func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(waitTimeout); !condition(); retry.Sleep(f.t.Context(), 20*time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("timed out waiting until %s", description)
		}
	}
}

// listLagging is WaitForCompliance with a timeout.
func (p *process) listLagging(seq uint64, timeout time.Duration) []string {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), timeout)
	defer cancel()
	lagging, err := p.scrubber.WaitForCompliance(ctx, seq)
	expect.NoError(p.t, err)
	return lagging
}

func (p *process) waitForCompliance(seq uint64) {
	p.t.Helper()
	expect.Equal(p.t, "lagging processes", fmt.Sprint(p.listLagging(seq, waitTimeout)), "[]")
}

// findMarker returns the paths that hold marker in the server's store and in p's trail.
func (p *process) findMarker(marker string) string {
	p.t.Helper()
	return filesearch.ListPaths(p.t, p.storeDir, marker) + filesearch.ListPaths(p.t, p.directory, marker)
}

func (p *process) sealAndWaitForUpload() {
	p.t.Helper()
	expect.NoError(p.t, p.trail.Seal())
	expect.NoError(p.t, p.scrubber.uploader.syncThrough(p.t.Context(), p.lastSeq.Load()))
}

// readRemote returns all events as a process with an empty trail reads them.
func (f *fixture) readRemote() (text string) {
	f.t.Helper()
	expect.NoError(f.t, eventlog.ScanRemote(f.t.Context(), f.conn, 1, f.lastSeq.Load(), func(_ uint64, event []byte) error {
		text += string(event)
		return nil
	}))
	return text
}

func (f *fixture) getStreamState() jetstream.StreamState {
	f.t.Helper()
	events, err := f.js.Stream(f.t.Context(), schemas.StreamName)
	expect.NoError(f.t, err)
	return events.CachedInfo().State
}
