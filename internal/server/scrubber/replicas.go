package scrubber

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/internal/server/natsserver"
)

// nodeReplyTimeout is how long requestRaftStates waits for the nodes.
const nodeReplyTimeout = time.Second

// raftState is one node's position in a Raft group.
type raftState struct {
	Committed uint64 `json:"committed"`
	Applied   uint64 `json:"applied"`
}

// waitForReplicas waits until every replica of stream has applied all that was committed before the call.
// Its error names the nodes that have not. A node that does not reply fails it at once.
func waitForReplicas(ctx context.Context, conn *nats.Conn, stream jetstream.Stream) error {
	if stream.CachedInfo().Config.Replicas <= 1 {
		return nil
	}
	cluster, nodes, err := listReplicaNodes(ctx, stream)
	if err != nil {
		return err
	}
	var committed uint64
	isNodeDown, policy := false, waitPolicy
	policy.IsRetryable = func(error) bool { return !isNodeDown }
	return retry.Do(ctx, policy, func() error {
		states, err := requestRaftStates(ctx, conn, cluster.RaftGroup, len(nodes))
		if err != nil {
			return err
		}
		if committed == 0 {
			for _, nodeState := range states {
				committed = max(committed, nodeState.Committed)
			}
		}
		lagging := slices.DeleteFunc(slices.Clone(nodes), func(node string) bool {
			nodeState, hasReplied := states[node]
			isNodeDown = isNodeDown || !hasReplied
			return hasReplied && nodeState.Applied >= committed
		})
		if len(lagging) > 0 {
			return fmt.Errorf("NATS node %s is down or behind", strings.Join(lagging, ", "))
		}
		return nil
	})
}

// listReplicaNodes returns the sorted names of the nodes that store stream.
func listReplicaNodes(ctx context.Context, stream jetstream.Stream) (cluster *jetstream.ClusterInfo, nodes []string, err error) {
	info, err := stream.Info(ctx)
	if err != nil {
		return nil, nil, err
	}
	if info.Cluster == nil || info.Cluster.Leader == "" {
		return nil, nil, fmt.Errorf("the stream %s has no leader", info.Config.Name)
	}
	nodes = []string{info.Cluster.Leader}
	for _, peer := range info.Cluster.Replicas {
		nodes = append(nodes, peer.Name)
	}
	slices.Sort(nodes)
	return info.Cluster, slices.Compact(nodes), nil
}

// requestRaftStates returns the state of group on each node that replies within nodeReplyTimeout, up to nodeCount.
func requestRaftStates(ctx context.Context, conn *nats.Conn, group string, nodeCount int) (map[string]raftState, error) {
	replies, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer replies.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.
	request, err := json.Marshal(map[string]string{"account": natsserver.ServicesAccount, "group": group})
	if err == nil {
		err = conn.PublishRequest(natsserver.RaftStateSubject, replies.Subject, request)
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, nodeReplyTimeout)
	defer cancel()
	states := map[string]raftState{}
	for len(states) < nodeCount {
		message, err := replies.NextMsgWithContext(ctx)
		switch {
		case errors.Is(err, context.DeadlineExceeded):
			return states, nil
		case errors.Is(err, nats.ErrNoResponders):
			return nil, fmt.Errorf("the NATS configuration lacks the import %s: run `devir setup` again, and restart the nodes", natsserver.RaftStateSubject)
		case err != nil:
			return nil, err
		}
		var reply struct {
			Server struct {
				Name string `json:"name"`
			} `json:"server"`
			Accounts map[string]map[string]raftState `json:"data"`
		}
		err = json.Unmarshal(message.Data, &reply)
		if err != nil {
			return nil, fmt.Errorf("decoding a node's Raft state: %w", err)
		}
		if nodeState, isMember := reply.Accounts[natsserver.ServicesAccount][group]; isMember {
			states[reply.Server.Name] = nodeState
		}
	}
	return states, nil
}
