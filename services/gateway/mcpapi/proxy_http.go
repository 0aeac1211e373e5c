package mcpapi

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/devir-dev/devir/internal/protocol/httpwire"
	"github.com/devir-dev/devir/internal/protocol/rawjson"
	"github.com/devir-dev/devir/services/gateway"
	"github.com/devir-dev/devir/services/gateway/httpauth"
	"github.com/devir-dev/devir/services/gateway/inprocess"
)

// ProxyPattern is the http.ServeMux pattern for NewProxyHandler.
const ProxyPattern = "/agents/{agent}/mcp"

var errCancelledByClient = errors.New("a client with this token cancelled a request with this id")

// httpExchange is one HTTP request to the proxy, which may be a batch of calls.
type httpExchange struct {
	request *http.Request
	scope   proxyScope

	mu sync.Mutex
	// outcomeIDs lists the delegations whose outcomes the response contains.
	outcomeIDs []string
}

type httpExchangeKey struct{}

// proxyHandler is stateless, apart from the calls in progress.
type proxyHandler struct {
	gateway    *gateway.Server
	logger     *slog.Logger
	streamable http.Handler
	calls      callRegistry
}

// NewProxyHandler serves an agent's skills as tools over streamable HTTP, acting as the caller of each request.
func NewProxyHandler(gatewayServer *gateway.Server, logger *slog.Logger) http.Handler {
	h := &proxyHandler{gateway: gatewayServer, logger: logger, calls: callRegistry{cancels: map[callKey][]*context.CancelCauseFunc{}}}
	// Progress notifications need an event stream.
	h.streamable = newStreamableHandler(newProxyServer(h.resolveScope, gatewayServer.Recoverer, false), false)
	return guardRequests(gatewayServer, h)
}

func (h *proxyHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	exchange, err := h.newExchange(r)
	if err != nil {
		httpwire.WriteError(w, err)
		return
	}
	// Without r's cancellation, the SDK returns only after it has written every response.
	h.streamable.ServeHTTP(w, r.WithContext(context.WithValue(context.WithoutCancel(r.Context()), httpExchangeKey{}, exchange)))
	exchange.mu.Lock()
	defer exchange.mu.Unlock()
	// Flush also returns the error of any earlier write.
	if len(exchange.outcomeIDs) == 0 || http.NewResponseController(w).Flush() != nil {
		return
	}
	for _, id := range exchange.outcomeIDs {
		go acknowledgeDelivery(exchange.scope.client, id, h.logger)
	}
}

// newExchange also applies the cancellations in r's body.
func (h *proxyHandler) newExchange(r *http.Request) (*httpExchange, error) {
	exchange := &httpExchange{request: r}
	exchange.scope = proxyScope{
		client: inprocess.NewClient(h.gateway, httpauth.GetSession(r.Context())), agent: r.PathValue("agent"), wait: DefaultProxyWait,
		onOutcome: func(id string) {
			exchange.mu.Lock()
			defer exchange.mu.Unlock()
			exchange.outcomeIDs = append(exchange.outcomeIDs, id)
		},
	}
	body, err := httpwire.ReadRequestBody(r)
	if err != nil {
		return nil, err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	for _, id := range listCancelledIDs(body) {
		h.calls.cancelCalls(newCallKey(r, id))
	}
	if query := r.URL.Query(); query.Has("wait") {
		exchange.scope.wait, err = ParseProxyWait(query.Get("wait"))
	}
	return exchange, err
}

func (h *proxyHandler) resolveScope(ctx context.Context, request mcp.Request) (context.Context, context.CancelFunc, *proxyScope) {
	exchange := ctx.Value(httpExchangeKey{}).(*httpExchange)
	ctx, cancel := bindContext(ctx, exchange.request.Context())
	call, isCall := request.(*mcp.CallToolRequest)
	if !isCall {
		return ctx, func() { cancel(nil) }, &exchange.scope
	}
	key := newCallKey(exchange.request, call.ID)
	h.calls.addCall(key, &cancel)
	return ctx, func() {
		h.calls.removeCall(key, &cancel)
		cancel(nil)
	}, &exchange.scope
}

// listCancelledIDs returns the request ids of the notifications/cancelled messages in body. A client that times out sends
// one and may leave the call's connection open, and the stateless SDK handler does not relate the two HTTP requests.
func listCancelledIDs(body jsontext.Value) (ids []jsonrpc.ID) {
	if !bytes.Contains(body, []byte("cancelled")) {
		return nil
	}
	messages := []jsontext.Value{body}
	if body.Kind() == jsontext.KindBeginArray {
		messages = nil
		for _, message := range rawjson.IterateChildren(body) {
			messages = append(messages, message)
		}
	}
	for _, message := range messages {
		var notification struct {
			Method string `json:"method"`
			Params struct {
				RequestID any `json:"requestId"`
			} `json:"params"`
		}
		if json.Unmarshal(message, &notification) != nil || notification.Method != "notifications/cancelled" {
			continue
		}
		id, err := jsonrpc.MakeID(notification.Params.RequestID)
		if err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// callKey identifies a call in progress. Clients that share a token may use the same id, and a cancellation then ends
// the wait of both calls. That loses nothing, since the result tells the model to call again.
type callKey struct {
	authorization, agent string
	id                   jsonrpc.ID
}

func newCallKey(r *http.Request, id jsonrpc.ID) callKey {
	return callKey{r.Header.Get("Authorization"), r.PathValue("agent"), id}
}

// callRegistry holds the cancel functions of the calls in progress at this gateway.
type callRegistry struct {
	mu      sync.Mutex
	cancels map[callKey][]*context.CancelCauseFunc
}

func (r *callRegistry) addCall(key callKey, cancel *context.CancelCauseFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cancels[key] = append(r.cancels[key], cancel)
}

func (r *callRegistry) removeCall(key callKey, cancel *context.CancelCauseFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cancels[key] = slices.DeleteFunc(r.cancels[key], func(other *context.CancelCauseFunc) bool { return other == cancel })
	if len(r.cancels[key]) == 0 {
		delete(r.cancels, key)
	}
}

func (r *callRegistry) cancelCalls(key callKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, cancel := range r.cancels[key] {
		(*cancel)(errCancelledByClient)
	}
}
