package mcpapi

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/schemas"
)

const proxyInstructions = `Each call of these tools is checked against your organisation's policy, and some need a person's approval, which can take hours. ` +
	`If a result says that the call is waiting, tell your user, and later make exactly the same call again: it will not run twice. ` +
	`Do not reword or split a call to get around an approval or a denial.`

// DefaultProxyWait is how long a call waits for its outcome. The TypeScript SDK times out after 60 seconds, even with progress.
const DefaultProxyWait = 50 * time.Second

// ParseProxyWait parses a duration that replaces DefaultProxyWait.
func ParseProxyWait(text string) (time.Duration, error) {
	wait, err := schemas.ParseDuration(text)
	if err != nil || wait <= 0 || time.Duration(wait) > schemas.MaxWait {
		return 0, schemas.Errorf(schemas.CodeBadRequest, "wait is %.100q, but must be a duration above zero and of at most 10m, such as 25s.", text)
	}
	return time.Duration(wait), nil
}

// proxyScope is what a transport provides for one MCP request.
type proxyScope struct {
	client *client.Client
	// agent is the worker whose skills are the tools, as the caller spelled it.
	agent string
	wait  time.Duration
	// onOutcome is called when a result with the outcome of the delegation id is about to be written.
	// The transport acknowledges the delegation once that write has succeeded.
	onOutcome func(id string)
}

// scopeResolver returns a request's scope, and a context that ends once its client can no longer receive the result.
type scopeResolver func(ctx context.Context, request mcp.Request) (context.Context, context.CancelFunc, *proxyScope)

// proxy serves one agent's skills as tools. It registers no tool with the SDK, so one
// mcp.Server serves every caller, agent and version of the organisation.
type proxy struct {
	resolveScope scopeResolver
	// offered is the set of offeredTool values that a list has contained. An outdated entry is harmless, since policy evaluates each call.
	offered sync.Map
}

// offeredTool holds case-folded names.
type offeredTool struct{ caller, agent, skill string }

func (s *proxyScope) identifyTool(skill string) offeredTool {
	caller, _ := schemas.SplitCaller(s.client.ID())
	return offeredTool{caller, keyword.FoldCase(s.agent), keyword.FoldCase(skill)}
}

func newProxyServer(resolveScope scopeResolver, recoverer *recovery.Recoverer, announcesChanges bool) *mcp.Server {
	server := mcp.NewServer(newImplementation(), &mcp.ServerOptions{
		Instructions: proxyInstructions,
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: announcesChanges}},
	})
	p := &proxy{resolveScope: resolveScope}
	server.AddReceivingMiddleware(recoverPanics(recoverer), p.interceptTools)
	return server
}

func (p *proxy) interceptTools(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		if call, isCall := request.(*mcp.CallToolRequest); isCall {
			ctx, cancel, scope := p.resolveScope(ctx, request)
			defer cancel()
			return p.callTool(ctx, scope, call), nil
		}
		result, err := next(ctx, method, request)
		list, isList := result.(*mcp.ListToolsResult)
		if err != nil || !isList {
			return result, err
		}
		ctx, cancel, scope := p.resolveScope(ctx, request)
		defer cancel()
		skills, err := p.refreshOffered(ctx, scope)
		if err != nil {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}
		}
		// There is no outputSchema, because a skill's result fields need not describe all of the upstream structuredContent.
		for _, skill := range skills {
			list.Tools = append(list.Tools, &mcp.Tool{Name: skill.Name, Description: skill.Description, InputSchema: skill.Input})
		}
		list.CacheScope = "private"
		return list, nil
	}
}

// listSkills returns the skills of agent that c's caller may ask for. An unknown agent has none.
func listSkills(ctx context.Context, c *client.Client, agent string) ([]schemas.SkillInfo, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, errCallTimeout)
	defer cancel()
	agents, err := c.ListAgents(ctx)
	index := slices.IndexFunc(agents, func(info schemas.AgentInfo) bool { return keyword.FoldCase(info.ID) == keyword.FoldCase(agent) })
	if index < 0 {
		return nil, err
	}
	return agents[index].Skills, nil
}

// refreshOffered is listSkills, and adds the skills to p.offered.
func (p *proxy) refreshOffered(ctx context.Context, scope *proxyScope) ([]schemas.SkillInfo, error) {
	skills, err := listSkills(ctx, scope.client, scope.agent)
	for _, skill := range skills {
		p.offered.Store(scope.identifyTool(skill.Name), true)
	}
	return skills, err
}

// isOffered reports whether the tool list has skill. It reads the list only if p.offered lacks skill.
func (p *proxy) isOffered(ctx context.Context, scope *proxyScope, skill string) (bool, error) {
	tool := scope.identifyTool(skill)
	if _, found := p.offered.Load(tool); found {
		return true, nil
	}
	_, err := p.refreshOffered(ctx, scope)
	_, found := p.offered.Load(tool)
	return found, err
}
