//go:build unix

package cluster

import (
	"errors"
	"slices"
	"testing"

	"github.com/devir-dev/devir/internal/cli/demo"
	"github.com/devir-dev/devir/internal/core/commit"
	"github.com/devir-dev/devir/internal/storage/stream"
	"github.com/devir-dev/devir/internal/testing/cluster"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/schemas"
)

func TestDemoRunsOnACluster(t *testing.T) {
	s := startCluster(t)
	_, err := demo.Run(t.Context(), demo.Config{URL: s.URL, OperatorToken: s.GetToken(schemas.Operator)})
	s.RequireNoError(err)
}

func TestStandbysTakeOver(t *testing.T) {
	s := startCluster(t)
	for name, harm := range map[string]func(*cluster.Member) error{
		"kill":       func(m *cluster.Member) error { m.Kill(); return nil },
		"clean stop": func(m *cluster.Member) error { return m.Stop(proctest.NewWaitContext(t)) },
		"freeze":     (*cluster.Member).Suspend,
	} {
		s.restoreCluster()
		var leaders, standbys [4]*cluster.Member
		for i := range leaders {
			leaders[i], standbys[i] = s.findLeaderAndStandby(schemas.Services[i])
		}
		s.logDuration("all four took over from a "+name, func() {
			for _, leader := range leaders {
				s.RequireNoError(harm(leader))
			}
			for _, standby := range standbys {
				s.waitForLeader(standby)
			}
		})
		s.completeJob(s.requestPositions("1"))
	}
}

// Each instance resumes with a request that it has not evaluated, and after another instance's term. The first
// resumes while that instance is frozen, so no verdict conflicts with its own. The second resumes beside a running leader.
func TestFrozenLeaderStoresNothingWhenResumed(t *testing.T) {
	s := startCluster(t)
	old, next := s.findLeaderAndStandby(schemas.PolicyChecker)
	s.RequireNoError(old.Suspend())
	s.waitForLeader(next)
	s.RequireNoError(next.Suspend())
	d := s.requestPositions("1")
	before := len(s.ReadEvents())

	s.RequireNoError(old.Resume())
	s.WaitForState(d, schemas.Queued)
	for _, stored := range s.ReadEvents()[before:] {
		if stored.Event.Source != schemas.PolicyChecker {
			continue
		}
		if stored.Event.Kind != schemas.TermStarted {
			t.Fatalf("the deposed leader stored %s without a new term", stored.Event.Kind)
		}
		break
	}

	before = len(s.ReadEvents())
	s.restoreCluster()
	for _, stored := range s.ReadEvents()[before:] {
		if stored.Event.Source == schemas.PolicyChecker && stored.Event.Kind != schemas.TermStarted {
			t.Fatalf("after it woke, the stream got %s", stored.Event.Kind)
		}
	}
	s.completeJob(d)
}

// A leader that froze between deciding and sending has not read the new term, so only the server can stop it.
func TestStreamRefusesWhatADeposedLeaderHadDecided(t *testing.T) {
	s := startCluster(t)
	fence := commit.Fence{Subject: schemas.PolicyChecker.TermSubject()}
	var last stream.StoredEvent
	for _, stored := range s.ReadEvents() {
		if stored.Event.Subject() == fence.Subject {
			last, fence.Seq = stored, stored.Seq
		}
	}
	old, next := s.findLeaderAndStandby(schemas.PolicyChecker)
	old.Kill()
	s.waitForLeader(next)
	log, err := stream.Open(t.Context(), s.cluster.InternalConn, 3)
	s.RequireNoError(err)
	late := commit.Message{Subject: "delegation.request.allowed.a.b", Data: last.Bytes, Fence: fence}
	for _, size := range []int{1, 20} {
		if _, err := log.Append(t.Context(), slices.Repeat([]commit.Message{late}, size)); !errors.Is(err, commit.ErrConflict) {
			t.Fatalf("a commit of %d in the old term gave %v", size, err)
		}
	}
}

func TestStandbySignsWithTheKeyThatItsLeaderRotatedTo(t *testing.T) {
	s := startCluster(t)
	leader, standby := s.findLeaderAndStandby(schemas.AuditWriter)
	rotated, err := s.cluster.Operator.RotateKey(t.Context(), "Routine.")
	s.RequireNoError(err)
	leader.Kill()
	s.waitForLeader(standby)
	key, err := s.cluster.Operator.GetSigningKey(t.Context())
	s.RequireNoError(err)
	if key.Key != rotated.Key {
		t.Fatalf("the standby signs with %s, expected %s", key.Key, rotated.Key)
	}
}
