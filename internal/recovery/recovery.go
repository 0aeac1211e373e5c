// Package recovery limits the effect of a panic to the call that caused it.
//
// Every goroutine that handles a caller's input runs it under Recoverer.Run,
// and fails that one call with the returned error.
package recovery

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/devir-dev/devir/schemas"
)

// Component names the code in which a panic was recovered. It is a log attribute and a metric label.
type Component string

// The components that recover panics.
const (
	// Call is the decoding of a verb's data and the encoding of its reply, on any interface.
	Call Component = "call"
	// EventLoop is a call's operation on the event loop.
	EventLoop Component = "event_loop"
	// Service is a service's decision about one delegation.
	Service Component = "service"
	// HTTP is the handler of any path: the HTTP API, A2A and the console.
	HTTP        Component = "http"
	MCP         Component = "mcp"
	AuthCallout Component = "auth_callout"
	A2ASender   Component = "a2a_sender"
	// Notifier is the delivery of a notification, or the handling of a Slack interaction.
	Notifier Component = "notifier"
)

// Components lists every Component.
var Components = []Component{Call, EventLoop, Service, HTTP, MCP, AuthCallout, A2ASender, Notifier}

// ErrPanicked is the error of a call that panicked. Its code is unavailable, the
// only one whose outcome is unknown, because the panic may have followed the commit.
var ErrPanicked error = schemas.Errorf(schemas.CodeUnavailable,
	"An internal error interrupted this call, and its outcome is unknown. The server's log has the cause. Retry only with the same key.")

// A caller can trigger a panic repeatedly, so log records are limited to logBurst at once and then one per logInterval.
const (
	logBurst    = 20
	logInterval = time.Second
)

// Recoverer recovers, logs and counts the panics of one process. It is safe for concurrent use.
// A nil Recoverer lets panics propagate, so that a simulation fails on them.
type Recoverer struct {
	logger     *slog.Logger
	logLimiter *rate.Limiter
	counts     map[Component]*atomic.Uint64
}

// New returns a Recoverer that logs to logger.
func New(logger *slog.Logger) *Recoverer {
	r := &Recoverer{logger: logger, logLimiter: rate.NewLimiter(rate.Every(logInterval), logBurst), counts: map[Component]*atomic.Uint64{}}
	for _, component := range Components {
		r.counts[component] = new(atomic.Uint64)
	}
	return r
}

// Run calls f, and returns ErrPanicked if f panics.
func (r *Recoverer) Run(component Component, f func()) error {
	if r == nil {
		f()
		return nil
	}
	recovered, ok := errors.AsType[*panicError](CatchPanic(f))
	if !ok {
		return nil
	}
	count := r.counts[component].Add(1)
	if r.logLimiter.Allow() {
		r.logger.Error("recovered from a panic", "component", component, "count", count,
			"panic", fmt.Sprintf("%.4096s", fmt.Sprint(recovered.value)), "stack", recovered.stack)
	}
	return ErrPanicked
}

// PanicCount returns the number of panics recovered in component.
func (r *Recoverer) PanicCount(component Component) uint64 { return r.counts[component].Load() }

// panicError is a recovered panic, with the stack of the goroutine that raised it.
type panicError struct {
	value any
	stack string
}

func (p *panicError) Error() string { return fmt.Sprintf("%v\n%s", p.value, p.stack) }

func (p *panicError) Unwrap() error {
	err, _ := p.value.(error)
	return err
}

// CatchPanic calls f and returns its panic as an error, without logging it. A helper goroutine
// uses it to forward a panic to its caller, which raises it again with panic(err).
func CatchPanic(f func()) (err error) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case *panicError:
			err = value
		default:
			err = &panicError{value: value, stack: string(debug.Stack())}
		}
	}()
	f()
	return nil
}
