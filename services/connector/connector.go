// Package connector is the worker of every remote agent. It is one dispatch loop, with a Transport for the agent's protocol.
//
// For each job the loop does this:
//
//  1. Take it, within the agent's capacity. The take event records the intent to send, and the agent's URL.
//  2. Send it, and retry only while it is certain not to have started. An unknown outcome is escalated, so the job becomes stuck.
//     If the protocol is synchronous, renew the lease during the call, abort the call if the attempt ends, and go to step 5.
//  3. Record the id of the remote task, so that a later leader can resume it.
//  4. Follow the task: renew the lease while the server responds, and cancel the task if the attempt ends.
//  5. Submit the result, or decline, fail or escalate the job.
//
// Each gateway process has a Connector, and one of them holds the gateways' term. A take by any other is a no-op event.
// So each attempt is sent at most once, whichever processes fail.
package connector

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync/atomic"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/internal/server/leader"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
	"github.com/devir-dev/devir/services/gateway/inprocess"
)

// Connector runs an agentWorker for each remote agent while it is the leader. Every exported field is required.
type Connector struct {
	Gateway *gateway.Server
	// Lease decides when this instance tries to start a term.
	Lease *leader.Lease
	// NewTransport is called once for each remote agent in each term, and again when its org.Remote changes.
	NewTransport func(agent string, remote org.Remote) Transport
	Logger       *slog.Logger

	org atomic.Pointer[policy.Organisation]
	// workers is keyed by agent id. Only the goroutine of Run uses it.
	workers map[string]*agentWorker
	// globalChanged receives a value after the organisation or a term changes.
	globalChanged <-chan struct{}
}

// Run takes part in the election until ctx is done. Remote tasks continue after that, for the next leader to resume.
// It starts no term before the organisation has a remote agent.
func (c *Connector) Run(ctx context.Context) {
	c.workers = map[string]*agentWorker{}
	c.globalChanged = c.Gateway.SubscribeGlobalChanges(ctx)
	leader.Election{Lease: c.Lease, WaitUntilEligible: c.waitForRemoteAgent, Lead: c.dispatchAsLeader}.Run(ctx)
}

func (c *Connector) waitForRemoteAgent(ctx context.Context) error {
	for {
		snapshot, err := c.Gateway.ReadGlobalState(ctx)
		if err != nil || len(listRemotes(snapshot.Org)) > 0 {
			return err
		}
		select {
		case <-c.globalChanged:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// dispatchAsLeader starts a term, and keeps workers in line with the organisation until ctx is done or another gateway starts a term.
func (c *Connector) dispatchAsLeader(ctx context.Context) error {
	instance := rand.Text()
	snapshot, err := c.Gateway.StartConnectorTerm(ctx, instance)
	if err != nil {
		return err
	}
	c.Logger.Info("sending to remote agents")
	defer c.stopWorkers(nil, nil)
	for snapshot.Global.LeaderTerms[schemas.Gateway].Instance == instance {
		c.org.Store(snapshot.Org)
		c.reconcileWorkers(ctx, instance, listRemotes(snapshot.Org))
		select {
		case <-c.globalChanged:
		case <-ctx.Done():
			return ctx.Err()
		}
		err = retry.Do(ctx, retry.Policy{Interval: retryInterval}, func() error {
			snapshot, err = c.Gateway.ReadGlobalState(ctx)
			return err
		})
		if err != nil {
			return err
		}
	}
	c.Logger.Info("another gateway now sends to remote agents")
	c.stopWorkers(nil, leader.ErrLeadershipLost)
	return leader.ErrLeadershipLost
}

// stopWorkers cancels, with cause, each worker whose remote differs from its entry in keep. It then waits for all of them.
func (c *Connector) stopWorkers(keep map[string]org.Remote, cause error) {
	for id, worker := range c.workers {
		if keep[id] != worker.remote {
			worker.stop(cause)
			delete(c.workers, id)
			defer func() {
				worker.goroutines.Wait()
				worker.transport.Close()
			}()
		}
	}
}

// reconcileWorkers stops and starts workers so that there is exactly one for each entry of desired.
func (c *Connector) reconcileWorkers(ctx context.Context, instance string, desired map[string]org.Remote) {
	c.stopWorkers(desired, nil)
	for id, remote := range desired {
		if c.workers[id] != nil {
			continue
		}
		ctx, stop := context.WithCancelCause(ctx)
		worker := &agentWorker{
			gateway: inprocess.NewClient(c.Gateway, gateway.NewTrustedSession(id)), instance: instance,
			remote: remote, transport: c.NewTransport(id, remote), getPolicy: func() *policy.Policy { return c.org.Load().Policy(id) },
			log: c.Logger.With("agent", id), recoverer: c.Gateway.Recoverer, stop: stop,
		}
		c.workers[id] = worker
		worker.goroutines.Go(func() { worker.run(ctx) })
	}
}

// listRemotes returns the remote agents of o, which may be nil, by id.
func listRemotes(o *policy.Organisation) map[string]org.Remote {
	remotes := map[string]org.Remote{}
	if o != nil {
		for _, agent := range o.Agents() {
			if agent.Remote.URL != "" {
				remotes[agent.ID] = agent.Remote
			}
		}
	}
	return remotes
}
