package tracing

import (
	"cmp"
	"context"
	"crypto/sha256"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// recordSpan creates the span that change ends. Its ancestors are started only for their
// IDs and the sampler's decision: a span that is never ended is never exported.
func (x *Exporter) recordSpan(change queuedChange) {
	d, request := change.After, change.After.Request
	ctx := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": request.Traceparent})
	startSpan := func(name, key string, startTime time.Time) (span trace.Span) {
		ctx, span = x.tracer.Start(context.WithValue(ctx, idSeedKey{}, idSeed{trace: cmp.Or(request.Root, d.ID), span: key}), name, trace.WithTimestamp(startTime))
		return span
	}
	if change.inheritsParentTrace {
		startSpan("delegation", request.Parent, request.CreatedAt)
	}
	delegationSpan := startSpan("delegation", d.ID, request.CreatedAt)
	switch {
	case !delegationSpan.IsRecording():
	case change.Event.Kind == schemas.ReportFiled:
		setDelegationAttributes(delegationSpan, d)
		endSpan(delegationSpan, request.CreatedAt, d.Outcome.Time)
	default:
		stage := startSpan(string(change.Before.Step), d.ID+":"+strconv.Itoa(d.Revision), change.Before.StepStartedAt)
		stage.SetAttributes(attribute.String("devir.delegation", d.ID), attribute.String("devir.event", string(change.Event.Kind)))
		endSpan(stage, change.Before.StepStartedAt, change.Event.Time)
	}
}

// endSpan clamps the duration to zero, since the two times may come from different machines' clocks.
func endSpan(span trace.Span, startTime, endTime time.Time) {
	span.End(trace.WithTimestamp(startTime.Add(max(0, endTime.Sub(startTime)))))
}

// setDelegationAttributes sets only names that the organisation declares. A worker or
// a skill that policy did not accept may be arbitrary text from the requester.
func setDelegationAttributes(span trace.Span, d *state.Delegation) {
	request, outcome := d.Request, d.Outcome
	span.SetAttributes(attribute.String("devir.delegation", d.ID), attribute.Int("devir.attempts", d.Attempt()))
	setIfNotEmpty := func(key, value string) {
		if value != "" {
			span.SetAttributes(attribute.String(key, value))
		}
	}
	setIfNotEmpty("devir.from", request.From)
	setIfNotEmpty("devir.state", string(outcome.State))
	setIfNotEmpty("devir.reason", string(outcome.Reason.Code))
	setIfNotEmpty("devir.verdict", string(d.Policy.Kind))
	if !request.UnknownTo {
		setIfNotEmpty("devir.to", request.To)
	}
	if d.Policy.Kind == schemas.VerdictAllow || d.Policy.Kind == schemas.VerdictApprove {
		setIfNotEmpty("devir.skill", request.Skill)
	}
	if outcome.State == schemas.Failed || outcome.State == schemas.Expired {
		span.SetStatus(codes.Error, string(outcome.Reason.Code))
	}
}

// idSeed holds the strings that are hashed into a span's IDs. trace is used only if the span has no parent.
type idSeed struct{ trace, span string }

type idSeedKey struct{}

// derivedIDGenerator implements the SDK's IDGenerator.
type derivedIDGenerator struct{}

func (ids derivedIDGenerator) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	sum := sha256.Sum256([]byte(ctx.Value(idSeedKey{}).(idSeed).trace))
	return trace.TraceID(sum[16:]), ids.NewSpanID(ctx, trace.TraceID{})
}

func (derivedIDGenerator) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	sum := sha256.Sum256([]byte(ctx.Value(idSeedKey{}).(idSeed).span))
	return trace.SpanID(sum[:8])
}
