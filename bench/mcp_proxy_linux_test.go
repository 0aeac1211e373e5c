package bench

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/cli/loadgen"
	"github.com/devir-dev/devir/internal/cli/mcptransport"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

var inputCount atomic.Int64

// buildDistinctInput never repeats an input, since concurrent identical tool calls would share one delegation.
func buildDistinctInput() jsontext.Value {
	return fmt.Appendf(nil, `{"quantity":3,"price":19.99,"vendor":"shop%d.example.com","note":%q}`, inputCount.Add(1), strings.Repeat("x", loadgen.InputSize-80))
}

// newToolOperation returns an operation that calls the tool order at baseURL/mcp.
func newToolOperation(b *testing.B, baseURL, token string) func(context.Context) error {
	session := mustGet(mcptransport.Dial(b.Context(), baseURL, token))(b)
	b.Cleanup(func() { _ = session.Close() })
	return func(ctx context.Context) error {
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "order", Arguments: buildDistinctInput()})
		if err == nil && result.IsError {
			return fmt.Errorf("the tool call failed: %+v", result.Content[0])
		}
		return err
	}
}

// startToolServer returns the base URL of an MCP server whose tool order does no work.
func startToolServer(b *testing.B) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "orders"}, nil)
	server.AddTool(&mcp.Tool{Name: "order", InputSchema: map[string]any{"type": "object"}}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "Placed."}}, StructuredContent: map[string]bool{"placed": true}}, nil
	})
	listener := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	b.Cleanup(listener.Close)
	return listener.URL
}

// BenchmarkMCPProxyLatency compares a tool call through Devir with the same call made directly, at 1 in flight.
func BenchmarkMCPProxyLatency(b *testing.B) {
	buildPrograms(b)
	upstream := startToolServer(b)
	files := servertest.EditOrgFile(b, policy.Files(loadgen.BuildOrg(1)), "org.yaml",
		"worker: {responsible_id: manager}", `worker: {responsible_id: manager, mcp: {url: "`+upstream+`/mcp"}}`)
	s := startServer(b, servertest.EditOrgFile(b, files, workerPolicy, "| placed |", "| _mcp | order | json | result |\n| placed |"))
	callDirect, callGoverned := newToolOperation(b, upstream, ""), newToolOperation(b, s.HTTPURL+"/agents/worker", s.GetToken("requester"))
	for b.Loop() {
		direct := mustGet(loadgen.Run(b.Context(), 1, *duration, callDirect))(b)
		governed := mustGet(loadgen.Run(b.Context(), 1, *duration, callGoverned))(b)
		b.ReportMetric(direct.MedianMS, "direct-median-ms")
		b.ReportMetric(governed.MedianMS, "governed-median-ms")
		b.ReportMetric(governed.MedianMS-direct.MedianMS, "added-ms")
	}
}

// BenchmarkMCPProxyRate compares the rates of the proxy and of the HTTP API at 64 in flight, with the same worker.
func BenchmarkMCPProxyRate(b *testing.B) {
	const inFlight = 64
	buildPrograms(b)
	s := startServer(b, loadgen.BuildOrg(inFlight))
	b.Cleanup(startWorker(s.Env, "worker", inFlight, func(context.Context, *client.Job) (any, error) { return jsontext.Value(`{"placed":true}`), nil }))
	requester := mustGet(s.ConnectHTTP(s.GetToken("requester")))(b)
	b.Cleanup(requester.Close)
	callAPI := func(ctx context.Context) error {
		d, err := requester.Delegate(ctx, schemas.Request{To: "worker", Skill: "order", Input: buildDistinctInput(), Wait: longWait})
		return completeJob(ctx, requester, nil, d, err)
	}
	callProxy := newToolOperation(b, s.HTTPURL+"/agents/worker", s.GetToken("requester"))
	for b.Loop() {
		api := mustGet(loadgen.Run(b.Context(), inFlight, *duration, callAPI))(b)
		proxy := mustGet(loadgen.Run(b.Context(), inFlight, *duration, callProxy))(b)
		b.ReportMetric(api.Rate, "http-api/s")
		b.ReportMetric(proxy.Rate, "proxy/s")
		b.ReportMetric(100*proxy.Rate/api.Rate, "%-of-http-api")
	}
}
