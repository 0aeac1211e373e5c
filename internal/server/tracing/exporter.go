// Package tracing sends a span for each delegation, and for each of its stages, over OTLP.
//
// Spans are created from committed events. Their IDs derive from the delegation's ID, so they
// form one trace across restarts and failovers, and the package keeps no state between events.
package tracing

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

const (
	// maxQueuedChanges is the capacity of Exporter.queue. Further changes are dropped.
	maxQueuedChanges = 4096
	// shutdownTimeout bounds the wait for the collector in Close.
	shutdownTimeout = 3 * time.Second
)

// IsEnabled reports whether the OTEL_* environment variables enable trace export.
func IsEnabled() bool {
	isDisabled := strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || os.Getenv("OTEL_TRACES_EXPORTER") == "none"
	return !isDisabled && os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")+os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") != ""
}

// Exporter converts changes to spans, on its own goroutine.
type Exporter struct {
	provider    *sdk.TracerProvider
	tracer      trace.Tracer
	queue       chan queuedChange
	warnDropped func()
	worker      sync.WaitGroup
}

// queuedChange is a change that ends a span.
type queuedChange struct {
	*state.Change
	// inheritsParentTrace is set if the delegation has no trace context but its parent's.
	inheritsParentTrace bool
}

// Start configures an Exporter from the OTEL_* environment variables. It does not wait for the collector.
func Start(ctx context.Context, logger *slog.Logger) (*Exporter, error) {
	otel.SetLogger(logr.FromSlogHandler(messageOnlyHandler{logger.With("from", "opentelemetry").Handler()}))
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { logger.Warn("spans could not be sent", "cause", err) }))
	serviceResource, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "devir")), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("reading OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	spanExporter, err := newSpanExporter(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading OTEL_EXPORTER_OTLP_*: %w", err)
	}
	x := &Exporter{queue: make(chan queuedChange, maxQueuedChanges)}
	x.warnDropped = sync.OnceFunc(func() { logger.Warn("spans are being dropped, because the export queue is full") })
	x.provider = sdk.NewTracerProvider(sdk.WithResource(serviceResource), sdk.WithIDGenerator(derivedIDGenerator{}), sdk.WithBatcher(spanExporter))
	x.tracer = x.provider.Tracer("github.com/devir-dev/devir")
	x.worker.Go(func() {
		for queued := range x.queue {
			x.recordSpan(queued)
		}
	})
	return x, nil
}

// EnqueueChange queues a committed change if it ends a span, and never blocks. Call it on the goroutine that owns s.
func (x *Exporter) EnqueueChange(s *state.State, c *state.Change) {
	if !c.EndedStep() && c.Event.Kind != schemas.ReportFiled {
		return
	}
	queued, r := queuedChange{Change: c}, c.After.Request
	if r.Parent != "" {
		parent := s.Get(r.Parent)
		queued.inheritsParentTrace = parent != nil && parent.Request.Traceparent == r.Traceparent
	}
	select {
	case x.queue <- queued:
	default:
		x.warnDropped()
	}
}

// Close exports the queued spans, for up to shutdownTimeout. EnqueueChange must not be called afterwards.
func (x *Exporter) Close() {
	close(x.queue)
	x.worker.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	if err := x.provider.Shutdown(ctx); err != nil {
		otel.Handle(err)
	}
}

// messageOnlyHandler drops a record's attributes. OpenTelemetry logs an unparsable header there, including any credential in it.
type messageOnlyHandler struct{ slog.Handler }

func (h messageOnlyHandler) Handle(ctx context.Context, r slog.Record) error {
	return h.Handler.Handle(ctx, slog.NewRecord(r.Time, r.Level, r.Message, 0))
}
