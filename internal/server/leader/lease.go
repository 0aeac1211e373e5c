// Package leader decides when an instance should try to become the leader of a service.
//
// There is no lease record. The leader subscribes to devir.leader.<name> and replies to every probe, and a standby
// acquires the lease when a probe has no subscriber, which detects an exit at once, or no reply within leaseTimeout,
// which detects a frozen process. So two instances can hold a Lease together, and it provides liveness only.
// The holder must fence off its predecessor before it acts: the event loop and the connector begin a term in the
// stream, and the notifier updates its outboxes by compare-and-set. One that finds itself fenced off stops with
// ErrLeadershipLost.
//
// Election runs the acquire, lead, release cycle on a goroutine. The event loop calls Lease.Acquire and
// Lease.Release itself, because it applies events on the same goroutine while it is a standby.
package leader

import (
	"errors"
	"maps"
	"time"

	"github.com/nats-io/nats.go"
)

var (
	// ErrStandby means that another instance replies as the leader.
	ErrStandby = errors.New("another instance is the leader")
	// ErrLeadershipLost means that another instance has fenced off this one's writes.
	ErrLeadershipLost = errors.New("leadership was lost to another instance")
)

const (
	// leaseTimeout is how long a leader may leave probes unanswered before a standby acquires the lease.
	leaseTimeout = 2500 * time.Millisecond
	// probeInterval is the time after which an unanswered probe is repeated.
	probeInterval = 100 * time.Millisecond
	// The server keeps a frozen leader's subscription for up to frozenSubscriptionTTL. For that
	// long after a full leaseTimeout, each further Acquire waits only recheckTimeout.
	frozenSubscriptionTTL = 12 * time.Second
	recheckTimeout        = 500 * time.Millisecond
)

// Lease is one instance's handle on a leadership. It is not safe for concurrent use.
type Lease struct {
	// Conn is a connection to the services' NATS account.
	Conn *nats.Conn
	// Names lists the services that the holder leads. Acquire probes the first, and replies for all.
	Names []string
	// Handlers holds, by subject, the other requests that only the holder serves. It may be nil.
	Handlers map[string]nats.MsgHandler
	// SingleWriter is set if no other instance can exist. Acquire then sends no probe.
	SingleWriter bool

	// subscriptions is empty unless the lease is held.
	subscriptions []*nats.Subscription
	// timedOutAt is when probes last went unanswered for leaseTimeout, or zero if one was answered since.
	timedOutAt time.Time
}

func getProbeSubject(name string) string { return "devir.leader." + name }

// Acquire returns ErrStandby if another instance replies as the leader. Otherwise it subscribes to the probe
// subjects and Handlers. It blocks for up to leaseTimeout, and does nothing if the lease is already held.
func (l *Lease) Acquire() error {
	if len(l.subscriptions) > 0 {
		return nil
	}
	if !l.SingleWriter && l.probeLeader() {
		return ErrStandby
	}
	handlers := map[string]nats.MsgHandler{}
	maps.Copy(handlers, l.Handlers)
	for _, name := range l.Names {
		handlers[getProbeSubject(name)] = func(probe *nats.Msg) { _ = probe.Respond(nil) }
	}
	for subject, handler := range handlers {
		subscription, err := l.Conn.Subscribe(subject, handler)
		if err != nil {
			l.Release()
			return err
		}
		l.subscriptions = append(l.subscriptions, subscription)
	}
	return nil
}

// Release removes the subscriptions that Acquire made, if any.
func (l *Lease) Release() {
	for _, subscription := range l.subscriptions {
		_ = subscription.Unsubscribe() // It fails only on a closed connection.
	}
	l.subscriptions = nil
}

// probeLeader reports whether an instance replies on the probe subject.
func (l *Lease) probeLeader() bool {
	replies, err := l.Conn.SubscribeSync(l.Conn.NewInbox())
	if err != nil {
		return false
	}
	defer replies.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.
	timeout := leaseTimeout
	if time.Since(l.timedOutAt) < frozenSubscriptionTTL {
		timeout = recheckTimeout
	}
	// A probe is lost if the leader exits after receiving it. The next one then fails at once with ErrNoResponders.
	for range timeout / probeInterval {
		err = l.Conn.PublishRequest(getProbeSubject(l.Names[0]), replies.Subject, nil)
		if err == nil {
			_, err = replies.NextMsg(probeInterval)
		}
		if !errors.Is(err, nats.ErrTimeout) {
			break
		}
	}
	if err == nil {
		l.timedOutAt = time.Time{}
	} else if errors.Is(err, nats.ErrTimeout) && timeout == leaseTimeout {
		l.timedOutAt = time.Now()
	}
	return err == nil
}
