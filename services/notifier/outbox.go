package notifier

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/server/leader"
	"github.com/devir-dev/devir/schemas"
)

// Bucket is the JetStream key-value bucket that holds each channel's outboxState.
const Bucket = "NOTIFICATIONS"

const kvTimeout = 5 * time.Second

// outboxState is a channel's persistent state. It is one KV value, so Position and the
// undelivered messages change atomically. Its JSON is a stored format.
type outboxState struct {
	// Owner is a random id that changes with each claimOutbox. Salt is random and constant, and message ids derive from it.
	Owner string `json:"owner"`
	Salt  string `json:"salt"`
	// Position is the sequence of the last event whose notifications are all in Queues or delivered.
	Position            uint64                `json:"position"`
	Queues              []*recipientQueue     `json:"lanes,omitempty"`
	InteractiveMessages []*interactiveMessage `json:"posts,omitempty"`
	// ThrottledUntil is when the delay of the last throttledError ends.
	ThrottledUntil time.Time `json:"hold,omitzero"`
	LastSent       time.Time `json:"last_sent,omitzero"`

	kv  jetstream.KeyValue
	key string
	// revision is the KV revision that the next save expects, or 0 if the key does not exist.
	revision uint64
}

// formatOutboxKey includes the channel's type, since one type's state is meaningless to another.
func formatOutboxKey(c *Channel) string { return string(c.Type) + "." + c.Name }

// openBucket opens or creates Bucket, and deletes the outboxes of channels that are no longer configured, so that one added again starts empty.
func openBucket(ctx context.Context, conn *nats.Conn, replicas int, channels []*Channel) (jetstream.KeyValue, error) {
	ctx, cancel := context.WithTimeout(ctx, kvTimeout)
	defer cancel()
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	kv, err := js.KeyValue(ctx, Bucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		kv, err = js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: Bucket, Replicas: replicas})
	}
	if err != nil {
		return nil, fmt.Errorf("opening the bucket %s: %w", Bucket, err)
	}
	keys, err := kv.Keys(ctx)
	if errors.Is(err, jetstream.ErrNoKeysFound) {
		return kv, nil
	}
	for _, key := range keys {
		if !slices.ContainsFunc(channels, func(c *Channel) bool { return formatOutboxKey(c) == key }) {
			err = cmp.Or(err, kv.Delete(ctx, key))
		}
	}
	return kv, err
}

// loadOutbox reads the outbox under key and gives it a new Owner, which takes effect at the next save. A new outbox starts at the position now.
func loadOutbox(ctx context.Context, kv jetstream.KeyValue, key string, position uint64) (*outboxState, error) {
	queue := &outboxState{kv: kv, key: key}
	readCtx, cancel := context.WithTimeout(ctx, kvTimeout)
	defer cancel()
	entry, err := kv.Get(readCtx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		queue.Salt, queue.Position, err = schemas.NewSecret(), position, nil
	} else if err == nil {
		queue.revision, err = entry.Revision(), json.Unmarshal(entry.Value(), queue)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the outbox %s: %w", key, err)
	}
	queue.Owner = schemas.NewSecret()
	return queue, nil
}

// saveOutbox writes by compare-and-set. It returns leader.ErrLeadershipLost if another gateway
// has claimed the outbox. After any other error it may be retried.
func (queue *outboxState) saveOutbox(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, kvTimeout)
	defer cancel()
	data, err := schemas.Marshal(queue)
	if err != nil {
		return err
	}
	var revision uint64
	if queue.revision == 0 {
		revision, err = queue.kv.Create(ctx, queue.key, data)
	} else {
		revision, err = queue.kv.Update(ctx, queue.key, data, queue.revision)
	}
	if err == nil {
		queue.revision = revision
		return nil
	}
	if queue.hasLostOwnership(ctx) {
		return leader.ErrLeadershipLost
	}
	return fmt.Errorf("writing the outbox %s: %w", queue.key, err)
}

// hasLostOwnership reports whether another Owner wrote last. If this one did, in a write whose reply was lost, it adopts that revision.
func (queue *outboxState) hasLostOwnership(ctx context.Context) bool {
	entry, err := queue.kv.Get(ctx, queue.key)
	if err != nil || entry.Revision() <= queue.revision {
		return errors.Is(err, jetstream.ErrKeyNotFound)
	}
	var stored outboxState
	if json.Unmarshal(entry.Value(), &stored) != nil || stored.Owner != queue.Owner {
		return true
	}
	queue.revision = entry.Revision()
	return false
}
