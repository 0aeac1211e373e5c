package monitoring

import (
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// collector receives OTLP over HTTP.
type collector struct {
	*httptest.Server
	mu    sync.Mutex
	raw   []byte
	spans []*otlp.Span
}

func newCollector(t *testing.T) *collector {
	c := new(collector)
	c.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var data otlp.TracesData
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		if err := proto.Unmarshal(body, &data); err != nil || r.URL.Path != "/v1/traces" {
			t.Errorf("the collector got %s: %v", r.URL, err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.raw = append(c.raw, body...)
		for _, resource := range data.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				c.spans = append(c.spans, scope.Spans...)
			}
		}
	}))
	t.Cleanup(c.Close)
	return c
}

// formatSpanTree writes the spans under a parent, in the order in which they ended. An empty trace stands for any.
func (c *collector) formatSpanTree(trace, parent string) string {
	var children []string
	for _, s := range c.spans {
		if in := hex.EncodeToString(s.TraceId); hex.EncodeToString(s.ParentSpanId) == parent && (trace == "" || trace == in) {
			children = append(children, s.Name+c.formatSpanTree(in, hex.EncodeToString(s.SpanId)))
		}
	}
	if children == nil {
		return ""
	}
	return fmt.Sprint(children)
}

// runJobWithChild runs the next job, which makes a child request that is denied.
func runJobWithChild(e *servertest.Env) {
	job := e.TakeJob(assistant)
	child := e.Delegate(assistant, marker, marker, `{}`, withParent(job))
	waitForReport(e, child)
	waitForReport(e, e.CompleteJob(job, posting))
}

func waitForReport(e *servertest.Env, d *schemas.Delegation) {
	servertest.WaitUntil(e.T, "it is reported", func() bool { return e.GetDelegation(d.From, d.ID).Report != nil })
}

func TestSpansGoOutOnceWithoutContent(t *testing.T) {
	c := newCollector(t)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", c.URL)
	instances, e := startServicePairs(t)
	e.ApplyOrg(servertest.LoadExampleOrg(t, "hiring"))
	for _, context := range []string{traceparent, "", strings.TrimSuffix(otherTraceparent, "1") + "0"} {
		requestWithTraceparent(e, context)
		runJobWithChild(e)
	}
	// A clean stop sends what is left. The standby goes first, so that it never leads.
	for _, service := range schemas.Services {
		for _, i := range slices.Backward(instances[service]) {
			i.Signal(syscall.SIGTERM)
			i.WaitForExitCode()
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	const expected = "[delegation[judging cleared queued delegation[judging] running checking]]"
	if got := c.formatSpanTree(traceID, callerSpanID); got != expected {
		t.Errorf("under the caller's span there is %s", got)
	}
	if got := c.formatSpanTree("", ""); got != expected {
		t.Errorf("a request with no traceparent gave %s", got)
	}
	if len(c.spans) != 16 {
		t.Errorf("there are %d spans, expected 8 for each request that was sampled", len(c.spans))
	}
	expect.NotContains(t, string(c.raw), marker)
	requireMatch(t, string(c.raw), scheduler, assistant, "open_position", "completed", "denied")
}

func TestHangingCollectorBlocksNoDelegation(t *testing.T) {
	var called atomic.Bool
	release := make(chan struct{})
	hanging := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { called.Store(true); <-release }))
	defer hanging.Close()
	defer close(release)
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", hanging.URL)
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "600000")
	t.Setenv("OTEL_BSP_EXPORT_TIMEOUT", "600000")
	t.Setenv("OTEL_BSP_MAX_QUEUE_SIZE", "1")
	t.Setenv("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "1")
	server, e := startSingleProcess(t)
	for range 10 {
		d := requestWithTraceparent(e, traceparent)
		servertest.WaitUntil(t, "the collector is called", called.Load)
		e.CompleteJob(e.TakeJob(assistant), posting)
		e.WaitForState(d, schemas.Completed)
	}
	server.Signal(syscall.SIGTERM)
	if server.WaitForExitCode() != 0 {
		t.Fatal("a clean stop failed")
	}
}
