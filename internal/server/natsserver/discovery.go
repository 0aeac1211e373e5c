package natsserver

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/schemas"
)

// discoverySubject is the subject in ServicesAccount on which every process replies with its instances.
const discoverySubject = "devir.roll"

// The number of replies is unknown, so DiscoverInstances collects them for
// discoveryMinWait, and for up to discoveryMaxWait while a service has no active instance.
const (
	discoveryMinWait = 250 * time.Millisecond
	discoveryMaxWait = 1500 * time.Millisecond
)

// ServeDiscovery replies to discovery requests with the result of listLocal, until conn is closed.
func ServeDiscovery(conn *nats.Conn, listLocal func() []schemas.Instance) error {
	_, err := conn.Subscribe(discoverySubject, func(msg *nats.Msg) {
		if data, err := schemas.Marshal(listLocal()); err == nil {
			_ = msg.Respond(data) // Without a reply, the requester omits this process.
		}
	})
	return err
}

// DiscoverInstances lists the instances that reply. A frozen or partitioned one is omitted.
func DiscoverInstances(ctx context.Context, conn *nats.Conn) (instances []schemas.Instance) {
	replies, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil
	}
	defer replies.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.
	if conn.PublishRequest(discoverySubject, replies.Subject, nil) != nil {
		return nil
	}
	for start := time.Now(); ; {
		timeout := discoveryMinWait
		if len(FindMissingServices(instances)) > 0 {
			timeout = discoveryMaxWait
		}
		waitCtx, cancel := context.WithDeadline(ctx, start.Add(timeout))
		msg, err := replies.NextMsgWithContext(waitCtx)
		cancel()
		if err != nil {
			slices.SortFunc(instances, compareInstances)
			return instances
		}
		var reply []schemas.Instance
		if json.Unmarshal(msg.Data, &reply) == nil {
			instances = append(instances, reply...)
		}
	}
}

// FindMissingServices lists the services that have no active instance in instances.
func FindMissingServices(instances []schemas.Instance) []schemas.Service {
	return slices.DeleteFunc(slices.Clone(schemas.Services), func(service schemas.Service) bool {
		return slices.ContainsFunc(instances, func(i schemas.Instance) bool { return i.Service == service && i.State.IsActive() })
	})
}

func compareInstances(a, b schemas.Instance) int {
	return cmp.Or(
		cmp.Compare(slices.Index(schemas.Services, a.Service), slices.Index(schemas.Services, b.Service)),
		cmp.Compare(a.Host, b.Host), cmp.Compare(a.Name, b.Name), cmp.Compare(a.PID, b.PID),
	)
}
