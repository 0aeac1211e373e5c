package client

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strings"

	"github.com/devir-dev/devir/schemas"
)

// watchBufferSize is the number of pushes buffered for a slow reader. Later ones are dropped.
const watchBufferSize = 4096

// Push is a notification for the caller. Either Delegation or Ask is set.
type Push struct {
	Type       schemas.PushType
	Delegation *schemas.Delegation
	Ask        *schemas.Ask
}

// Watch delivers the pushes sent after it returns, until ctx ends or the client is closed. A push can be lost or duplicated, so
// treat it as a signal to read.
func (c *Client) Watch(ctx context.Context) (<-chan Push, error) {
	ctx, cancel := c.lifetime.bindContext(ctx)
	received := make(chan []byte, watchBufferSize)
	err := c.transport.Listen(ctx, func(push []byte) {
		select {
		case received <- push:
		default:
		}
	})
	if err != nil {
		cancel()
		return nil, fmt.Errorf("subscribing to pushes: %w", err)
	}
	pushes := make(chan Push)
	go func() {
		defer close(pushes)
		defer cancel()
		forwardPushes(ctx, received, pushes)
	}()
	return pushes, nil
}

// forwardPushes decodes the events on received and sends them to pushes, until ctx ends.
func forwardPushes(ctx context.Context, received <-chan []byte, pushes chan<- Push) {
	var next Push
	// Exactly one of in and out is non-nil: out while next waits for the reader.
	in, out := received, chan<- Push(nil)
	for {
		select {
		case event := <-in:
			next = decodePush(event)
			if next.Type != "" {
				in, out = nil, pushes
			}
		case out <- next:
			in, out = received, nil
		case <-ctx.Done():
			return
		}
	}
}

// decodePush returns the zero Push for an event that this release cannot decode, which then counts as lost.
func decodePush(event []byte) Push {
	var envelope schemas.Envelope[jsontext.Value]
	if json.Unmarshal(event, &envelope, allowDuplicateNames) != nil {
		return Push{}
	}
	push := Push{Type: schemas.PushType(envelope.Type)}
	var err error
	if strings.HasPrefix(envelope.Type, "devir.ask.") {
		err = json.Unmarshal(envelope.Data, &push.Ask, allowDuplicateNames)
	} else {
		err = json.Unmarshal(envelope.Data, &push.Delegation, allowDuplicateNames)
	}
	if err != nil || push.Ask == nil && push.Delegation == nil {
		return Push{}
	}
	return push
}
