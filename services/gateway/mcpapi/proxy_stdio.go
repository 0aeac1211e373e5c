package mcpapi

import (
	"context"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/schemas"
)

// toolPollInterval is how often ServeProxy checks for a change of the tools.
const toolPollInterval = 2 * time.Second

// ProxyConfig configures ServeProxy.
type ProxyConfig struct {
	// Agent is the worker whose skills are the tools.
	Agent string
	// Wait is how long a call waits for its outcome.
	Wait   time.Duration
	Logger *slog.Logger
}

// ServeProxy serves an agent's skills as tools to one MCP client, as c's caller, until ctx or the connection ends.
func ServeProxy(ctx context.Context, c *client.Client, config ProxyConfig, transport mcp.Transport) error {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	server := newProxyServer(func(requestCtx context.Context, _ mcp.Request) (context.Context, context.CancelFunc, *proxyScope) {
		scope := &proxyScope{client: c, agent: config.Agent, wait: config.Wait, onOutcome: func(id string) {
			background.Go(func() {
				// The SDK cancels requestCtx without a cause once it has written the response. A cancellation
				// by the client has a cause that wraps context.Canceled, and a closed connection has the read error.
				<-requestCtx.Done()
				if context.Cause(requestCtx) == context.Canceled { //nolint:errorlint // A wrapped error must not match.
					acknowledgeDelivery(c, id, config.Logger)
				}
			})
		}}
		callCtx, cancel := bindContext(requestCtx, ctx)
		return callCtx, func() { cancel(nil) }, scope
	}, recovery.New(config.Logger), true)
	skills, err := listSkills(ctx, c, config.Agent)
	if err != nil {
		return err
	}
	if len(skills) == 0 {
		config.Logger.Warn("there are no tools yet: check the agent's id, the caller's delegates_to, and Who may ask", "agent", config.Agent, "caller", c.ID())
	}
	background.Go(func() { announceToolChanges(ctx, server, c, config.Agent, skills) })
	return server.Run(ctx, transport)
}

// bindContext returns a child of parent that also ends with other, and with its cause.
func bindContext(parent, other context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func(cause error) {
		stop()
		cancel(cause)
	}
}

// announceToolChanges notifies server's client whenever agent's skills differ from the previous list, until ctx ends.
func announceToolChanges(ctx context.Context, server *mcp.Server, c *client.Client, agent string, previous []schemas.SkillInfo) {
	for retry.Sleep(ctx, toolPollInterval) {
		current, err := listSkills(ctx, c, agent)
		if err != nil || reflect.DeepEqual(current, previous) {
			continue
		}
		previous = current
		for session := range server.Sessions() {
			_ = session.NotifyToolListChanged(ctx, nil) // A failed write ends the session.
		}
	}
}
