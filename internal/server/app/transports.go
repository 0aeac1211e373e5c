package app

import (
	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/services/connector"
	"github.com/devir-dev/devir/services/connector/a2a"
	"github.com/devir-dev/devir/services/connector/httpservice"
	"github.com/devir-dev/devir/services/connector/mcp"
	"github.com/devir-dev/devir/services/connector/outbound"
	"github.com/devir-dev/devir/services/gateway"
	"github.com/devir-dev/devir/services/gateway/inprocess"
)

// newTransport returns the connector's transport for the protocol of a remote agent.
func (a *App) newTransport(agent string, remote org.Remote) connector.Transport {
	config := outbound.Config{Agent: agent, Remote: remote, DataDir: a.dir.Path, Signer: a.clearanceSigner}
	switch remote.Protocol {
	case org.ProtocolHTTP:
		return httpservice.NewTransport(config)
	case org.ProtocolMCP:
		return mcp.NewTransport(config, inprocess.NewClient(a.gatewayServer, gateway.NewTrustedSession(agent)), a.Logger.With("agent", agent))
	default:
		return a2a.NewTransport(config)
	}
}
