package mcptool

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/devir-dev/devir/internal/version"
)

// probeTimeout is how long an idle stdio server has to respond after a request was abandoned, before it is restarted.
const probeTimeout = 5 * time.Second

// discoveryTimeout is the part of connectTimeout that server/discover may take.
const discoveryTimeout = 10 * time.Second

var errSessionEnded = errors.New("the session has ended")

// session is one MCP session, and for a stdio server one process.
type session struct {
	client *Client
	// ctx ends with the session, and its cause says why.
	ctx context.Context
	end context.CancelCauseFunc
	// connected is closed once sdk is set.
	connected chan struct{}
	sdk       *mcp.ClientSession
	// process is nil for a remote server.
	process *process
	// protocolVersion is the negotiated version, or nil during the handshake.
	protocolVersion atomic.Pointer[string]

	mu sync.Mutex
	// exchanges holds the requests in progress, with their JSON-RPC ids once they are written.
	exchanges map[*exchange]jsonrpc.ID
	// isRetired is set if the session gets no new requests, and ends after the last of exchanges.
	isRetired bool
}

func newSession(c *Client) *session {
	s := &session{client: c, connected: make(chan struct{}), exchanges: map[*exchange]jsonrpc.ID{}}
	s.ctx, s.end = context.WithCancelCause(c.lifetime)
	return s
}

// run performs the handshake, and releases the session's resources once s.ctx has ended.
func (s *session) run() {
	var transport mcp.Transport
	if server := s.client.server; len(server.Command) > 0 {
		s.process = startProcess(s.ctx, server, s.expireExchanges)
		defer s.process.waitForExit()
		transport = s.process.newTransport()
	} else {
		transport = s.newHTTPTransport(server)
	}
	err := s.connect(transport)
	if err != nil {
		s.end(fmt.Errorf("the MCP handshake failed: %w", err))
		return
	}
	close(s.connected)
	s.client.signalToolsChanged()
	<-s.ctx.Done()
	_ = s.sdk.Close() // The server may be gone already.
}

// connect declares no capabilities, so the SDK answers requests for sampling and elicitation with an error.
func (s *session) connect(transport mcp.Transport) (err error) {
	sdkClient := mcp.NewClient(&mcp.Implementation{Name: "devir", Version: version.String()}, &mcp.ClientOptions{
		Capabilities: &mcp.ClientCapabilities{},
		// The SDK would otherwise send a call again when its result asks for input.
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true},
	})
	sdkClient.AddSendingMiddleware(limitDiscovery)
	timer := time.AfterFunc(connectTimeout, func() {
		s.end(fmt.Errorf("the server did not complete the MCP handshake within %s", connectTimeout))
	})
	defer timer.Stop()
	s.sdk, err = sdkClient.Connect(s.ctx, &observedTransport{transport, s}, nil)
	if err != nil {
		if s.process == nil {
			return err
		}
		return fmt.Errorf("%w%s", s.process.explainFailure(err), s.process.stderr.describe())
	}
	s.protocolVersion.Store(&s.sdk.InitializeResult().ProtocolVersion)
	return nil
}

// limitDiscovery bounds the SDK's first request, server/discover, which a server of an earlier protocol
// version may ignore. After any error the SDK continues with initialize.
func limitDiscovery(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		if method != "server/discover" {
			return next(ctx, method, request)
		}
		ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
		defer cancel()
		return next(ctx, method, request)
	}
}

// explainFailure replaces a broken pipe or an EOF with the exit status of a stdio server.
func (s *session) explainFailure(err error) error {
	if s.process == nil {
		return err
	}
	return s.process.explainFailure(err)
}

func (s *session) isUsable() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.isRetired && s.ctx.Err() == nil
}

// retire lets the requests in progress finish, since each has its own HTTP response. The caller has one of them.
func (s *session) retire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isRetired = true
}

func (s *session) addExchange(e *exchange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.exchanges[e] = jsonrpc.ID{}
}

func (s *session) removeExchange(e *exchange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.exchanges, e)
	if s.isRetired && len(s.exchanges) == 0 {
		s.end(errSessionEnded)
	}
}

// expireExchanges ends the requests in progress with cause, unless they are answered within invalidOutputTimeout.
func (s *session) expireExchanges(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for e := range s.exchanges {
		if e.expiry == nil {
			e.expiry = time.AfterFunc(invalidOutputTimeout, func() { e.cancel(cause) })
		}
	}
}

// endIfUnresponsive ends the session of a stdio server that does not respond within probeTimeout. It
// sends tools/list, since version 2026-07-28 of the protocol has no ping.
func (s *session) endIfUnresponsive() {
	// The request has no deadline of its own, since a write to a full pipe would ignore it.
	timer := time.AfterFunc(probeTimeout, s.endUnlessCalling)
	defer timer.Stop()
	_, _ = s.sdk.ListTools(s.ctx, nil) // Any response will do.
}

// endUnlessCalling spares a server whose tool call is still awaited, since many servers respond to nothing else meanwhile.
func (s *session) endUnlessCalling() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for e := range s.exchanges {
		if e.progressToken != "" && e.ctx.Err() == nil {
			return
		}
	}
	s.end(fmt.Errorf("the server did not respond within %s, so it was stopped", probeTimeout))
}
