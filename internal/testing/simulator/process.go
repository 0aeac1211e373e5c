package simulator

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/devir-dev/devir/internal/core/commit"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/approvalrouter"
	"github.com/devir-dev/devir/services/auditwriter"
	"github.com/devir-dev/devir/services/capacitytracker"
	"github.com/devir-dev/devir/services/gateway"
	"github.com/devir-dev/devir/services/policychecker"
)

// process is one Devir process, across its restarts.
type process struct {
	role
	sim  *simulation
	disk *disk
	// isCompetitor is set for one of topology.competitors, and singleWriter if the topology has no other process.
	isCompetitor, singleWriter bool
	// clockLag is how far the process's clock is behind simulation.now.
	clockLag   time.Duration
	startCount int
	// volatileState is nil while the process is down.
	*volatileState
}

// volatileState is the part of a process that a crash loses. It corresponds to eventloop.Loop.
type volatileState struct {
	instanceID string
	state      *state.State
	engine     *engine.Engine
	machine    *commit.Machine
	clock      *processClock
	// checker is unused unless the process runs the policy-checker.
	checker *policychecker.Checker
	// gateway is nil unless the process runs the gateway.
	gateway *gateway.Server
	// openCalls holds the calls that gateway has received and not answered, oldest first.
	openCalls []*openCall
	// isPublishing is set during gateway.OnCommitted.
	isPublishing bool

	// pendingAppend is the machine's outstanding Append, or nil.
	pendingAppend *inflightAppend
	// started is set once the first terms have begun, and hasLostTerm once a competitor has replaced one.
	started, hasLostTerm bool

	// frozen keeps the process from running. partitioned is set while it believes that callers cannot reach a gateway.
	frozen, partitioned bool
	// outageErr, if set, is errStreamUnavailable or errDiskFull, and fails the machine's requests.
	outageErr error

	// unsaved holds the changes that disk lacks. saved, if set, holds those that disk has and state has yet to evict.
	unsaved, saved *state.Delta
}

func (p *process) start() {
	s := p.sim
	restored, err := p.disk.restoreState()
	s.recordError(err)
	p.startCount++
	s.addCountIf(restored.Position().Seq > 0, "restart from a checkpoint")
	s.logf("%s starts from sequence %d", p.name, restored.Position().Seq)
	p.volatileState = &volatileState{
		instanceID: fmt.Sprint(p.name, "/", p.startCount), state: restored, clock: &processClock{now: p.now},
		checker: policychecker.New(p.disk), unsaved: state.NewDelta(),
	}
	engineConfig := engine.Config{
		State: restored, Services: p.newServices(), Orgs: &engine.OrgCache{}, Rand: rand.New(rand.NewPCG(s.rand.Uint64(), 0)),
		MaxTxEvents: s.topology.maxTxEvents,
	}
	commitConfig := commit.Config{InstanceID: p.instanceID, SingleWriter: p.singleWriter}
	if p.hasService(schemas.Gateway) {
		p.gateway = gateway.New(gateway.Config{
			SubmitOp: func(op engine.Op) { p.machine.Submit(op) }, Orgs: engineConfig.Orgs, Transport: transport{s},
			Archive: p.disk, NewForkServices: p.newForkServices, LongPollClock: p.clock,
		})
		engineConfig.Observers, commitConfig.LongPolls = []engine.Observer{p.gateway}, countingLongPolls{p.gateway, s}
	}
	p.engine = engine.New(engineConfig)
	commitConfig.Engine = p.engine
	p.machine = commit.New(commitConfig)
	s.recordError(s.replay.compareState(p))
}

// newServices returns the process's services, in the order that package app uses.
func (p *process) newServices() (services []engine.Service) {
	all := []engine.Service{capacitytracker.New(p.state), p.checker, approvalrouter.Router{}, auditwriter.Reporter{}}
	for _, service := range all {
		if p.hasService(service.Name()) {
			services = append(services, service)
		}
	}
	return services
}

// stop kills the process. The messages that it has sent may still be stored.
func (p *process) stop() {
	if p.pendingAppend != nil {
		p.pendingAppend.timeOut()
	}
	p.volatileState = nil
}

func (p *process) isUp() bool { return p.volatileState != nil }

func (p *process) now() time.Time { return p.sim.now.Add(-p.clockLag) }

func (p *process) getAppliedSeq() uint64 { return p.state.Position().Seq }

// cacheCurrentOrg gives the engine the shared compiled organisation, so that it does not compile its own.
func (p *process) cacheCurrentOrg() {
	if variant := findOrgVariant(p.state.Global().Org.Digest); variant != nil {
		p.engine.Orgs.Put(variant.digest, variant.Organisation)
	}
}

// stepCheckpoint takes the next of a checkpoint's two steps: write to disk, then evict from state.
func (p *process) stepCheckpoint() {
	switch {
	case p.saved != nil && p.machine.IsIdle():
		p.state.EvictArchived(p.saved)
		p.state.CompressWaiting()
		p.sim.recordError(compareSummaries(p))
		p.saved = nil
	case p.saved == nil && p.unsaved.EventCount > 0:
		p.sim.logf("%s writes a checkpoint at sequence %d", p.name, p.unsaved.Position.Seq)
		p.sim.recordError(p.disk.saveDelta(p.unsaved))
		p.saved, p.unsaved = p.unsaved, state.NewDelta()
		// Subtotals are updated only sometimes, so that a restart finds events to read after them.
		if at := p.saved.Position.Seq; at%4 == 0 && p.disk.org.Version > 0 {
			org, err := p.engine.Orgs.GetOrCompile(p.disk.org)
			p.sim.recordError(err)
			p.sim.recordError(policychecker.UpdateSubtotals(context.Background(), p.disk, org, at, p.now()))
		}
	}
}
