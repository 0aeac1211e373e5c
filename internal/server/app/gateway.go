package app

import (
	"context"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/approvalrouter"
	"github.com/devir-dev/devir/services/capacitytracker"
	"github.com/devir-dev/devir/services/connector"
	"github.com/devir-dev/devir/services/connector/clearance"
	"github.com/devir-dev/devir/services/gateway"
	"github.com/devir-dev/devir/services/gateway/natsapi"
	"github.com/devir-dev/devir/services/policychecker"
)

// createGateway creates the gateway, its NATS transport and its notifier. They accept no calls until startGateway.
func (a *App) createGateway() (err error) {
	// Every gateway of a deployment has the same Issuer, and no event, export or backup contains it.
	a.clearanceSigner, err = clearance.NewSigner(a.dir.Secrets.Issuer)
	if err != nil {
		return err
	}
	a.natsTransport, err = natsapi.Dial(a.dialer, a.conn, a.getReplicaCount(), a.recoverer)
	if err != nil {
		return err
	}
	a.onClose(a.natsTransport.Close)
	a.gatewayServer = gateway.New(gateway.Config{
		// a.loop does not exist yet, since it is created with the gateway.
		SubmitOp:     func(op engine.Op) { a.loop.Submit(op) },
		FlushArchive: func() error { return a.loop.Flush(context.Background()) },
		Archive:      a.checkpoints, Orgs: a.orgCache, Transport: a.natsTransport, DiscoverInstances: a.discoverInstances, Clock: a.Clock,
		ScanStream: a.events.ScanEvents,
		NewForkServices: func(fork *state.State) []engine.Service {
			checker := policychecker.NewForFork(a.checkpoints, fork.Position().Seq)
			return []engine.Service{capacitytracker.New(fork), checker, approvalrouter.Router{}}
		},
		OperatorHash: schemas.HashSecret(a.dir.Secrets.Operator), Limits: a.Limits, Recoverer: a.recoverer, PublishDrift: a.publishDrift,
		FetchSpend: a.fetchSpend, ListLaggingProcesses: a.scrubber.WaitForCompliance,
	})
	return a.createNotifier()
}

// startGateway applies Config.Org, subscribes to callers' subjects, and starts the connector. The event loop must be running.
func (a *App) startGateway() error {
	err := a.applyOrgAtStart(a.runCtx)
	if err == nil {
		err = a.checkStoredOrg(a.runCtx)
	}
	if err == nil {
		err = a.subscribeDrift()
	}
	if err == nil {
		err = a.natsTransport.Serve(a.gatewayServer)
	}
	if err == nil && a.embeddedNATS != nil {
		a.serverInfo.NATSURL, err = a.embeddedNATS.Listen()
	}
	if err != nil {
		return err
	}
	remoteConnector := &connector.Connector{
		Gateway: a.gatewayServer, Lease: a.newLease(string(schemas.Gateway)), Logger: a.Logger,
		NewTransport: a.newTransport,
	}
	a.runInBackground(remoteConnector.Run)
	return nil
}
