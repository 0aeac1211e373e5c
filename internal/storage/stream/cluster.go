package stream

import (
	"context"
	"encoding/json" // NATS's types have time.Duration fields, which only v1 encodes as NATS does.
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/schemas"
)

const (
	// maxPeerInactivity is below the 4 s after which a Raft follower starts an election.
	maxPeerInactivity = 3 * time.Second
	// retryInterval is the delay before an unanswered request is repeated.
	retryInterval = 100 * time.Millisecond
)

var errNoLeader = errors.New("no node replied as the stream's leader with a quorum")

// isFromQuorumLeader reports whether a stream info reply is current. A node that knows no leader replies from its
// own replica, and so does a partitioned leader, for 10 s or more after it was replaced.
func isFromQuorumLeader(cluster *jetstream.ClusterInfo) bool {
	if cluster == nil || cluster.LeaderSince == nil {
		return false
	}
	activeNodes := 1
	for _, peer := range cluster.Replicas {
		if peer.Active > 0 && peer.Active < maxPeerInactivity {
			activeNodes++
		}
	}
	return 2*activeNodes > len(cluster.Replicas)+1
}

// waitForLeaderInfo requests the stream's info until a leader with a quorum replies. It reads
// every reply to each request, because a node that is catching up can always be faster than the leader.
func (l *Log) waitForLeaderInfo(ctx context.Context) (*jetstream.StreamInfo, error) {
	conn := l.js.Conn()
	replies, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer replies.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.
	for ctx.Err() == nil {
		err := conn.PublishRequest(jetstream.DefaultAPIPrefix+"STREAM.INFO."+schemas.StreamName, replies.Subject, nil)
		for err == nil {
			var (
				reply *nats.Msg
				info  jetstream.StreamInfo
			)
			reply, err = replies.NextMsg(retryInterval)
			if err == nil && json.Unmarshal(reply.Data, &info) == nil && isFromQuorumLeader(info.Cluster) {
				return &info, nil
			}
		}
		if !errors.Is(err, nats.ErrTimeout) {
			return nil, err
		}
	}
	return nil, errNoLeader
}
