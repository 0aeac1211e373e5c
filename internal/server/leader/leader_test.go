package leader

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/natstest"
)

const serviceName = "policy-checker"

// newLeasePair returns two instances' leases on serviceName. They share a
// connection, so the server sees their subscriptions and probes in program order.
func newLeasePair(t *testing.T) (first, second *Lease) {
	t.Helper()
	t.Parallel()
	conn := natstest.Connect(t, natstest.StartServer(t))
	return &Lease{Conn: conn, Names: []string{serviceName}}, &Lease{Conn: conn, Names: []string{serviceName}}
}

// startElection runs election until stop is called or the test ends.
func startElection(t *testing.T, election Election) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	group.Go(func() { election.Run(ctx) })
	stop = func() {
		cancel()
		group.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func TestLeaseIsExclusiveUntilReleased(t *testing.T) {
	first, second := newLeasePair(t)
	expect.NoError(t, first.Acquire())
	expect.NoError(t, first.Acquire())
	expect.Equal(t, "Acquire by the standby", second.Acquire(), ErrStandby)
	first.Release()
	expect.NoError(t, second.Acquire())
	expect.Equal(t, "Acquire by the previous holder", first.Acquire(), ErrStandby)
}

func TestLeaseRepliesForEveryName(t *testing.T) {
	first, second := newLeasePair(t)
	first.Names = []string{"capacity-tracker", serviceName}
	expect.NoError(t, first.Acquire())
	expect.Equal(t, "Acquire by the standby", second.Acquire(), ErrStandby)
}

func TestLeaseOfSingleWriterIgnoresOtherHolder(t *testing.T) {
	first, second := newLeasePair(t)
	expect.NoError(t, first.Acquire())
	second.SingleWriter = true
	expect.NoError(t, second.Acquire())
}

func TestLeaseServesHandlersOnlyWhileHeld(t *testing.T) {
	lease, _ := newLeasePair(t)
	lease.Handlers = map[string]nats.MsgHandler{"query": func(request *nats.Msg) { _ = request.Respond(nil) }}
	sendQuery := func() error {
		_, err := lease.Conn.Request("query", nil, time.Minute)
		return err
	}
	expect.Equal(t, "query before Acquire", sendQuery(), nats.ErrNoResponders)
	expect.NoError(t, lease.Acquire())
	expect.NoError(t, sendQuery())
	lease.Release()
	expect.Equal(t, "query after Release", sendQuery(), nats.ErrNoResponders)
}

func TestLeaseWaitsFullTimeoutForFrozenLeaderOnlyOnce(t *testing.T) {
	lease, _ := newLeasePair(t)
	frozenLeader, err := lease.Conn.SubscribeSync(getProbeSubject(serviceName))
	expect.NoError(t, err)
	totalProbes := 0
	for _, timeout := range []time.Duration{leaseTimeout, recheckTimeout} {
		expect.NoError(t, lease.Acquire())
		lease.Release()
		expect.NoError(t, lease.Conn.Flush())
		pendingProbes, _, err := frozenLeader.Pending()
		expect.NoError(t, err)
		expect.Equal(t, "probe count", pendingProbes-totalProbes, int(timeout/probeInterval))
		totalProbes = pendingProbes
	}
}

func TestElectionLeadsAfterHolderReleases(t *testing.T) {
	holder, lease := newLeasePair(t)
	expect.NoError(t, holder.Acquire())
	stopErrs, leading := make(chan error, 100), make(chan struct{})
	stop := startElection(t, Election{
		Lease:  lease,
		OnStop: func(err error) { stopErrs <- err },
		Lead: func(ctx context.Context) error {
			close(leading)
			<-ctx.Done()
			return ctx.Err()
		},
	})
	expect.Equal(t, "error of the first attempt", <-stopErrs, ErrStandby)
	holder.Release()
	<-leading
	expect.Equal(t, "Acquire while Lead runs", holder.Acquire(), ErrStandby)
	stop()
	expect.NoError(t, holder.Acquire())
}

func TestElectionReleasesLeaseAndRetriesAfterLeadFails(t *testing.T) {
	other, lease := newLeasePair(t)
	stopErrs, acquireErrs := make(chan error, 100), make(chan error, 100)
	startElection(t, Election{
		Lease: lease,
		Lead:  func(context.Context) error { return ErrLeadershipLost },
		OnStop: func(err error) {
			stopErrs <- err
			acquireErrs <- other.Acquire()
			other.Release()
		},
	})
	for range 2 {
		expect.Equal(t, "error of the attempt", <-stopErrs, ErrLeadershipLost)
		expect.NoError(t, <-acquireErrs)
	}
}

func TestElectionDoesNotAcquireLeaseWhileIneligible(t *testing.T) {
	other, lease := newLeasePair(t)
	waiting := make(chan struct{})
	startElection(t, Election{
		Lease: lease,
		WaitUntilEligible: func(ctx context.Context) error {
			close(waiting)
			<-ctx.Done()
			return ctx.Err()
		},
		Lead: func(context.Context) error {
			t.Error("Lead was called while the instance was ineligible")
			return nil
		},
	})
	<-waiting
	expect.NoError(t, other.Acquire())
}
