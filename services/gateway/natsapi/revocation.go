package natsapi

import (
	"cmp"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"golang.org/x/sync/errgroup"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/services/gateway"
)

const (
	revocationScanInterval = time.Second
	// authSettleTime exceeds the NATS server's authorization timeout, so a connection that was being authorised is listed by then.
	authSettleTime = 3 * time.Second
	// A node lists its connections in pages of connectionPageSize, with connectionPageTimeout for each.
	connectionPageSize    = 4096
	connectionPageTimeout = 2 * time.Second
)

// revocationScan is the state of a search for connections with invalid tokens, keyed by node name. A NATS message
// carries no token, so such a connection can make calls until it is closed. A scan therefore lasts until every node is clean.
type revocationScan map[string]*scannedNode

type scannedNode struct {
	firstSeen time.Time
	// isClean is set if a visit at least authSettleTime after firstSeen found no invalid token.
	isClean bool
}

// scheduleRevocationScan restarts the revocationScan. It does not block.
func (c *authCallout) scheduleRevocationScan() {
	select {
	case c.scanRequested <- struct{}{}:
	default:
	}
}

func (c *authCallout) runRevocationScans() {
	var (
		scan  revocationScan
		retry <-chan time.Time
	)
	for {
		select {
		case <-c.closing:
			return
		case <-c.scanRequested:
			scan = revocationScan{}
		case <-retry:
		}
		if err := c.scanNodes(scan); err != nil {
			c.logger.Warn("the scan for connections with revoked tokens failed, and will be retried", "cause", err)
		}
		retry = nil
		if scan.countCleanNodes() < c.nodeCount {
			retry = time.After(revocationScanInterval)
		}
	}
}

func (scan revocationScan) countCleanNodes() (count int) {
	for _, node := range scan {
		if node.isClean {
			count++
		}
	}
	return count
}

// scanNodes visits the nodes that answer and are not yet clean.
func (c *authCallout) scanNodes(scan revocationScan) error {
	present, err := c.queryServers[server.ServerID]("IDZ", nil)
	var visits errgroup.Group
	for _, id := range present {
		now := time.Now()
		node := cmp.Or(scan[id.Name], &scannedNode{firstSeen: now})
		scan[id.Name] = node
		if node.isClean {
			continue
		}
		visits.Go(func() error {
			kicked, err := c.kickRevoked(id.ID)
			node.isClean = err == nil && kicked == 0 && now.Sub(node.firstSeen) >= authSettleTime
			return err
		})
	}
	return errors.Join(err, visits.Wait())
}

// kickRevoked lists a node's connections before it reads the state, so that the state includes every connection's token.
func (c *authCallout) kickRevoked(node string) (kicked int, err error) {
	conns, err := c.listTokenConnections(node)
	if err != nil || len(conns) == 0 {
		return 0, err
	}
	err = c.server.ReadState(func(v *engine.ReadTx) {
		conns = slices.DeleteFunc(conns, func(conn connection) bool { return gateway.MayStayConnected(v, conn.User, conn.Tags[0]) })
	})
	if err != nil {
		return 0, err
	}
	for _, conn := range conns {
		err = cmp.Or(err, c.systemConn.PublishRequest("$SYS.REQ.SERVER."+node+".KICK", c.systemConn.NewInbox(), fmt.Appendf(nil, `{"cid":%d}`, conn.ID)))
	}
	return len(conns), err
}

// listTokenConnections lists the connections that a token has opened at one node.
func (c *authCallout) listTokenConnections(node string) (conns []connection, err error) {
	for {
		request := fmt.Appendf(nil, `{"auth":true,"offset":%d,"limit":%d}`, len(conns), connectionPageSize)
		m, err := c.systemConn.Request("$SYS.REQ.SERVER."+node+".CONNZ", request, connectionPageTimeout)
		if err != nil {
			return nil, err
		}
		var page serverReply[connectionList]
		if err := json.Unmarshal(m.Data, &page); err != nil {
			return nil, err
		}
		conns = append(conns, page.Data.Connections...)
		if len(page.Data.Connections) < connectionPageSize {
			return slices.DeleteFunc(conns, func(conn connection) bool { return len(conn.Tags) == 0 }), nil
		}
	}
}
