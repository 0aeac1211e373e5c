//go:build unix

// Package cluster runs a Devir cluster on loopback, as real processes: three NATS nodes and two
// instances of each service. It can kill and suspend them, and partition the network between them.
// With Config.SingleProcess, the only member is `devir up`.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/server/app"
	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/testing/subprocess"
	"github.com/devir-dev/devir/schemas"
)

// NATS is the Member.Service of the NATS nodes.
const NATS schemas.Service = "nats"

// Up is the Member.Service of `devir up`.
const Up schemas.Service = "up"

const nodeCount = 3

// RetryTimeout is how long a client should retry a call, so that it outlasts an election on a loaded machine.
const RetryTimeout = 2 * time.Minute

// Config configures a Cluster.
type Config struct {
	// BinDir holds the programs from subprocess.BuildPrograms. DataDir is the directory that `devir setup` would write.
	BinDir, DataDir string
	Org             policy.Files
	// EnablePartitions puts a proxy between each pair of members, which PartitionMember needs. The default is false.
	EnablePartitions bool
	// SingleProcess runs `devir up` as the only member, and ignores EnablePartitions. The default is false.
	SingleProcess bool
}

// Cluster is a set of running members.
type Cluster struct {
	Config
	Members []*Member
	// URL lists the nodes' client URLs, separated by commas.
	URL string
	// Operator is a client with the operator's token. InternalConn is connected to the stream's account.
	Operator     *client.Client
	InternalConn *nats.Conn

	proxies        []*proxy
	refusingSocket *os.File
}

// Start starts a Cluster, and returns once every member is ready and config.Org is applied.
func Start(ctx context.Context, config Config) (*Cluster, error) {
	c := &Cluster{Config: config}
	if err := c.startMembers(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) startMembers(ctx context.Context) error {
	setUp := c.setUpMembers
	if c.SingleProcess {
		setUp = c.setUpSingleProcess
	}
	if err := setUp(); err != nil {
		return err
	}
	for _, members := range c.listStartGroups() {
		var starts errgroup.Group
		for _, m := range members {
			starts.Go(func() error { return m.Start(ctx) })
		}
		if err := starts.Wait(); err != nil {
			return err
		}
	}
	if err := c.connectClients(); err != nil {
		return err
	}
	_, err := c.Operator.ApplyOrg(ctx, c.Org, "")
	return err
}

// listStartGroups returns the NATS nodes, and then the members that need them.
func (c *Cluster) listStartGroups() [][]*Member {
	nodes := c.ListMembers(NATS)
	return [][]*Member{nodes, c.Members[len(nodes):]}
}

func (c *Cluster) setUpSingleProcess() error {
	natsAddress, natsErr := subprocess.FindFreeAddress()
	httpAddress, httpErr := subprocess.FindFreeAddress()
	c.URL = "nats://" + natsAddress
	c.Members = []*Member{{
		Name: string(Up), Service: Up, URL: "http://" + httpAddress, binDir: c.BinDir, program: subprocess.Devir,
		args: []string{"up", "--data", c.DataDir, "--nats-listen", natsAddress, "--http-listen", httpAddress},
	}}
	return errors.Join(natsErr, httpErr)
}

// setUpMembers writes c.DataDir, and fills c.Members with the nodes and then the instances.
func (c *Cluster) setUpMembers() (err error) {
	addresses := make([]string, 2*nodeCount+2*len(schemas.Services))
	for i := range addresses {
		if addresses[i], err = subprocess.FindFreeAddress(); err != nil {
			return err
		}
	}
	plan, addresses := app.DeploymentPlan{DataDir: c.DataDir, Listen: addresses[:nodeCount], RouteListen: addresses[nodeCount : 2*nodeCount]}, addresses[2*nodeCount:]
	layout, err := app.WriteDeployment(plan)
	if err != nil {
		return err
	}
	c.URL = layout.NATSURL
	for i, config := range layout.NATSConfigs {
		name := strings.TrimSuffix(filepath.Base(config), ".conf")
		c.Members = append(c.Members, &Member{
			Name: name, Service: NATS, URL: "nats://" + plan.Listen[i], binDir: c.BinDir, program: subprocess.NATSServer, args: []string{"-c", config},
		})
	}
	for i, listen := range addresses {
		service, instance := schemas.Services[i/2], string(rune('a'+i%2))
		c.Members = append(c.Members, &Member{
			Name: string(service) + "-" + instance, Service: service, URL: "http://" + listen, binDir: c.BinDir, program: subprocess.Devir,
			args: []string{"run", string(service), "--data", layout.ServiceDirs[service], "--instance", instance, "--http-listen", listen},
		})
	}
	if c.EnablePartitions {
		return c.insertProxies(plan, layout)
	}
	return nil
}

func (c *Cluster) connectClients() error {
	dir, err := datadir.Open(c.DataDir)
	if err != nil {
		return err
	}
	if c.InternalConn, err = c.connectInternalURL(c.URL); err != nil {
		return err
	}
	c.Operator, err = client.Connect(client.Config{URL: c.URL, Token: dir.Secrets.OperatorToken(), Patience: RetryTimeout})
	return err
}

// ConnectInternal returns a connection like InternalConn that is pinned to node.
func (c *Cluster) ConnectInternal(node *Member) (*nats.Conn, error) {
	return c.connectInternalURL(node.URL)
}

func (c *Cluster) connectInternalURL(url string) (*nats.Conn, error) {
	dir, err := datadir.Open(c.DataDir)
	if err != nil {
		return nil, err
	}
	dialer, err := natsserver.NewDialer(dir)
	if err != nil {
		return nil, err
	}
	dialer.URL = url
	return dialer.Connect(natsserver.ServiceUser)
}

// ListMembers returns the members that run service.
func (c *Cluster) ListMembers(service schemas.Service) []*Member {
	return slices.DeleteFunc(slices.Clone(c.Members), func(m *Member) bool { return m.Service != service })
}

// WaitForLeader waits until service has a leader, and returns it and another member of service.
// For NATS that is the stream's leader, and for the gateway the first instance that is ready.
func (c *Cluster) WaitForLeader(ctx context.Context, service schemas.Service) (leader, other *Member, err error) {
	members, leaderIndex := c.ListMembers(service), -1
	err = subprocess.WaitUntil(ctx, fmt.Sprintf("the %s has a leader", service), func() bool {
		isLeader := func(m *Member) bool { return m.IsLeader(ctx) }
		if service == NATS {
			name := c.getStreamClusterInfo(ctx).Leader
			isLeader = func(m *Member) bool { return m.Name == name }
		}
		leaderIndex = slices.IndexFunc(members, isLeader)
		return leaderIndex >= 0
	})
	if err != nil {
		return nil, nil, err
	}
	return members[leaderIndex], members[(leaderIndex+1)%len(members)], nil
}

// getStreamClusterInfo returns the stream's replication state as any node reports it, or the zero value if none replies.
func (c *Cluster) getStreamClusterInfo(ctx context.Context) (info jetstream.ClusterInfo) {
	js, err := jetstream.New(c.InternalConn)
	if err != nil {
		return info
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	s, err := js.Stream(ctx, schemas.StreamName)
	if err != nil || s.CachedInfo().Cluster == nil {
		return info
	}
	return *s.CachedInfo().Cluster
}

// CheckCrashes returns an error for each member that has exited without Kill or Stop.
func (c *Cluster) CheckCrashes() (err error) {
	for _, m := range c.Members {
		err = errors.Join(err, m.checkCrash())
	}
	return err
}

// Close closes the clients and the proxies, and kills every member.
func (c *Cluster) Close() {
	if c.Operator != nil {
		c.Operator.Close()
	}
	if c.InternalConn != nil {
		c.InternalConn.Close()
	}
	for _, m := range slices.Backward(c.Members) {
		m.Kill()
	}
	for _, p := range c.proxies {
		p.close()
	}
	_ = c.refusingSocket.Close() // It is nil without EnablePartitions.
}
