//go:build unix

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/testing/cluster"
	"github.com/devir-dev/devir/internal/testing/subprocess"
	"github.com/devir-dev/devir/schemas"
)

type faultKind string

const (
	kill   faultKind = "kill"
	stop   faultKind = "stop"
	freeze faultKind = "freeze"
	// isolate cuts all of a member's links, and sever only the one to the next NATS node.
	isolate faultKind = "isolate"
	sever   faultKind = "sever"
)

// fault is one failure of one instance of a service, of one NATS node, or of `devir up`.
type fault struct {
	kind    faultKind
	service schemas.Service
	// leader picks the member that leads when its round begins, rather than another.
	leader bool
	// delay counts from the start of the round. A service's leader also stays faulty until its standby has taken over.
	delay, duration time.Duration
}

// buildSchedule draws rounds of faults that overlap. A round affects one instance of a
// service at most, so each keeps an instance, and NATS keeps its quorum.
func buildSchedule(mode Mode, seed uint64, faults int) (rounds [][]fault) {
	r := rand.New(rand.NewPCG(seed, 0))
	if mode == ModeUp {
		return buildUpSchedule(r, faults)
	}
	parts := append([]schemas.Service{cluster.NATS, cluster.NATS, schemas.Gateway}, schemas.Services...)
	for faults > 0 {
		var round []fault
		for size := min(faults, 1+r.IntN(5)); len(round) < size; {
			service := parts[r.IntN(len(parts))]
			if !slices.ContainsFunc(round, func(f fault) bool { return f.service == service }) {
				round = append(round, drawFault(r, service))
			}
		}
		rounds, faults = append(rounds, round), faults-len(round)
	}
	return rounds
}

// buildUpSchedule draws rounds of one fault each. Every four consecutive rounds have each kind.
func buildUpSchedule(r *rand.Rand, faultCount int) (rounds [][]fault) {
	kinds := []faultKind{kill, freeze, kill, stop}
	for index := range faultCount {
		f := fault{kind: kinds[index%len(kinds)], service: cluster.Up, delay: drawDuration(r, 500*time.Millisecond)}
		if f.kind == freeze {
			// Some outlast the 5 seconds after which a caller sends again.
			f.duration = drawDuration(r, 6*time.Second)
		}
		rounds = append(rounds, []fault{f})
	}
	return rounds
}

func drawDuration(r *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(r.Int64N(int64(limit))).Round(time.Millisecond)
}

func drawFault(r *rand.Rand, service schemas.Service) fault {
	harms := []faultKind{kill, kill, stop, freeze, freeze, isolate}
	f := fault{service: service, leader: r.IntN(4) > 0, delay: drawDuration(r, 500*time.Millisecond), duration: drawDuration(r, time.Second)}
	switch service {
	case cluster.NATS:
		// Some outlast an election, which takes 4 to 9 seconds.
		harms, f.leader, f.duration = append(harms, isolate, sever), r.IntN(2) == 0, drawDuration(r, 10*time.Second)
	case schemas.Gateway:
		// Some outlast the 5 seconds after which a caller sends again.
		f.leader, f.duration = r.IntN(2) == 0, drawDuration(r, 6*time.Second)
	}
	f.kind = harms[r.IntN(len(harms))]
	return f
}

// injectedFault is a fault whose target has been selected.
type injectedFault struct {
	fault
	target, other *cluster.Member
	// takeover is how long the standby took to lead, if it had to.
	takeover time.Duration
}

func (f fault) selectTarget(ctx context.Context, c *cluster.Cluster) (*injectedFault, error) {
	if f.service == cluster.Up {
		return &injectedFault{fault: f, target: c.Members[0]}, nil
	}
	target, other, err := c.WaitForLeader(ctx, f.service)
	if !f.leader {
		target, other = other, target
	}
	return &injectedFault{fault: f, target: target, other: other}, err
}

func (s *injectedFault) deposesLeader() bool {
	return s.leader && s.service != cluster.NATS && s.service != schemas.Gateway
}

func (s *injectedFault) String() string {
	if s.leader && s.service != schemas.Gateway {
		return fmt.Sprintf("%s %s*", s.kind, s.target.Name)
	}
	return fmt.Sprintf("%s %s", s.kind, s.target.Name)
}

// injectAndRevert injects the fault, and then reverts it.
func (s *injectedFault) injectAndRevert(ctx context.Context, c *cluster.Cluster) error {
	time.Sleep(s.delay)
	began := time.Now()
	undo, err := s.injectFault(ctx, c)
	if err == nil && s.deposesLeader() {
		err = subprocess.WaitUntil(ctx, s.other.Name+" takes over", func() bool { return s.other.IsLeader(ctx) })
		s.takeover = time.Since(began)
	}
	if err != nil {
		return err
	}
	time.Sleep(s.duration)
	return undo()
}

func (s *injectedFault) injectFault(ctx context.Context, c *cluster.Cluster) (undo func() error, err error) {
	restart := func() error { return s.target.Start(ctx) }
	var from []*cluster.Member
	switch s.kind {
	case kill:
		s.target.Kill()
		return restart, nil
	case stop:
		return restart, s.target.Stop(ctx)
	case freeze:
		return s.target.Resume, s.target.Suspend()
	case sever:
		from = append(from, s.other)
	}
	mend := c.PartitionMember(s.target, from...)
	return func() error { mend(); return nil }, nil
}
