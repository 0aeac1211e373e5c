//go:build unix

package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"testing"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/cluster"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

var onePosition = schemas.Request{To: assistant, Skill: "open_position", Input: []byte(`{"count":1}`)}

func TestAnyGatewayAnswersAnyRetry(t *testing.T) {
	s := startCluster(t)
	first, second := s.findLeaderAndStandby(schemas.Gateway)
	requestKey, takeKey := client.Key(rand.Text()), client.Key(rand.Text())
	ask := func(m *cluster.Member) *schemas.Delegation {
		d, err := s.connectToNode(m, scheduler).Delegate(t.Context(), onePosition, requestKey)
		s.RequireNoError(err)
		return d
	}
	take := func(m *cluster.Member) *schemas.Delegation {
		job, err := s.connectToNode(m, assistant).Take(t.Context(), schemas.Take{Wait: schemas.Duration(schemas.MaxWait)}, takeKey)
		s.RequireNoError(err)
		return job
	}
	d, job := ask(first), take(first)
	// Another job is there for a gateway that does not know the key.
	s.WaitForState(s.requestPositions("1"), schemas.Queued)
	first.Kill()
	if again := ask(second); again.ID != d.ID {
		t.Fatalf("the retry made %s beside %s", again.ID, d.ID)
	}
	if again := take(second); again.ID != job.ID || again.Attempt != job.Attempt {
		t.Fatalf("the retry got attempt %d of %s, expected %d of %s", again.Attempt, again.ID, job.Attempt, job.ID)
	}
}

func TestTakeThatWaitsAtBothGatewaysGetsItsJobAtBoth(t *testing.T) {
	s := startCluster(t)
	for range 3 {
		key, jobs := rand.Text(), make(chan *schemas.Delegation, 2)
		for _, m := range s.cluster.ListMembers(schemas.Gateway) {
			worker := s.connectToNode(m, assistant)
			go func() {
				job, _ := worker.Take(t.Context(), schemas.Take{Wait: schemas.Duration(schemas.MaxWait)}, client.Key(key))
				jobs <- job
			}()
		}
		d := s.requestPositions("1")
		for range 2 {
			if job := <-jobs; job == nil || job.ID != d.ID {
				t.Fatalf("the take got %+v, expected %s", job, d.ID)
			}
		}
	}
}

func TestCancelledTakeWaitsAtNoGateway(t *testing.T) {
	s := startCluster(t)
	worker := s.ClientFor(assistant)
	for range 12 {
		ctx, cancel := context.WithCancel(t.Context())
		// A read takes about as long as the take needs to be parked.
		go func() { defer cancel(); _, _ = client.Collect(worker.ListDelegations(ctx, schemas.ListRequest{}), 1) }()
		if job, err := worker.Take(ctx, schemas.Take{Wait: schemas.Duration(schemas.MaxWait)}); job != nil || !errors.Is(err, context.Canceled) {
			t.Fatalf("the take ended with %+v and %v", job, err)
		}
	}
	d := s.requestPositions("1")
	s.WaitForState(d, schemas.Queued)
	s.completeJob(d)
}

func TestCallersAreToldToResendWhenAGatewayDies(t *testing.T) {
	s := startCluster(t)
	conn := s.ConnectNATS(s.GetToken(assistant))
	urged, err := conn.SubscribeSync(schemas.ResendSubject(assistant))
	s.RequireNoError(errors.Join(err, conn.Flush()))
	// A whole delegation gives the subscription time to reach every node.
	s.completeJob(s.requestPositions("1"))
	s.logDuration("callers were told to resend", func() {
		s.cluster.ListMembers(schemas.Gateway)[0].Kill()
		_, err = urged.NextMsgWithContext(proctest.NewWaitContext(t))
	})
	s.RequireNoError(err)
}

func TestPartitionedGatewayServesNoStaleRead(t *testing.T) {
	s := startCluster(t)
	behind, current := s.findLeaderAndStandby(schemas.Gateway)
	reader := s.connectToNode(behind, scheduler)
	s.GetDelegation(scheduler, s.requestPositions("1").ID)
	mend := s.cluster.PartitionMember(behind)
	d, err := s.connectToNode(current, scheduler).Delegate(t.Context(), onePosition)
	s.RequireNoError(err)

	read := make(chan error, 1)
	go func() { _, err := reader.GetDelegation(t.Context(), d.ID); read <- err }()
	servertest.WaitUntil(t, "it has noticed", func() bool { return !behind.IsLeader(t.Context()) })
	mend()
	s.RequireNoError(<-read)
}
