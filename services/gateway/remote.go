package gateway

import (
	"context"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/schemas"
)

// getRemoteURL returns the URL to which the caller's jobs are sent, or "" if the caller is not a remote agent.
// Only the connector that holds the gateways' term, and has the agent's current settings, may take a remote agent's jobs.
func getRemoteURL(cc *commandContext, take *schemas.Take) (string, error) {
	agent := cc.Org.Agent(cc.viewer.ID)
	switch remote, sender := agent.Remote, take.Sender; {
	case remote.URL == "" && sender != "":
		return "", newForbiddenError("%s is not a remote agent. Leave sender out.", cc.viewer.ID)
	case remote.URL != "" && (sender == "" || sender != cc.Global.LeaderTerms[schemas.Gateway].Instance):
		return "", newForbiddenError("%s is a remote agent, so Devir sends it its jobs. To take them yourself, remove its %s from org.yaml.", cc.viewer.ID, remote.Protocol)
	case remote.URL != "" && take.Remote != remote.FormatSettings(agent.RoutesDigest):
		return "", newForbiddenError("The %s settings of %s have changed.", remote.Protocol, cc.viewer.ID)
	default:
		return remote.URL, nil
	}
}

// StartConnectorTerm makes instance the only connector that may take remote agents' jobs,
// until another starts a term. It returns the global state after the commit.
func (g *Server) StartConnectorTerm(ctx context.Context, instance string) (engine.GlobalSnapshot, error) {
	return g.commitAndReadGlobal(ctx, func(tx *engine.Tx) {
		tx.Emit(schemas.Gateway, schemas.TermStarted, "", &schemas.TermStartedData{Instance: instance})
	})
}
