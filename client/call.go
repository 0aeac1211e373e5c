package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"time"

	"github.com/devir-dev/devir/schemas"
)

const (
	// replyTimeout is how long one attempt waits for a reply, in addition to the call's long-poll timeout.
	replyTimeout = 5 * time.Second
	// longPollTimeout bounds each long poll, and so the time until a failed gateway is detected.
	longPollTimeout = schemas.Duration(25 * time.Second)
	// slowCallTimeout is added to replyTimeout for a call whose cost grows with the organisation or the trail.
	slowCallTimeout = schemas.Duration(time.Minute)
)

// allowDuplicateNames passes an input with a duplicate member through, so that policy denies it and the denial is recorded.
var allowDuplicateNames = jsontext.AllowDuplicateNames(true)

// Option changes how one command is sent.
type Option struct {
	key, traceparent string
	usage            *schemas.Usage
}

// Key sets a command's idempotency key, which defaults to a random one. The same command under the same key always gets the same
// outcome. A caller's keys are shared by all commands, so another command under the same key gives CodeKeyReused.
func Key(key string) Option { return Option{key: key} }

// Traceparent sets a request's W3C trace context, which its worker receives in the job. Under a Handler's context it defaults to
// the job's. An invalid one is ignored.
func Traceparent(traceparent string) Option {
	return Option{traceparent: schemas.NormalizeTraceparent(traceparent)}
}

func resolveTraceparent(options []Option) (traceparent string) {
	for _, option := range options {
		traceparent = cmp.Or(option.traceparent, traceparent)
	}
	return traceparent
}

func resolveKey(options []Option) (key string) {
	for _, option := range options {
		key = cmp.Or(option.key, key)
	}
	if key == "" {
		return rand.Text()
	}
	return key
}

// sendCommand sends data as a command, with the key and traceparent in options.
func (c *Client) sendCommand[Reply, Data any](ctx context.Context, verb schemas.Verb, extraTimeout schemas.Duration, data Data, options []Option) (*Reply, error) {
	return c.sendMessage[Reply](ctx, Message{Verb: verb, Key: resolveKey(options), Traceparent: resolveTraceparent(options)}, extraTimeout, &data)
}

// sendRead sends data as a read.
func (c *Client) sendRead[Reply, Data any](ctx context.Context, verb schemas.Verb, extraTimeout schemas.Duration, data Data) (*Reply, error) {
	return c.sendMessage[Reply](ctx, Message{Verb: verb}, extraTimeout, &data)
}

// sendMessage encodes data into m, sends it with retries, and decodes the reply. Each attempt times out after extraTimeout plus
// replyTimeout.
func (c *Client) sendMessage[Reply, Data any](ctx context.Context, m Message, extraTimeout schemas.Duration, data *Data) (_ *Reply, err error) {
	if m.Data, err = json.Marshal(data, allowDuplicateNames); err != nil {
		return nil, newEncodeError(m.Verb, err)
	}
	if len(m.Data) > schemas.MaxCommandBytes {
		return nil, schemas.Errorf(schemas.CodeTooLarge,
			"the %s is %d bytes, and the limit is %d: send a reference to large data instead", m.Verb, len(m.Data), schemas.MaxCommandBytes)
	}
	replyJSON, err := c.sendWithRetry(ctx, m, min(time.Duration(extraTimeout), schemas.MaxWait)+replyTimeout)
	if err != nil {
		return nil, err
	}
	reply := new(Reply)
	if err := json.Unmarshal(replyJSON, reply, allowDuplicateNames); err != nil {
		return nil, fmt.Errorf("decoding the reply to %s: %w", m.Verb, err)
	}
	return reply, nil
}
