package mcpapi

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"io"
	"net/http"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/devir-dev/devir/internal/protocol/httpwire"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/schemas"
)

// recoverPanics fails a request that panics. The SDK runs each one on a goroutine of its own, and recovers nothing.
func recoverPanics(recoverer *recovery.Recoverer) mcp.Middleware {
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (result mcp.Result, err error) {
			panicErr := recoverer.Run(recovery.MCP, func() { result, err = next(ctx, method, request) })
			if panicErr != nil {
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: panicErr.Error()}
			}
			return result, err
		}
	}
}

// filterTools removes from tools/list the tools that the caller cannot use. It enforces nothing: the gateway checks each call.
func filterTools(resolveClient clientResolver) mcp.Middleware {
	workerNames := map[string]bool{}
	for _, t := range newWorkerTools() {
		workerNames[t.Name] = true
	}
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			result, err := next(ctx, method, request)
			list, isList := result.(*mcp.ListToolsResult)
			if err != nil || !isList {
				return result, err
			}
			ctx, agent := resolveClient(ctx)
			ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, errCallTimeout)
			defer cancel()
			self, err := agent.GetSelf(ctx)
			if err != nil {
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}
			}
			_, job := schemas.SplitCaller(agent.ID())
			isWorker := job == "" && self.Agent && self.Load != nil && (self.Load.Capacity > 0 || self.Load.Running > 0)
			list.Tools = slices.DeleteFunc(list.Tools, func(t *mcp.Tool) bool {
				return workerNames[t.Name] && !isWorker || self.ID == schemas.Operator && slices.Contains(requesterOnlyTools, t.Name)
			})
			list.CacheScope = "private"
			return list, nil
		}
	}
}

// requesterOnlyTools are the tools that the operator cannot use, since it requests no work.
var requesterOnlyTools = []string{"list_agents", "delegate", "report_outcome"}

// maxBatchLength bounds a JSON-RPC batch, which MCP allowed until 2025-03-26.
// The SDK runs all its requests at once, and holds every reply until the last is ready.
const maxBatchLength = 32

// limitBatches refuses a batch of more than maxBatchLength messages.
func limitBatches(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := httpwire.ReadRequestBody(r)
		if err == nil && jsontext.Value(body).Kind() == jsontext.KindBeginArray {
			err = checkBatch(body)
		}
		if err != nil {
			httpwire.WriteError(w, err)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

func checkBatch(body []byte) error {
	var messages []jsontext.Value
	if json.Unmarshal(body, &messages, jsontext.AllowDuplicateNames(true)) != nil {
		return schemas.Errorf(schemas.CodeMalformed, "The batch is not valid JSON.")
	}
	if len(messages) > maxBatchLength {
		return schemas.Errorf(schemas.CodeTooLarge, "The batch has %d messages, and the limit is %d.", len(messages), maxBatchLength)
	}
	return nil
}
