package commit

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/schemas"
)

// ErrTermLost means that another instance has begun a term for one of this instance's services.
var ErrTermLost = errors.New("another instance has begun a later term")

// ApplyStored applies the stream's next event, whose encoding is data. The driver publishes the returned change in any case.
// An error wraps ErrTermLost. The driver passes it to Advance if a request is outstanding, and otherwise to ReportFault.
func (m *Machine) ApplyStored(event *schemas.Event, data []byte) (engine.EncodedChange, error) {
	change := engine.EncodedChange{Change: m.engine.ApplyCommitted(event), Bytes: data}
	if event.Kind == schemas.TermStarted && m.leading {
		return change, m.checkTerms()
	}
	return change, nil
}

func (m *Machine) readBeforeTerms(Time) {
	m.termIndex = 0
	m.awaitEffect(Read{ToEnd: true}, (*Machine).beginNextTerm)
}

// beginNextTerm appends term.started for the service at termIndex, or starts to lead if every service has its term.
func (m *Machine) beginNextTerm(now Time) {
	if m.termIndex == len(m.engine.Services) {
		m.startLeading(now)
		return
	}
	service := m.engine.Services[m.termIndex].Name()
	m.previousTermSeq = m.engine.State.Global().LeaderTerms[service].Seq
	m.open = &group{tx: m.engine.Begin(now.decisionTime())}
	m.open.tx.Emit(service, schemas.TermStarted, "", &schemas.TermStartedData{Instance: m.config.InstanceID})
	m.appendOpenGroup(now)
}

// checkNewTerm follows the append of beginNextTerm, whether it was committed, or rolled back and read.
func (m *Machine) checkNewTerm(now Time) {
	service := m.engine.Services[m.termIndex].Name()
	term := m.engine.State.Global().LeaderTerms[service]
	switch {
	case term.Seq == m.previousTermSeq:
		m.abortCycle(fmt.Errorf("the stream rejected %s for the %s, whose last term began at sequence %d", schemas.TermStarted, service, term.Seq))
	case term.Instance != m.config.InstanceID:
		m.abortCycle(newTermLostError(service, term.Seq))
	default:
		m.termIndex++
		m.beginNextTerm(now)
	}
}

func (m *Machine) startLeading(now Time) {
	err := cmp.Or(m.engine.State.Err(), m.checkTerms())
	if err != nil {
		m.abortCycle(err)
		return
	}
	// The new terms have credited the time since ops were last served.
	m.leading, m.lastStallCheck = true, now.wallTime()
	m.engine.SetStandby(false)
	if m.mode == modeReserve {
		m.next = (*Machine).continueCycle
		return
	}
	m.emitEffect(RecoveryEnded{PreviousErr: m.writeErr})
	m.writeErr, m.needsFill = nil, true
	m.endCycle()
}

// checkTerms returns an error unless the current term of every service has InstanceID.
func (m *Machine) checkTerms() error {
	for _, service := range m.engine.Services {
		term := m.engine.State.Global().LeaderTerms[service.Name()]
		if term.Instance != m.config.InstanceID {
			return newTermLostError(service.Name(), term.Seq)
		}
	}
	return nil
}

func newTermLostError(service schemas.Service, seq uint64) error {
	return fmt.Errorf("%w for the %s, at sequence %d", ErrTermLost, service, seq)
}

func (m *Machine) stepDown() {
	m.leading = false
	m.engine.SetStandby(true)
	m.emitEffect(ReleaseLease{})
}
