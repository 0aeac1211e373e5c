package app

import (
	"context"
	"os"
	"time"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/server/metrics"
	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/server/tracing"
	"github.com/devir-dev/devir/internal/storage/stream"
	"github.com/devir-dev/devir/schemas"
)

// lastSeqTimeout bounds the request for the stream's last sequence in discoverInstances.
const lastSeqTimeout = 2 * time.Second

// monitor implements eventloop.Monitor with metrics and, optionally, tracing.
type monitor struct {
	*metrics.Metrics
	// spans is nil unless the process runs the audit-writer with Config.Trace.
	spans *tracing.Exporter
}

func (m *monitor) ObserveEvent(change *state.Change) {
	m.Metrics.ObserveEvent(change)
	if m.spans != nil && m.Loop.IsInOwnTerm(schemas.AuditWriter, change) {
		m.spans.EnqueueChange(m.Loop.State, change)
	}
}

// startMonitoring sets up metrics, tracing and instance discovery. Call it before a.loop.Start.
func (a *App) startMonitoring() (err error) {
	m := &monitor{Metrics: metrics.New(metrics.Sources{
		Loop: a.loop, Services: a.services, GetLastSeq: a.getLastSeq, SlowDownCount: a.getSlowDownCount,
		ListChannels: a.notifier.ListOwnedChannels, Recoverer: a.recoverer,
	})}
	if a.Trace && a.hasService(schemas.AuditWriter) {
		m.spans, err = tracing.Start(a.runCtx, a.Logger)
		if err != nil {
			return err
		}
		a.onClose(m.spans.Close)
	}
	a.loop.Monitor, a.metricsHandler = m, m.Handler()
	return natsserver.ServeDiscovery(a.conn, a.listLocalInstances)
}

// getLastSeq returns the sequence of the last committed event. An embedded stream may lag that.
func (a *App) getLastSeq(ctx context.Context) (uint64, error) {
	if a.isSingleWriter() {
		return a.loop.Position(), nil
	}
	return stream.GetLastSeq(ctx, a.conn)
}

func (a *App) getSlowDownCount() uint64 {
	if a.gatewayServer == nil {
		return 0
	}
	return a.gatewayServer.Admission.SlowDownCount()
}

func (a *App) listLocalInstances() (instances []schemas.Instance) {
	hostname, _ := os.Hostname() // It is informational only.
	for _, service := range a.services {
		instances = append(instances, schemas.Instance{
			Service: service, Host: hostname, PID: os.Getpid(), Name: a.Instance, State: a.loop.InstanceState(service), Position: a.loop.Position(),
		})
	}
	return instances
}

// discoverInstances reads the stream's last sequence first, so that events appended during discovery do not count as lag.
func (a *App) discoverInstances() (list schemas.InstanceList) {
	ctx, cancel := context.WithTimeout(a.runCtx, lastSeqTimeout)
	defer cancel()
	lastSeq, err := a.getLastSeq(ctx)
	if err == nil {
		list.Head = &lastSeq
	}
	if a.isSingleWriter() {
		list.Instances = a.listLocalInstances()
	} else {
		list.Instances = natsserver.DiscoverInstances(a.runCtx, a.conn)
	}
	if list.Head != nil {
		list.Lagging, err = a.scrubber.ListLagging(a.runCtx)
		if err != nil {
			list.Lagging = []schemas.LaggingProcess{{Name: "unknown", Cause: err.Error()}}
		}
	}
	for i, instance := range list.Instances {
		list.Instances[i].Lag = lastSeq - min(lastSeq, instance.Position)
	}
	list.Missing, list.Channels = natsserver.FindMissingServices(list.Instances), a.listChannels()
	return list
}
