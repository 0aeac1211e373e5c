package bench

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/examples"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
)

const (
	idleCaller = "recruitment_scheduler"
	// idleWindow is longer than the time after which an MCP wait is renewed, or a stream gets a heartbeat.
	idleWindow = 30 * time.Second
	// idleMessage waits for a worker that never comes. Each copy of it finds the same task.
	idleMessage = `{"message":{"messageId":"m","role":"ROLE_USER","metadata":{"skill":"open_position"},"parts":[{"data":{"count":1}}]}}`
)

// longPoller makes one call that waits for a delegation, and returns its reply.
type longPoller func(ctx context.Context) ([]byte, error)

func newHTTPLongPoller(e *servertest.Env, method, path, body string) longPoller {
	pool := &http.Transport{MaxIdleConnsPerHost: gateway.DefaultLimits.Waits}
	e.T.Cleanup(pool.CloseIdleConnections)
	header := http.Header{
		"Authorization": {"Bearer " + e.GetToken(idleCaller)}, "A2a-Version": {"1.0"},
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
	}
	return func(ctx context.Context) ([]byte, error) {
		request, err := http.NewRequestWithContext(ctx, method, e.HTTPURL+path, strings.NewReader(body))
		if err != nil {
			return nil, err
		}
		request.Header = header
		response, err := pool.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		return io.ReadAll(response.Body)
	}
}

func newNATSLongPoller(conn *nats.Conn, id string) longPoller {
	return func(ctx context.Context) ([]byte, error) {
		reply, err := conn.RequestWithContext(ctx, schemas.VerbGet.Subject(idleCaller), fmt.Appendf(nil, `{"id":%q,"wait":"10m"}`, id))
		if err != nil {
			return nil, err
		}
		return reply.Data, nil
	}
}

func newLongPoller(e *servertest.Env, name string) longPoller {
	id := e.Delegate(idleCaller, "HR_assistant", "open_position", `{"count":1}`).ID
	switch name {
	case "nats":
		return newNATSLongPoller(e.ConnectNATS(e.GetToken(idleCaller)), id)
	case "http":
		return newHTTPLongPoller(e, http.MethodGet, "/v1/delegations/"+id+"?wait=10m", "")
	case "mcp":
		return newHTTPLongPoller(e, http.MethodPost, "/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"wait_for","arguments":{"id":"`+id+`"}}}`)
	case "a2a":
		return newHTTPLongPoller(e, http.MethodPost, "/agents/HR_assistant/message:send", idleMessage)
	}
	return newHTTPLongPoller(e, http.MethodPost, "/agents/HR_assistant/message:stream", idleMessage)
}

// openLongPolls returns once the caller has as many calls waiting as it may, which one refusal shows. Each that ends later is in ended.
func openLongPolls(b *testing.B, wait longPoller) (ended chan error) {
	var callers sync.WaitGroup
	b.Cleanup(callers.Wait)
	ended = make(chan error, gateway.DefaultLimits.Waits+1)
	for range cap(ended) {
		callers.Go(func() {
			for {
				if reply, err := wait(b.Context()); err != nil || bytes.Contains(reply, []byte(schemas.CodeSlowDown)) {
					ended <- err
					return
				}
			}
		})
	}
	mustGet(0, <-ended)(b)
	return ended
}

// BenchmarkIdle reports the share of one core that `devir up` uses while it holds ten thousand waits, and with none.
func BenchmarkIdle(b *testing.B) {
	buildPrograms(b)
	for _, name := range []string{"none", "nats", "http", "mcp", "a2a", "a2a-stream"} {
		b.Run(name, func(b *testing.B) {
			s := startServer(b, examples.LoadOrg("hiring"))
			var ended chan error
			if name != "none" {
				ended = openLongPolls(b, newLongPoller(s.Env, name))
			}
			for b.Loop() {
				before := s.getCPUTime()
				time.Sleep(idleWindow)
				b.ReportMetric(100*float64(s.getCPUTime()-before)/float64(idleWindow), "cpu-%")
				b.ReportMetric(s.getMegabytes(), "MB")
				b.ReportMetric(0, "ns/op")
			}
			if len(ended) > 0 {
				b.Fatalf("%d waits did not last, the first with the error %v", len(ended), <-ended)
			}
		})
	}
}
