//go:build unix

package cluster

import (
	"context"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/devir-dev/devir/internal/testing/subprocess"
	"github.com/devir-dev/devir/schemas"
)

// RecoverAll undoes every partition, Suspend, Stop and Kill, and waits until every service is healthy.
func (c *Cluster) RecoverAll(ctx context.Context) error {
	for _, p := range c.proxies {
		p.clearBlocks()
	}
	for _, members := range c.listStartGroups() {
		var restarts errgroup.Group
		for _, m := range members {
			restarts.Go(func() error { return m.ensureRunning(ctx) })
		}
		if err := restarts.Wait(); err != nil {
			return err
		}
	}
	if c.SingleProcess {
		return nil
	}
	for _, service := range append([]schemas.Service{NATS}, schemas.Services...) {
		if err := subprocess.WaitUntil(ctx, fmt.Sprintf("every %s is healthy", service), func() bool { return c.isServiceHealthy(ctx, service) }); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) isServiceHealthy(ctx context.Context, service schemas.Service) bool {
	switch m := c.ListMembers(service); service {
	case NATS:
		info := c.getStreamClusterInfo(ctx)
		isLagging := func(peer *jetstream.PeerInfo) bool { return !peer.Current || peer.Offline }
		return info.LeaderSince != nil && !slices.ContainsFunc(info.Replicas, isLagging)
	case schemas.Gateway:
		return m[0].IsLeader(ctx) && m[1].IsLeader(ctx)
	default:
		return m[0].IsLeader(ctx) && m[1].IsStandby(ctx) || m[1].IsLeader(ctx) && m[0].IsStandby(ctx)
	}
}
