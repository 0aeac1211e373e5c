package engine

import (
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

type emptyArchive struct{ state.Archive }

func (emptyArchive) GetClosed(string) (*state.Delegation, error) { return nil, nil }
func (emptyArchive) GetReceipt(string) (*state.Receipt, error)   { return nil, nil }

type panickingService struct{}

func (panickingService) Name() schemas.Service                      { return schemas.PolicyChecker }
func (panickingService) Decide(*ReadTx, *state.Delegation) Decision { panic("injected") }

type panickingObserver struct{}

func (panickingObserver) Observe(_, _ *state.Delegation) { panic("injected") }

func newRecoveringEngine(c Config) *Engine {
	c.State, c.Orgs = state.Restore(state.Snapshot{}, emptyArchive{}), &OrgCache{}
	c.Rand, c.Recoverer = rand.New(rand.NewPCG(1, 1)), recovery.New(slog.New(slog.DiscardHandler))
	return New(c)
}

// newSubmitOp submits the delegation id, and then panics if panics is set. A failure is recorded in failures.
func newSubmitOp(id string, panics bool, failures map[string]error) Op {
	return Op{Fail: func(err error) { failures[id] = err }, Run: func(tx *Tx) func(*ReadTx) {
		tx.Emit(schemas.Gateway, schemas.RequestSubmitted, id, &schemas.RequestSubmittedData{From: "a", To: "b", Chain: []string{"a"}})
		if panics {
			panic("injected")
		}
		return func(*ReadTx) {}
	}}
}

func TestFillBatchRollsBackOnlyPanickingOp(t *testing.T) {
	e, failures := newRecoveringEngine(Config{}), map[string]error{}
	tx := e.Begin(time.Now())
	executed, _ := tx.FillBatch([]Op{newSubmitOp("before", false, failures), newSubmitOp("bad", true, failures), newSubmitOp("after", false, failures)}, nil)
	expect.Equal(t, "executed op count", len(executed), 2)
	expect.Equal(t, "failure count", len(failures), 1)
	expect.Equal(t, "error of the panicking op", failures["bad"], recovery.ErrPanicked)
	expect.Equal(t, "rolled-back delegation", e.State.Get("bad"), nil)
	pending := tx.Pending()
	expect.Equal(t, "event count", len(pending), 2)
	expect.Equal(t, "last sequence", pending[1].Seq, 2)
	expect.Equal(t, "ByteCount", tx.ByteCount(), len(pending[0].Bytes)+len(pending[1].Bytes))
	expect.NoError(t, e.State.Err())
}

func TestFillBatchRetriesPanickingServiceAfterDelay(t *testing.T) {
	e := newRecoveringEngine(Config{Services: []Service{panickingService{}}})
	tx := e.Begin(time.Now())
	executed, _ := tx.FillBatch([]Op{newSubmitOp("stored", false, map[string]error{})}, nil)
	expect.Equal(t, "executed op count", len(executed), 1)
	expect.Equal(t, "panic count", e.Recoverer.PanicCount(recovery.Service), 1)
	expect.Equal(t, "NextWakeTime", e.NextWakeTime(), tx.Now.Add(panicRetryDelay))
}

func TestEmitFailsStateOnPanicInObserver(t *testing.T) {
	e := newRecoveringEngine(Config{Observers: []Observer{panickingObserver{}}})
	e.Begin(time.Now()).FillBatch([]Op{newSubmitOp("bad", false, map[string]error{})}, nil)
	expect.Equal(t, "State.Err", e.State.Err(), errPanicInApply)
}

// overdueService asks to be called again at the current time.
type overdueService struct{}

func (overdueService) Name() schemas.Service { return schemas.CapacityTracker }
func (overdueService) Decide(v *ReadTx, _ *state.Delegation) Decision {
	return Decision{WakeAt: v.Now}
}

func TestFillBatchPostponesWakeTimeThatDoesNotAdvance(t *testing.T) {
	e := newRecoveringEngine(Config{Services: []Service{overdueService{}}})
	tx := e.Begin(time.Now())
	tx.FillBatch([]Op{newSubmitOp("stored", false, map[string]error{})}, nil)
	expect.Equal(t, "NextWakeTime", e.NextWakeTime(), tx.Now.Add(overdueWakeDelay))
}
