package simulator

import (
	"slices"
	"time"

	"github.com/devir-dev/devir/schemas"
)

// maxClockLag bounds process.clockLag. It is a few steps, so that two processes' commits can have the same time.
const maxClockLag = 8 * stepDuration

// topology is an assignment of services to processes.
type topology struct {
	name string
	// leaders together run each service once, and at least one gateway.
	leaders []role
	// competitors start only as a fault, and then take over the leaders' terms.
	competitors []role
	// maxTxEvents, if set, replaces the production limit, which the few calls of a run seldom reach.
	maxTxEvents int
}

// role is the name and the services of a process.
type role struct {
	name     string
	services []schemas.Service
}

func newServiceRole(name string, service schemas.Service) role {
	return role{name, []schemas.Service{service}}
}

var (
	allInOne          = role{"all-in-one", schemas.Services}
	secondGateway     = newServiceRole("gateway2", schemas.Gateway)
	separateProcesses = []role{
		newServiceRole("checker", schemas.PolicyChecker), newServiceRole("tracker", schemas.CapacityTracker),
		newServiceRole("router", schemas.ApprovalRouter), newServiceRole("auditor", schemas.AuditWriter), newServiceRole("gateway", schemas.Gateway),
	}
)

var topologies = []topology{
	{name: "one process", leaders: []role{allInOne}},
	{name: "one process with small commits", leaders: []role{allInOne}, maxTxEvents: 10},
	{name: "five processes", leaders: separateProcesses},
	{name: "five processes and a second gateway", leaders: slices.Concat(separateProcesses, []role{secondGateway})},
	{name: "one process and a second gateway", leaders: []role{allInOne, secondGateway}},
	{name: "one process and two more gateways", leaders: []role{allInOne, secondGateway, newServiceRole("gateway3", schemas.Gateway)}},
	{name: "one process and a competitor", leaders: []role{allInOne}, competitors: []role{{"competitor", schemas.Services}}},
	{name: "five processes and competitors", leaders: separateProcesses, competitors: []role{
		newServiceRole("checker2", schemas.PolicyChecker), newServiceRole("checker3", schemas.PolicyChecker),
		newServiceRole("tracker2", schemas.CapacityTracker), newServiceRole("router2", schemas.ApprovalRouter),
	}},
}

func (t topology) newProcesses(s *simulation) []*process {
	var all []*process
	for i, r := range slices.Concat(t.leaders, t.competitors) {
		all = append(all, &process{
			sim: s, role: r, disk: newDisk(s.replay), isCompetitor: i >= len(t.leaders), singleWriter: len(t.leaders)+len(t.competitors) == 1,
			clockLag: time.Duration(s.rand.Int64N(int64(maxClockLag/stepDuration))) * stepDuration,
		})
	}
	return all
}

func (r role) hasService(service schemas.Service) bool { return slices.Contains(r.services, service) }
