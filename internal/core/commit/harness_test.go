package commit

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

const instanceID = "self"

var (
	errTimeout  = errors.New("timeout")
	errStandby  = errors.New("standby")
	errDiskFull = schemas.Errorf(schemas.CodeDiskFull, "disk full")
)

// harness drives a Machine by hand against an in-memory stream. Each of its methods supplies
// one input, and expectTrace checks the effects and the op callbacks that followed.
type harness struct {
	t       *testing.T
	machine *Machine
	state   *state.State
	now     Time
	// stream holds the encoded event at each sequence, from 1.
	stream [][]byte
	// lastAppend and lastRead are the latest requests of their kinds.
	lastAppend Append
	lastRead   Read
	trace      []string
	// readyPolls holds the ops that NextReadyOp has yet to return.
	readyPolls []engine.Op
}

// harnessOptions selects the process that a harness runs. It always has a gateway and a capacity-tracker.
type harnessOptions struct {
	singleWriter bool
	// maxTxEvents defaults to the engine's default.
	maxTxEvents int
}

type emptyArchive struct{ state.Archive }

func (emptyArchive) GetClosed(string) (*state.Delegation, error) { return nil, nil }
func (emptyArchive) GetReceipt(string) (*state.Receipt, error)   { return nil, nil }

// idleService has a term, but never emits an event.
type idleService struct{}

func (idleService) Name() schemas.Service { return schemas.CapacityTracker }
func (idleService) Decide(*engine.ReadTx, *state.Delegation) engine.Decision {
	return engine.Decision{}
}

func newEngine(maxTxEvents int, services ...engine.Service) *engine.Engine {
	return engine.New(engine.Config{
		State: state.Restore(state.Snapshot{}, emptyArchive{}), Services: services, Orgs: &engine.OrgCache{},
		Rand: rand.New(rand.NewPCG(1, 1)), MaxTxEvents: maxTxEvents,
	})
}

func newHarness(t *testing.T, options harnessOptions) *harness {
	t.Parallel()
	e := newEngine(options.maxTxEvents, idleService{})
	h := &harness{t: t, state: e.State, now: Time{System: time.Date(2027, time.March, 1, 9, 0, 0, 0, time.UTC)}}
	h.machine = New(Config{Engine: e, InstanceID: instanceID, LongPolls: h, SingleWriter: options.singleWriter})
	return h
}

// newLeader returns a harness whose Machine has begun its term at sequence 1, and is idle.
func newLeader(t *testing.T, options harnessOptions) *harness {
	h := newHarness(t, options)
	h.startCycle()
	h.beginTerm()
	h.startCycle()
	if !options.singleWriter {
		h.completeRead()
	}
	expect.NoError(t, h.machine.WriteErr())
	h.trace = nil
	return h
}

func (h *harness) NextReadyOp(*engine.ReadTx) (op engine.Op, ok bool) {
	if len(h.readyPolls) == 0 {
		return op, false
	}
	op, h.readyPolls = h.readyPolls[0], h.readyPolls[1:]
	return op, true
}

func (h *harness) FailLongPolls(error) { h.addTrace("fail long polls") }

func (h *harness) addTrace(format string, args ...any) {
	h.trace = append(h.trace, fmt.Sprintf(format, args...))
}

// expectTrace compares the lines that were traced since its last call with expected.
func (h *harness) expectTrace(expected ...string) {
	h.t.Helper()
	expect.Equal(h.t, "trace", strings.Join(h.trace, "; "), strings.Join(expected, "; "))
	h.trace = nil
}

// newOp returns an op that calls run, and traces its completion with the sequence of the state that it then sees.
func (h *harness) newOp(name string, run func(*engine.Tx)) engine.Op {
	return engine.Op{
		Fail: func(error) { h.addTrace("fail %s", name) },
		Run: func(tx *engine.Tx) func(*engine.ReadTx) {
			run(tx)
			return func(read *engine.ReadTx) { h.addTrace("finish %s at %d", name, read.State.Position().Seq) }
		},
	}
}

func emitRequest(tx *engine.Tx, id string) {
	tx.Emit(schemas.Gateway, schemas.RequestSubmitted, id, &schemas.RequestSubmittedData{From: "a", To: "b", Chain: []string{"a"}})
}

// newWriteOp returns an op that submits the delegation id, unless that exists.
func (h *harness) newWriteOp(id string) engine.Op {
	return h.newOp(id, func(tx *engine.Tx) {
		if tx.State.Get(id) == nil {
			emitRequest(tx, id)
		}
	})
}

func (h *harness) submitWrites(ids ...string) {
	for _, id := range ids {
		h.machine.Submit(h.newWriteOp(id))
	}
}

func (h *harness) submitRead(name string) { h.machine.Submit(h.newOp(name, func(*engine.Tx) {})) }

func (h *harness) startCycle() {
	h.machine.StartCycle()
	h.runUntilBlocked()
}

// runUntilBlocked calls Ready until it returns nil, and traces each effect.
func (h *harness) runUntilBlocked() {
	for {
		h.now.System = h.now.System.Add(time.Millisecond)
		effect := h.machine.Ready(h.now)
		if effect == nil {
			return
		}
		h.addTrace("%s", formatEffect(effect))
		switch effect := effect.(type) {
		case Append:
			h.lastAppend = effect
		case Read:
			h.lastRead = effect
		case Committed:
			effect.FinishOps()
		}
	}
}

func formatEffect(effect Effect) string {
	flag := func(isSet bool, text string) string {
		if isSet {
			return " " + text
		}
		return ""
	}
	switch e := effect.(type) {
	case AcquireLease:
		return "acquire lease" + flag(e.UseReserve, "from reserve")
	case Read:
		return "read" + flag(e.ToEnd, "to end") + flag(e.ThroughSeq > 0, fmt.Sprint("through ", e.ThroughSeq))
	case Append:
		text := "append"
		for _, message := range e.Messages {
			text += " " + formatMessage(message)
		}
		return text + flag(e.UseReserve, "from reserve")
	case Committed:
		return fmt.Sprint("committed ", len(e.Events)) + flag(e.Pipelined, "pipelined")
	case RolledBack:
		return fmt.Sprint("rolled back ", e.GroupCount)
	case Backoff:
		return "back off " + e.Delay.String()
	case ReleaseLease:
		return "release lease"
	case Faulted:
		return "faulted"
	case RecoveryEnded:
		return "recovery ended" + flag(e.Err != nil, "with error")
	}
	return fmt.Sprintf("%T", effect)
}

// formatMessage returns the id of the message's delegation, or else the kind of its event.
func formatMessage(message Message) string {
	event, err := schemas.DecodeEvent(message.Data)
	switch {
	case err != nil:
		return err.Error()
	case event.Delegation != "":
		return event.Delegation
	}
	return string(event.Kind)
}

func (h *harness) advanceMachine(result Result) {
	h.machine.Advance(result)
	h.runUntilBlocked()
}

// storeAppend adds the messages of lastAppend to the stream, without telling the Machine.
func (h *harness) storeAppend() {
	for _, message := range h.lastAppend.Messages {
		h.stream = append(h.stream, message.Data)
	}
}

func (h *harness) completeAppend() {
	h.storeAppend()
	h.advanceMachine(Result{LastSeq: uint64(len(h.stream))})
}

// completeRead applies the stream up to lastRead.ThroughSeq, or else all of it.
func (h *harness) completeRead() {
	lastSeq := uint64(len(h.stream))
	if h.lastRead.ThroughSeq > 0 {
		lastSeq = h.lastRead.ThroughSeq
	}
	var applyErr error
	for seq := h.state.Position().Seq; seq < lastSeq && applyErr == nil; seq++ {
		event, err := schemas.DecodeEvent(h.stream[seq])
		expect.NoError(h.t, err)
		_, applyErr = h.machine.ApplyStored(event, h.stream[seq])
	}
	h.advanceMachine(Result{Err: applyErr})
}

// beginTerm grants the outstanding AcquireLease, and completes the Read and the Append that follow.
func (h *harness) beginTerm() {
	h.advanceMachine(Result{})
	h.completeRead()
	h.completeAppend()
}

// storeForeignEvents adds the events that emit decides in another process to the stream.
func (h *harness) storeForeignEvents(emit func(*engine.Tx)) {
	tx := newEngine(0).Begin(h.now.System.Add(-time.Hour))
	emit(tx)
	for _, change := range tx.Pending() {
		h.stream = append(h.stream, change.Bytes)
	}
}

func (h *harness) storeForeignRequest(id string) {
	h.storeForeignEvents(func(tx *engine.Tx) { emitRequest(tx, id) })
}

func (h *harness) storeForeignTerm() {
	h.storeForeignEvents(func(tx *engine.Tx) {
		tx.Emit(schemas.CapacityTracker, schemas.TermStarted, "", &schemas.TermStartedData{Instance: "other"})
	})
}
