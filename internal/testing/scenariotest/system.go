package scenariotest

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/storage/checkpoint"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/approvalrouter"
	"github.com/devir-dev/devir/services/auditwriter"
	"github.com/devir-dev/devir/services/capacitytracker"
	"github.com/devir-dev/devir/services/gateway"
	"github.com/devir-dev/devir/services/policychecker"
)

// startTime is T+0s.
var startTime = time.Date(2027, time.March, 1, 9, 0, 0, 0, time.UTC)

// maxCommitsPerRun stops services that emit events without end.
const maxCommitsPerRun = 100

// system is one process with all five services, whose commits are stored at once. It runs one case.
type system struct {
	t    *testing.T
	now  time.Time
	rand *rand.Rand
	org  stagedOrg

	store   *checkpoint.Store
	state   *state.State
	engine  *engine.Engine
	checker *policychecker.Checker
	gateway *gateway.Server
	// submitted receives the gateway's ops, from any goroutine.
	submitted chan engine.Op
	// stopped holds the services that the engine does not run.
	stopped map[schemas.Service]bool

	// stream holds every stored event, encoded. unsaved holds the changes since the last checkpoint.
	stream  [][]byte
	unsaved *state.Delta
	// ids[n-1] is the id of the delegation Dn.
	ids       []string
	callCount int
	// conflicting holds event lines to store before the next commit, which is then rolled back.
	conflicting []string
	// commitSizes holds the event count of each commit of the latest command.
	commitSizes []int
	output      []string
	// postponedLoads holds the loads of totals that have not run. It is nil unless loads are postponed.
	postponedLoads []func()
}

func newSystem(t *testing.T) *system {
	checkpoints, err := checkpoint.Open(filepath.Join(t.TempDir(), "checkpoint.db"))
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, checkpoints.Close()) })
	s := &system{
		t: t, now: startTime, rand: rand.New(rand.NewPCG(1, 1)), org: newStagedOrg(), store: checkpoints,
		submitted: make(chan engine.Op, 1), stopped: map[schemas.Service]bool{}, unsaved: state.NewDelta(),
	}
	checkpoints.AttachTrail(s)
	s.state, _, err = checkpoints.Load()
	expect.NoError(t, err)
	s.buildEngine()
	expect.NoError(t, s.applyOrg(true))
	return s
}

// buildEngine creates the gateway and the services that are not stopped, in the order in which the server runs them.
func (s *system) buildEngine() {
	s.checker = s.newChecker()
	services := []engine.Service{capacitytracker.New(s.state), s.checker, approvalrouter.Router{}, auditwriter.Reporter{}}
	services = slices.DeleteFunc(services, func(service engine.Service) bool { return s.stopped[service.Name()] })
	orgs := &engine.OrgCache{}
	s.gateway = gateway.New(gateway.Config{
		SubmitOp: func(op engine.Op) { s.submitted <- op }, Orgs: orgs, Transport: transport{s}, Archive: s.store,
		DiscoverInstances: func() schemas.InstanceList { return schemas.InstanceList{} },
		ScanStream:        s.scanStream, ListLaggingProcesses: func(context.Context, uint64) ([]string, error) { return nil, nil },
		// No long poll is allowed, since it would start a timer on the real clock.
		Limits: gateway.Limits{Rate: gateway.DefaultLimits.Rate},
	})
	s.engine = engine.New(engine.Config{State: s.state, Services: services, Orgs: orgs, Rand: s.rand})
}

// runOps commits ops and the services' events, until the services have nothing more to emit at s.now.
func (s *system) runOps(ops ...engine.Op) error {
	for range maxCommitsPerRun {
		tx := s.engine.Begin(s.now)
		executed, remaining := tx.FillBatch(ops, nil)
		if s.conflicting != nil {
			err := s.loseConflict(tx)
			if err != nil {
				return err
			}
			continue
		}
		// Undo and Redo must restore the state exactly. checkReplay detects it if they do not.
		tx.Suspend()
		tx.Resume()
		for _, event := range tx.Pending() {
			s.storeEvent(event.Change, event.Bytes)
		}
		if len(tx.Pending()) > 0 {
			s.commitSizes = append(s.commitSizes, len(tx.Pending()))
		}
		for _, op := range executed {
			op.Finish(&tx.ReadTx)
		}
		ops = remaining
		if len(ops) == 0 && !s.engine.HasBacklog() {
			return s.state.Err()
		}
	}
	return fmt.Errorf("the services are still busy after %d commits", maxCommitsPerRun)
}

// loseConflict rolls tx back, and stores s.conflicting in its place.
func (s *system) loseConflict(tx *engine.Tx) error {
	for _, event := range tx.Pending() {
		s.printf("rolled back: %s", event.Event.Kind)
	}
	tx.Rollback()
	lines := s.conflicting
	s.conflicting = nil
	return s.appendEvents(lines)
}

// ReadEvent implements state.EventReader.
func (s *system) ReadEvent(seq uint64) ([]byte, error) { return s.stream[seq-1], nil }

func (s *system) storeEvent(change *state.Change, encoded []byte) {
	s.stream = append(s.stream, encoded)
	s.unsaved.Add(change)
	if change.After != nil && change.Before == nil {
		s.ids = append(s.ids, change.After.ID)
	}
	s.output = append(s.output, formatChange(change, s.getName(change.Event.Delegation), decodeJSON(s.t, encoded)))
}

func (s *system) writeCheckpoint() error {
	if s.unsaved.EventCount == 0 {
		return nil
	}
	err := s.store.Save(s.unsaved, nil)
	s.state.EvictArchived(s.unsaved)
	s.state.CompressWaiting()
	s.unsaved = state.NewDelta()
	return errors.Join(err, s.state.Err())
}

// checkReplay applies s.stream to an empty state, and compares the result with s.state.
// It also checks that no event modifies the previous version of its delegation, and that each version can be refolded.
func (s *system) checkReplay() {
	replayed := state.Restore(state.Snapshot{}, emptyArchive{})
	for _, encoded := range s.stream {
		event, err := schemas.DecodeEvent(encoded)
		expect.NoError(s.t, err)
		before := replayed.Get(event.Delegation)
		beforeJSON := encodeJSON(s.t, before)
		change := replayed.Apply(event)
		for _, version := range []*state.Delegation{change.After, change.Root} {
			if version != nil {
				refolded, err := state.Refold(version.AppendRecord(nil), s)
				expect.NoError(s.t, err)
				expect.Equal(s.t, "the refold after "+string(event.Kind), encodeJSON(s.t, refolded), encodeJSON(s.t, version))
			}
		}
		expect.Equal(s.t, "the version that preceded "+string(event.Kind), encodeJSON(s.t, before), beforeJSON)
	}
	expect.Equal(s.t, "global state after a replay", encodeJSON(s.t, replayed.Global()), encodeJSON(s.t, s.state.Global()))
	s.checkReplayWithoutContent()
	for _, id := range s.ids {
		expect.Equal(s.t, s.getName(id)+" after a replay", encodeJSON(s.t, replayed.Get(id)), encodeJSON(s.t, s.state.Get(id)))
	}
}

type emptyArchive struct{}

func (emptyArchive) GetClosed(string) (*state.Delegation, error) { return nil, nil }
func (emptyArchive) GetReceipt(string) (*state.Receipt, error)   { return nil, nil }

// transport drops pushes. Of the forwarded verbs it serves only delegation.explain.
type transport struct{ *system }

func (transport) SendPush(string, gateway.LazyJSON) {}
func (transport) DisconnectRevoked()                {}
func (transport) EnsureMirror()                     {}

func (s transport) ForwardRead(call *gateway.Call) {
	expect.Equal(s.t, "forwarded verb", call.Verb, schemas.VerbExplain)
	var request schemas.ExplainRequest
	expect.NoError(s.t, json.Unmarshal(call.Data, &request))
	tx := &s.engine.Begin(s.now).ReadTx
	viewer, err := access.IdentifyCaller(tx, call.Caller)
	expect.NoError(s.t, err)
	call.Respond(gateway.NewLazyJSON(s.checker.Explain(tx, viewer, request)))
}
