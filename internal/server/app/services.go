package app

import (
	"context"
	"errors"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/server/eventloop"
	"github.com/devir-dev/devir/internal/server/leader"
	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/approvalrouter"
	"github.com/devir-dev/devir/services/capacitytracker"
)

func (a *App) hasService(service schemas.Service) bool { return slices.Contains(a.services, service) }

// isSingleWriter reports whether this is the only process that appends to the stream.
func (a *App) isSingleWriter() bool { return a.embeddedNATS != nil }

func (a *App) getReplicaCount() int { return max(1, a.serverInfo.Replicas) }

func (a *App) newLease(names ...string) *leader.Lease {
	return &leader.Lease{Conn: a.conn, Names: names, Handlers: map[string]nats.MsgHandler{}, SingleWriter: a.isSingleWriter()}
}

// connectAndOpenEventLog connects to NATS, and returns once the stream has format 2 and the trail is complete.
func (a *App) connectAndOpenEventLog(ctx context.Context) (err error) {
	a.dialer = &natsserver.Dialer{
		URL: a.serverInfo.NATSURL, Secrets: a.dir.Secrets, Service: a.services[len(a.services)-1],
		CA: a.dir.CAPath(), Embedded: a.embeddedNATS, Logger: a.Logger,
	}
	a.onClose(a.dialer.Close)
	a.conn, err = a.dialer.Connect(natsserver.ServiceUser)
	if err != nil {
		return err
	}
	a.runCtx, a.cancelRun = context.WithCancel(context.Background())
	a.onClose(a.cancelRun)
	err = a.openEventLog(ctx)
	if err == nil {
		err = a.migrateFormat1(ctx)
	}
	if err == nil {
		err = a.openScrubber(ctx)
	}
	if err == nil {
		err = a.completeTrail(ctx)
	}
	return err
}

// startServices connects to NATS, starts the event loop, and then accepts calls. ctx bounds only the loop's startup.
func (a *App) startServices(ctx context.Context) (err error) {
	err = a.connectAndOpenEventLog(ctx)
	if err == nil {
		err = a.startEventLoop(ctx)
	}
	if err != nil {
		return err
	}
	a.runInBackground(a.scrubber.Run)
	if a.hasService(schemas.CapacityTracker) && !a.hasService(schemas.Gateway) {
		go a.pingGateways(a.runCtx)
	}
	if a.hasService(schemas.PolicyChecker) {
		a.runInBackground(a.runSubtotalUpdater)
	}
	if a.auditWriter != nil {
		a.runInBackground(func(ctx context.Context) { a.auditWriter.RunRetention(ctx, a.trail) })
	}
	if a.hasService(schemas.Gateway) {
		err = a.startGateway()
		if err != nil {
			return err
		}
	}
	err = errors.Join(a.conn.Flush(), a.serveHTTP())
	if err == nil && a.notifier != nil {
		// Its links need the URL that serveHTTP determined.
		a.onClose(a.notifier.Start(a.runCtx, a.getPublicURL()))
	}
	return err
}

// startEventLoop creates the services and their event loop, replays the stream, and runs the loop on a new goroutine.
func (a *App) startEventLoop(ctx context.Context) error {
	config, err := a.newLoopConfig()
	if err != nil {
		return err
	}
	a.loop = eventloop.New(config)
	if a.auditWriter != nil {
		a.auditWriter.Loop = a.loop
	}
	err = a.startMonitoring()
	if err == nil {
		err = a.loop.Start(ctx)
	}
	if err != nil {
		return err
	}
	a.warnIfRestored(config.State.Global())
	a.runEventLog()
	var runErr error
	go func() {
		defer close(a.loopDone)
		runErr = a.loop.Run(a.runCtx)
	}()
	a.closers = append(a.closers, func() error {
		a.cancelRun()
		<-a.loopDone
		return runErr
	})
	return nil
}

// newLoopConfig loads the checkpoint and creates the services.
func (a *App) newLoopConfig() (eventloop.Config, error) {
	loadedState, _, err := a.checkpoints.Load()
	if err != nil {
		return eventloop.Config{}, err
	}
	a.lease = a.newLease()
	services, err := a.createServices(loadedState)
	if err != nil {
		return eventloop.Config{}, err
	}
	config := eventloop.Config{
		Events: a.events, Publisher: a.publisher, Store: a.checkpoints, State: loadedState, Watermark: a.watermark, Orgs: a.orgCache,
		Services:    services,
		Unreachable: a.hasService(schemas.CapacityTracker) && !a.hasService(schemas.Gateway),
		Clock:       a.Clock, Logger: a.Logger, Recoverer: a.recoverer,
	}
	for _, service := range services {
		config.Lease, a.lease.Names = a.lease, append(a.lease.Names, string(service.Name()))
	}
	if a.embeddedNATS != nil {
		config.Disk = a.diskSpace
	}
	if a.getReplicaCount() > 1 {
		config.SwitchServer = a.dialer.SwitchServer
	}
	if a.hasService(schemas.Gateway) {
		err = a.createGateway()
		config.Gateway = a.gatewayServer
	}
	return config, err
}

// createServices returns the process's services other than the gateway, in the order in which they decide.
// The capacity-tracker is first, so that a deadline or a closed parent takes precedence over any other step.
func (a *App) createServices(loadedState *state.State) ([]engine.Service, error) {
	var services []engine.Service
	if a.hasService(schemas.CapacityTracker) {
		services = append(services, capacitytracker.New(loadedState))
	}
	if a.hasService(schemas.PolicyChecker) {
		checker := a.newPolicyChecker()
		a.registerExplainHandler(checker)
		a.registerSpendHandler(checker)
		services = append(services, checker)
	}
	if a.hasService(schemas.ApprovalRouter) {
		services = append(services, approvalrouter.Router{})
	}
	if a.hasService(schemas.AuditWriter) {
		err := a.createAuditWriter()
		if err != nil {
			return nil, err
		}
		services = append(services, a.auditWriter)
	}
	return services, nil
}
