package recovery

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
)

func raisePanic() { panic("injected") }

func TestRunLogsOriginalStackOfForwardedPanic(t *testing.T) {
	var log strings.Builder
	r := New(slog.New(slog.NewTextHandler(&log, nil)))
	expect.NoError(t, r.Run(Call, func() {}))

	forwarded := make(chan error)
	go func() { forwarded <- CatchPanic(raisePanic) }()
	expect.Equal(t, "the error", r.Run(Call, func() { panic(<-forwarded) }), ErrPanicked)
	expect.Contains(t, log.String(), "level=ERROR", "component=call", "panic=injected", "raisePanic")
}

func TestRunCountsEveryPanicAndLimitsLogRate(t *testing.T) {
	const panicCount = 1000
	var log strings.Builder
	r := New(slog.New(slog.NewTextHandler(&log, nil)))
	for range panicCount {
		_ = r.Run(HTTP, raisePanic)
	}
	expect.Equal(t, "the count", r.PanicCount(HTTP), panicCount)
	expect.Equal(t, "another component's count", r.PanicCount(MCP), 0)
	recordCount := strings.Count(log.String(), "\n")
	if recordCount < logBurst || recordCount > panicCount/2 {
		t.Errorf("got %d log records, expected %d to %d", recordCount, logBurst, panicCount/2)
	}
}
