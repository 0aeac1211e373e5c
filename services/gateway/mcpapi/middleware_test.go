package mcpapi

import (
	"context"
	"fmt"
	"log/slog"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/cli/mcptransport"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/internal/testing/expect"
)

func TestRecoverPanicsFailsOnlyThatRequest(t *testing.T) {
	recoverer := recovery.New(slog.New(slog.DiscardHandler))
	server := newServer(func(context.Context) (context.Context, *client.Client) { panic("injected") }, recoverer)
	clientSide, serverSide := mcp.NewInMemoryTransports()
	_, err := server.Connect(t.Context(), serverSide, nil)
	expect.NoError(t, err)
	session, err := mcptransport.Open(t.Context(), clientSide)
	expect.NoError(t, err)
	defer session.Close()

	_, err = session.CallTool(t.Context(), &mcp.CallToolParams{Name: "whoami"})
	expect.Contains(t, fmt.Sprint(err), "internal error")
	_, err = session.ListTools(t.Context(), nil)
	expect.Contains(t, fmt.Sprint(err), "internal error")
	expect.Equal(t, "the panic count", recoverer.PanicCount(recovery.MCP), 2)
}
