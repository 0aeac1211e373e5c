package loadgen

import (
	"context"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/cli/a2atransport"
	"github.com/devir-dev/devir/internal/cli/mcptransport"
	"github.com/devir-dev/devir/internal/server/app"
)

// Interface says how the requester and the worker reach the server.
// With no Worker, the worker is a remote A2A server, which Devir calls.
type Interface struct{ Requester, Worker Dial }

// Dial connects to a server with a token.
type Dial func(ctx context.Context, server *app.App, token string) (*client.Client, error)

// Interfaces are those that can be measured, by name.
var Interfaces = map[string]Interface{
	"nats":    {dialNATS, dialNATS},
	"http":    {dialHTTP, dialHTTP},
	"mcp":     {dialMCP, dialMCP},
	"mcp-sdk": {dialMCPSDK, dialMCPSDK},
	// A2A has no methods for a worker.
	"a2a":        {dialA2A, dialNATS},
	"a2a-remote": {dialNATS, nil},
}

func dialNATS(_ context.Context, server *app.App, token string) (*client.Client, error) {
	return client.Connect(client.Config{URL: server.URL(), Token: token})
}

func dialHTTP(_ context.Context, server *app.App, token string) (*client.Client, error) {
	return client.Connect(client.Config{URL: server.HTTPURL(), Token: token})
}

func dialMCP(_ context.Context, server *app.App, token string) (*client.Client, error) {
	return mcptransport.NewPlainClient(server.HTTPURL(), token), nil
}

func dialMCPSDK(ctx context.Context, server *app.App, token string) (*client.Client, error) {
	return mcptransport.Connect(ctx, server.HTTPURL(), token)
}

func dialA2A(ctx context.Context, server *app.App, token string) (*client.Client, error) {
	t, err := a2atransport.Dial(ctx, server.HTTPURL(), token, workerID, a2a.TransportProtocolJSONRPC)
	if err != nil {
		return nil, err
	}
	return client.NewWithTransport(t, requesterID, client.DefaultRetryTimeout), nil
}
