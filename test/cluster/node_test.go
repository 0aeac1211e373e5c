//go:build unix

package cluster

import (
	"errors"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/storage/stream"
	"github.com/devir-dev/devir/internal/testing/cluster"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// connectInternalToNode connects to the stream's account at one node.
func (s testCluster) connectInternalToNode(node *cluster.Member) *nats.Conn {
	s.T.Helper()
	conn, err := s.cluster.ConnectInternal(node)
	s.RequireNoError(err)
	s.T.Cleanup(conn.Close)
	return conn
}

func TestPartitionedStreamLeaderIsReplacedAndNotRead(t *testing.T) {
	s := startCluster(t)
	old, _ := s.findLeaderAndStandby(cluster.NATS)
	log, err := stream.Open(t.Context(), s.connectInternalToNode(old), 3)
	s.RequireNoError(err)
	s.cluster.PartitionMember(old, s.cluster.ListMembers(cluster.NATS)...)
	var d *schemas.Delegation
	s.logDuration("a request was stored", func() { d = s.requestPositions("1") })
	asked := make(chan error, 1)
	go func() { _, err := log.GetLastSeq(t.Context()); asked <- err }()
	for _, gateway := range s.cluster.ListMembers(schemas.Gateway) {
		_, err := s.connectToNode(gateway, scheduler).GetDelegation(t.Context(), d.ID)
		s.RequireNoError(err)
	}
	s.completeJob(d)
	if <-asked == nil {
		t.Fatal("the old leader's word was taken for the stream's head")
	}
}

func TestWorkContinuesWhileTheBusiestNodeIsFrozen(t *testing.T) {
	s := startCluster(t)
	js, err := jetstream.New(s.ConnectInternal(natsserver.ServiceUser))
	s.RequireNoError(err)
	events, err := js.Stream(proctest.NewWaitContext(t), schemas.StreamName)
	s.RequireNoError(err)
	readers := map[string]int{}
	servertest.WaitUntil(t, "the readers are listed", func() bool {
		for consumer := range events.ListConsumers(proctest.NewWaitContext(t)).Info() {
			if consumer.Cluster != nil && consumer.Cluster.Leader != "" {
				readers[consumer.Cluster.Leader]++
			}
		}
		return len(readers) > 0
	})
	node := slices.MaxFunc(s.cluster.ListMembers(cluster.NATS), func(a, b *cluster.Member) int { return readers[a.Name] - readers[b.Name] })
	if readers[node.Name] == 0 {
		t.Fatalf("no node has a reader: %v", readers)
	}
	s.RequireNoError(node.Suspend())
	s.logDuration("a delegation completed", func() { s.completeJob(s.requestPositions("1")) })
}

// openConnections connects a stock client to one node. It stays closed once it has been closed.
func (s testCluster) openConnections(node *cluster.Member, token string) (conn *nats.Conn) {
	s.T.Helper()
	var err error
	servertest.WaitUntil(s.T, "the token is let in at "+node.Name, func() bool {
		conn, err = nats.Connect(node.URL, nats.Token(token), nats.NoReconnect())
		return err == nil
	})
	s.T.Cleanup(conn.Close)
	return conn
}

func TestRevokedTokenLosesItsConnectionsOnEveryNode(t *testing.T) {
	s := startCluster(t)
	revoked, err := s.cluster.Operator.IssueToken(t.Context(), assistant)
	s.RequireNoError(err)
	var ended, kept []*nats.Conn
	for _, node := range s.cluster.ListMembers(cluster.NATS) {
		ended, kept = append(ended, s.openConnections(node, revoked.Text)), append(kept, s.openConnections(node, s.GetToken(assistant)))
	}
	s.logDuration("all were closed", func() {
		_, err := s.cluster.Operator.RevokeToken(t.Context(), revoked.ID)
		s.RequireNoError(err)
		for _, conn := range ended {
			servertest.WaitUntil(t, "the connection is closed", conn.IsClosed)
		}
	})
	for i, node := range s.cluster.ListMembers(cluster.NATS) {
		if _, err := nats.Connect(node.URL, nats.Token(revoked.Text)); err == nil {
			t.Fatalf("%s let the token in again", node.Name)
		}
		s.RequireNoError(kept[i].FlushWithContext(proctest.NewWaitContext(t)))
	}
}

// The node is unreachable when the token is revoked, and every gateway restarts before it returns.
func TestRevokedTokenLosesItsConnectionOnARejoiningNode(t *testing.T) {
	s := startCluster(t)
	present, away := s.findLeaderAndStandby(cluster.NATS)
	token := s.GetToken(assistant)
	near, far := s.openConnections(present, token), s.openConnections(away, token)
	operator := s.connectToNode(present, schemas.Operator)
	mend := s.cluster.PartitionMember(away)
	_, err := operator.RevokeToken(t.Context(), assistant)
	s.RequireNoError(err)
	servertest.WaitUntil(t, "the connection within reach is closed", near.IsClosed)

	gateways := s.cluster.ListMembers(schemas.Gateway)
	for _, gateway := range gateways {
		gateway.Kill()
	}
	s.RequireNoError(errors.Join(gateways[0].Start(proctest.NewWaitContext(t)), far.FlushWithContext(proctest.NewWaitContext(t))))
	mend()
	s.logDuration("it was closed", func() { servertest.WaitUntil(t, "the other connection is closed", far.IsClosed) })
}
