package mcptool

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// MaxMessageBytes bounds each message from a server, and the sum of the pages of its tool list.
	MaxMessageBytes = 8 << 20
	// MaxTools bounds a server's tools, and the pages that list them.
	MaxTools = 1000
	// connectTimeout allows for a command that first downloads its server.
	connectTimeout = time.Minute
	// listTimeout bounds ListTools once a session exists.
	listTimeout = 30 * time.Second
)

var errClientClosed = errors.New("the MCP client is closed")

// Server locates an MCP server: by Command if that is set, and otherwise by URL.
type Server struct {
	// URL is a streamable HTTP endpoint. HTTPClient, which defaults to http.DefaultClient, sends the requests.
	URL        string
	HTTPClient *http.Client
	// Command is a stdio server's program and arguments. It gets the environment without the DEVIR_ variables.
	Command []string
	// Stderr receives the command's stderr, and each line of its stdout that is not a message, unescaped. The default discards them.
	Stderr io.Writer
}

// Tool is an entry of a server's tool list. All its text is untrusted.
type Tool struct {
	Name         string         `json:"name"`
	Title        string         `json:"title"`
	Description  string         `json:"description"`
	InputSchema  jsontext.Value `json:"inputSchema"`
	OutputSchema jsontext.Value `json:"outputSchema"`
	Annotations  struct {
		ReadOnlyHint bool `json:"readOnlyHint"`
	} `json:"annotations"`
}

// Client shares one session with a Server among concurrent calls. It opens the session at the first
// call, and another after that one has ended, which restarts a stdio server.
type Client struct {
	server Server
	// changed has a value after a session was opened, or the server announced a change of its tools.
	changed chan struct{}
	// lifetime ends with Close. sessions counts the goroutines that own a session.
	lifetime context.Context
	stop     context.CancelCauseFunc
	sessions sync.WaitGroup

	mu      sync.Mutex
	current *session
}

// NewClient does no I/O.
func NewClient(server Server) *Client {
	c := &Client{server: server, changed: make(chan struct{}, 1)}
	c.lifetime, c.stop = context.WithCancelCause(context.Background())
	return c
}

// Close ends the calls in progress and the session, and waits for a stdio server to exit.
func (c *Client) Close() {
	c.mu.Lock()
	c.stop(errClientClosed)
	c.mu.Unlock()
	c.sessions.Wait()
}

func (c *Client) signalToolsChanged() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// getSession returns the current session once its handshake is complete.
func (c *Client) getSession(ctx context.Context) (*session, error) {
	c.mu.Lock()
	if c.lifetime.Err() != nil {
		c.mu.Unlock()
		return nil, errClientClosed
	}
	if c.current == nil || !c.current.isUsable() {
		c.current = newSession(c)
		c.sessions.Go(c.current.run)
	}
	s := c.current
	c.mu.Unlock()
	select {
	case <-s.connected:
		return s, nil
	case <-s.ctx.Done():
		return nil, context.Cause(s.ctx)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// ListTools returns all pages of the server's tools.
func (c *Client) ListTools(ctx context.Context) ([]Tool, error) {
	tools, err := c.listAllPages(ctx)
	if errors.Is(err, errSessionRejected) {
		return c.listAllPages(ctx)
	}
	return tools, err
}

func (c *Client) listAllPages(ctx context.Context) (tools []Tool, err error) {
	s, err := c.getSession(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, listTimeout, fmt.Errorf("the server did not list its tools within %s", listTimeout))
	defer cancel()
	cursor, byteCount := "", 0
	for range MaxTools {
		raw, err := s.listPage(ctx, cursor)
		if err != nil {
			return nil, err
		}
		var page struct {
			Tools      []Tool `json:"tools"`
			NextCursor string `json:"nextCursor"`
		}
		if err := json.Unmarshal(raw, &page); err != nil {
			return nil, fmt.Errorf("the reply to tools/list is not a list of tools: %w", err)
		}
		tools, cursor, byteCount = append(tools, page.Tools...), page.NextCursor, byteCount+len(raw)
		if len(tools) > MaxTools || byteCount > MaxMessageBytes {
			break
		}
		if cursor == "" {
			return tools, nil
		}
	}
	return nil, fmt.Errorf("the server's tool list exceeds %d tools, %d pages or %d MiB", MaxTools, MaxTools, MaxMessageBytes>>20)
}

func (s *session) listPage(ctx context.Context, cursor string) (jsontext.Value, error) {
	var cached *mcp.ListToolsResult
	raw, err := s.sendRequest(ctx, &exchange{method: "tools/list"}, func(ctx context.Context) (err error) {
		cached, err = s.sdk.ListTools(ctx, &mcp.ListToolsParams{Cursor: cursor})
		return err
	})
	if raw == nil && err == nil {
		// The SDK answered from its cache, within the TTL that the server gave.
		return json.Marshal(cached)
	}
	return raw, err
}
