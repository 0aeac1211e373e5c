package client

import (
	"context"
	"time"

	"github.com/devir-dev/devir/schemas"
)

// Transport carries one caller's messages to a gateway. Connect picks NATS or HTTP from the URL.
type Transport interface {
	// Send sends m once, and returns the reply's JSON. An error reply is an *Error. After any other error, the Client resends m.
	Send(ctx context.Context, m Message) ([]byte, error)
	// Listen calls onPush with each push, a CloudEvent, from when it returns until ctx ends. A nil push means that some may have been
	// lost. onPush must not block.
	Listen(ctx context.Context, onPush func(push []byte)) error
	Close()
}

// Message is one command or read.
type Message struct {
	Verb schemas.Verb
	// Key is a command's idempotency key. A read has none.
	Key         string
	Traceparent string
	// Data is the JSON of the verb's type in package schemas.
	Data []byte
}

// NewWithTransport returns a Client that calls through t, which is authenticated as the caller id. retryTimeout is
// Config.Patience.
func NewWithTransport(t Transport, id string, retryTimeout time.Duration) *Client {
	return &Client{transport: t, lifetime: newLifetime(), id: id, config: Config{Patience: retryTimeout}}
}
