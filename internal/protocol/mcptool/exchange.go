package mcptool

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/devir-dev/devir/internal/truncate"
	"github.com/devir-dev/devir/schemas"
)

// progressInterval is the least time between two calls of Call.OnProgress. Each stores an event, and
// the gateway charges no budget at this rate, for up to schemas.MaxShortTextBytes.
const progressInterval = time.Second

// errSessionRejected means that the server refused a request because of its session, as it does after a restart.
var errSessionRejected = errors.New("the server does not know the session")

// exchange is one request and what was observed of it. The SDK's own types would round
// numbers and reject unknown content blocks, so the response is kept as it was received.
type exchange struct {
	method string
	// progressToken, onProgress and renewLease are set only for a tool call.
	progressToken string
	onProgress    func(string)
	renewLease    func()

	// ctx ends when the response is no longer awaited.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// progress holds the latest message that onProgress has not received.
	progress chan string
	// expiry is guarded by session.mu.
	expiry *time.Timer

	// isSent is set once the server may have received the request.
	isSent atomic.Bool
	// httpStatus is the status of the response to the request's POST, or 0.
	httpStatus atomic.Int32
	response   atomic.Pointer[jsonrpc.Response]
}

// exchangeKey is the context key of the *exchange.
type exchangeKey struct{}

// sendRequest runs send, which makes the request of e through the SDK, and returns the raw result.
func (s *session) sendRequest(ctx context.Context, e *exchange, send func(context.Context) error) (jsontext.Value, error) {
	var forwarder sync.WaitGroup
	defer forwarder.Wait()
	ctx, e.cancel = context.WithCancelCause(context.WithValue(ctx, exchangeKey{}, e))
	e.ctx = ctx
	defer e.cancel(nil)
	defer context.AfterFunc(s.ctx, func() { e.cancel(context.Cause(s.ctx)) })()
	e.progress = make(chan string, 1)
	if e.onProgress != nil {
		forwarder.Go(func() { e.forwardProgress(ctx) })
	}
	s.addExchange(e)
	defer s.removeExchange(e)

	err := send(ctx)
	if response := e.response.Load(); response != nil && response.Error == nil {
		return append(jsontext.Value{}, response.Result...), nil
	}
	if err == nil {
		return nil, nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
		if s.process != nil {
			go s.endIfUnresponsive()
		}
	} else if s.ctx.Err() != nil {
		err = context.Cause(s.ctx)
	}
	return nil, s.classifyError(e, err)
}

// classifyError returns a *NotSentError or a *ToolError if the outcome of e is known, and otherwise err.
func (s *session) classifyError(e *exchange, err error) error {
	status := int(e.httpStatus.Load())
	var serverError *jsonrpc.Error
	if response := e.response.Load(); response != nil {
		serverError, _ = errors.AsType[*jsonrpc.Error](response.Error)
	}
	if status >= http.StatusMultipleChoices {
		err = fmt.Errorf("HTTP status %d: %w", status, err)
	}
	switch {
	case !e.isSent.Load():
		return &NotSentError{Err: err, Retryable: true}
	case serverError != nil:
		return &ToolError{fmt.Sprintf("%s (JSON-RPC error %d)", serverError.Message, serverError.Code)}
	// The specification requires 404 for an unknown session. Servers built on the TypeScript SDK often send 400.
	case (status == http.StatusNotFound || status == http.StatusBadRequest) && s.sdk.ID() != "":
		s.retire()
		return &NotSentError{Err: fmt.Errorf("%w: %w", errSessionRejected, err)}
	case status >= http.StatusBadRequest && status < http.StatusInternalServerError && status != http.StatusRequestTimeout:
		return &NotSentError{Err: err, Retryable: status == http.StatusTooManyRequests}
	}
	return err
}

func (e *exchange) forwardProgress(ctx context.Context) {
	for {
		select {
		case message := <-e.progress:
			e.onProgress(message)
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(progressInterval):
		case <-ctx.Done():
			return
		}
	}
}

// observedTransport shows a session every message of its connection.
type observedTransport struct {
	mcp.Transport
	session *session
}

func (t *observedTransport) Connect(ctx context.Context) (mcp.Connection, error) {
	connection, err := t.Transport.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &observedConnection{connection, t.session}, nil
}

type observedConnection struct {
	mcp.Connection
	session *session
}

func (c *observedConnection) Write(ctx context.Context, message jsonrpc.Message) error {
	s := c.session
	e, _ := ctx.Value(exchangeKey{}).(*exchange)
	request, _ := message.(*jsonrpc.Request)
	if e == nil || request == nil || request.Method != e.method {
		return c.Connection.Write(ctx, message)
	}
	s.mu.Lock()
	s.exchanges[e] = request.ID
	s.mu.Unlock()
	if s.process == nil {
		return c.Connection.Write(context.WithValue(ctx, postKey{}, e), message)
	}
	// A write blocks while the server does not read. Ending the session closes the pipe.
	defer context.AfterFunc(ctx, s.endIfUnresponsive)()
	err := c.Connection.Write(ctx, message)
	if err != nil {
		// The line is incomplete, so the server cannot act on it.
		return s.explainFailure(err)
	}
	e.isSent.Store(true)
	return nil
}

func (c *observedConnection) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := c.Connection.Read(ctx)
	if err != nil {
		err = c.session.explainFailure(err)
		c.session.endAfterHandshake(err)
		return nil, err
	}
	switch message := message.(type) {
	case *jsonrpc.Response:
		c.session.recordResponse(message)
	case *jsonrpc.Request:
		switch message.Method {
		case "notifications/progress":
			c.session.recordProgress(message.Params)
		case "notifications/tools/list_changed":
			c.session.client.signalToolsChanged()
		}
	}
	return message, nil
}

// endAfterHandshake ends a connected session. During the handshake, connect reports the error.
func (s *session) endAfterHandshake(cause error) {
	if s.protocolVersion.Load() != nil {
		s.end(cause)
	}
}

func (s *session) recordResponse(response *jsonrpc.Response) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for e, id := range s.exchanges {
		if id.IsValid() && id == response.ID {
			e.response.Store(response)
		}
	}
}

func (s *session) recordProgress(params jsontext.Value) {
	var notification struct {
		Token    string  `json:"progressToken"`
		Message  string  `json:"message"`
		Progress float64 `json:"progress"`
		Total    float64 `json:"total"`
	}
	if json.Unmarshal(params, &notification) != nil {
		return
	}
	message := truncate.Bytes(notification.Message, schemas.MaxShortTextBytes)
	if message == "" {
		message = strings.TrimSuffix(fmt.Sprintf("%g of %g", notification.Progress, notification.Total), " of 0")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for e := range s.exchanges {
		if e.progressToken == "" || e.progressToken != notification.Token {
			continue
		}
		e.renewLease()
		select {
		case <-e.progress:
		default:
		}
		e.progress <- message // It has room, since s.mu excludes other senders.
	}
}
