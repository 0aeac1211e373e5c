package checkpoint

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

// recordingService records the ids that it has evaluated.
type recordingService map[string]bool

func (recordingService) Name() schemas.Service { return schemas.ApprovalRouter }

func (s recordingService) Decide(_ *engine.ReadTx, d *state.Delegation) engine.Decision {
	s[d.ID] = true
	return engine.Decision{}
}

func TestRestartEvaluatesDueAsksFirstAndOthersLater(t *testing.T) {
	const waitingCount = 100
	f := newFixture(t)
	startTime := f.now
	for n := range waitingCount {
		f.submitRequest(strconv.Itoa(n))
		f.openAsk(strconv.Itoa(n))
	}
	f.submitRequest("due", func(data *schemas.RequestSubmittedData) { data.Deadline = startTime.Add(time.Minute).UTC() })
	f.openAsk("due")
	f.saveDelta()
	f.reloadState()

	evaluated := recordingService{}
	e := engine.New(engine.Config{State: f.state, Services: []engine.Service{evaluated}, Orgs: &engine.OrgCache{}, Rand: rand.New(rand.NewPCG(1, 1))})
	e.Begin(startTime).RunBacklog()
	expect.Equal(t, "the last waiting ask is evaluated in the first Tx", evaluated[strconv.Itoa(waitingCount-1)], false)
	expect.Equal(t, "seconds to the next timer", e.NextWakeTime().Sub(startTime).Seconds(), 60)
	e.Begin(startTime.Add(time.Minute)).RunBacklog()
	expect.Equal(t, "the due ask is evaluated at its deadline", evaluated["due"], true)
	for range waitingCount {
		e.Begin(startTime.Add(time.Minute)).RunBacklog()
	}
	expect.Equal(t, "backlog", e.HasBacklog(), false)
	expect.Equal(t, "delegations evaluated", len(evaluated), waitingCount+1)
}
