package natsapi

import (
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
)

const (
	// maxQueuedPushes is the length of a caller's queue from which pushes to it are dropped.
	// Replies need no such limit: the caller's windows and Limits.Waits bound them.
	maxQueuedPushes = 65_536
	// sendQuantumBytes is how much is sent to one caller before the next is served.
	sendQuantumBytes = 256 << 10
	// messageOverheadBytes counts toward sendQuantumBytes for each message, so that many small messages also use it up.
	messageOverheadBytes = 1 << 10
)

type outgoingMessage struct {
	subject string
	header  nats.Header
	body    gateway.LazyJSON
}

// outbox has a FIFO queue of unsent messages for each caller, and serves the queues round-robin.
// Adding never blocks, so a caller with large replies delays neither the event loop nor other callers.
type outbox struct {
	mu     sync.Mutex
	queues map[string]*sendQueue
	// active lists the queues that are not empty. The first is being served.
	active []*sendQueue
	// ready holds a value after a message has been added.
	ready chan struct{}
}

type sendQueue struct {
	messages []outgoingMessage
	// sentBytes is the part of sendQuantumBytes that has been used.
	sentBytes int
}

func newOutbox() *outbox {
	return &outbox{queues: map[string]*sendQueue{}, ready: make(chan struct{}, 1)}
}

func (o *outbox) addMessage(caller string, message outgoingMessage, isPush bool) {
	id, _ := schemas.SplitCaller(caller)
	o.mu.Lock()
	defer o.mu.Unlock()
	queue := o.queues[id]
	if queue == nil {
		queue = &sendQueue{}
		o.queues[id] = queue
	}
	if isPush && len(queue.messages) >= maxQueuedPushes {
		return
	}
	if len(queue.messages) == 0 {
		o.active = append(o.active, queue)
	}
	queue.messages = append(queue.messages, message)
	select {
	case o.ready <- struct{}{}:
	default:
	}
}

// drainQueues passes messages to publish, which returns their size, until none is left. Only one goroutine may call it.
func (o *outbox) drainQueues(publish func(outgoingMessage) int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.active) > 0 {
		queue := o.active[0]
		message := queue.messages[0]
		o.mu.Unlock()
		size := publish(message)
		o.mu.Lock()
		queue.messages[0], queue.messages = outgoingMessage{}, queue.messages[1:]
		queue.sentBytes += messageOverheadBytes + size
		if len(queue.messages) > 0 && queue.sentBytes < sendQuantumBytes {
			continue
		}
		queue.sentBytes, o.active = 0, o.active[1:]
		if len(queue.messages) > 0 {
			o.active = append(o.active, queue)
		}
	}
}
