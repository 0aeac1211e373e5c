package natsapi

import (
	"cmp"
	"encoding/json/v2"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/schemas"
)

// The first reply to a system request may be slow. A server that does not reply within nextReplyTimeout of another may be down.
const (
	firstReplyTimeout = 5 * time.Second
	nextReplyTimeout  = 500 * time.Millisecond
)

// serverReply is the envelope of most replies to system requests.
type serverReply[T any] struct {
	Server struct {
		Name string `json:"name"`
	} `json:"server"`
	Data T `json:"data"`
}

// queryServers collects the replies of the NATS servers that answer in time. It fails if none does.
func (c *authCallout) queryServers[T any](endpoint string, request []byte) (replies []T, err error) {
	sub, err := c.systemConn.SubscribeSync(c.systemConn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer sub.Unsubscribe() //nolint:errcheck // It fails only once the connection has closed.
	err = c.systemConn.PublishRequest("$SYS.REQ.SERVER.PING."+endpoint, sub.Subject, request)
	for timeout := firstReplyTimeout; err == nil && len(replies) < c.nodeCount; timeout = nextReplyTimeout {
		var (
			m     *nats.Msg
			reply T
		)
		m, err = sub.NextMsg(timeout)
		if err == nil {
			err, replies = json.Unmarshal(m.Data, &reply), append(replies, reply)
		}
	}
	if len(replies) > 0 && errors.Is(err, nats.ErrTimeout) {
		return replies, nil
	}
	return replies, err
}

// checkSyncAlways fails if a NATS server acknowledges writes before it syncs them.
func (c *authCallout) checkSyncAlways() error {
	replies, err := c.queryServers[serverReply[struct {
		Config struct {
			SyncAlways bool `json:"sync_always"`
		} `json:"config"`
	}]]("JSZ", nil)
	for _, reply := range replies {
		if !reply.Data.Config.SyncAlways {
			return fmt.Errorf("the NATS server %s could lose events that it has acknowledged: set `sync_interval: always` in its jetstream block", reply.Server.Name)
		}
	}
	if err != nil {
		return fmt.Errorf("asking NATS whether it syncs each event: %w", err)
	}
	return nil
}

type connectionList struct {
	Connections []connection `json:"connections"`
}

type connection struct {
	ID   uint64 `json:"cid"`
	User string `json:"authorized_user"`
	// Tags[0] is the id of the token that opened the connection. Internal connections have no tags.
	Tags          []string `json:"tags"`
	Subscriptions []string `json:"subscriptions_list"`
}

func (c *authCallout) listConnections(caller string, withSubscriptions bool) (found []connection, err error) {
	request := fmt.Appendf(nil, `{"user":%q,"subscriptions":%t,"limit":%d}`, caller, withSubscriptions, server.DEFAULT_MAX_CONNECTIONS)
	replies, err := c.queryServers[serverReply[connectionList]]("CONNZ", request)
	for _, reply := range replies {
		found = append(found, reply.Data.Connections...)
	}
	return found, err
}

// connectionLimiter bounds each caller's connections. It counts those accepted, and queries
// the servers for the open ones only when that count reaches the limit.
type connectionLimiter struct {
	mu     sync.Mutex
	counts map[string]int
}

func (c *authCallout) reserveConnection(caller string) error {
	id, job := schemas.SplitCaller(caller)
	limit := c.server.Limits.Connections
	if c.connectionLimiter.tryIncrement(id, limit, -1) {
		return nil
	}
	found, _ := c.listConnections(caller, false)
	if job != "" && len(found) < limit || job == "" && c.connectionLimiter.tryIncrement(id, limit, len(found)) {
		return nil
	}
	return fmt.Errorf("%s has %d connections, which is the limit", caller, limit)
}

// tryIncrement increments the count of id unless it has reached limit. actual, unless negative, first replaces the count.
func (l *connectionLimiter) tryIncrement(id string, limit, actual int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if actual >= 0 {
		l.counts[id] = actual
	}
	if l.counts[id] >= limit {
		return false
	}
	l.counts[id]++
	return true
}

// watchDisconnects cancels the pending takes of each connection that closes, and calls onGatewayLost if it was a gateway's.
func (c *authCallout) watchDisconnects(onGatewayLost func()) error {
	_, err := c.systemConn.Subscribe("$SYS.ACCOUNT."+natsserver.CallersAccount+".DISCONNECT", func(m *nats.Msg) {
		var event struct {
			Client struct {
				User string `json:"user"`
				Name string `json:"name"`
			} `json:"client"`
		}
		if json.Unmarshal(m.Data, &event) != nil {
			return
		}
		if event.Client.User == string(natsserver.GatewayUser) && event.Client.Name == natsserver.GatewayUser.ConnectionName() {
			onGatewayLost()
		}
		c.server.CancelDisconnectedTakes(event.Client.User, func(replySubjects []string) []string {
			return c.filterDisconnected(event.Client.User, replySubjects)
		})
	})
	return cmp.Or(err, c.systemConn.Flush())
}

// generatedInbox matches a subscription below the random token (a NUID) that a NATS client library generates for
// one connection. Any other subscription may be shared, and so does not show that a take's own connection is open.
var generatedInbox = regexp.MustCompile(`^[^.]+\.[0-9A-Za-z]{22}(\.|$)`)

// filterDisconnected returns the reply subjects that may belong to a closed connection of caller.
// If the query fails that is all of them, since a take that ends early loses nothing.
func (c *authCallout) filterDisconnected(caller string, replies []string) []string {
	found, _ := c.listConnections(caller, true)
	for _, conn := range found {
		for _, filter := range conn.Subscriptions {
			if !generatedInbox.MatchString(filter) {
				continue
			}
			replies = slices.DeleteFunc(replies, func(reply string) bool { return server.SubjectsCollide(reply, filter) })
		}
	}
	return replies
}
