// Package app wires a Devir process together. StartAll (`devir up`) runs all five services on an
// embedded NATS server, and StartService (`devir run`) runs one against external servers.
//
// Both open the data directory (openStorage), and then call startServices, which lists the remaining steps
// in order. Each step registers its cleanup with onClose, and Close runs those in reverse.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/internal/clock"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/internal/server/eventloop"
	"github.com/devir-dev/devir/internal/server/leader"
	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/server/scrubber"
	"github.com/devir-dev/devir/internal/storage/checkpoint"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/storage/eventlog"
	"github.com/devir-dev/devir/internal/storage/segment"
	"github.com/devir-dev/devir/internal/storage/stream"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/auditwriter"
	"github.com/devir-dev/devir/services/connector/clearance"
	"github.com/devir-dev/devir/services/gateway"
	"github.com/devir-dev/devir/services/gateway/console"
	"github.com/devir-dev/devir/services/gateway/natsapi"
	"github.com/devir-dev/devir/services/notifier"
)

// Config configures an App.
type Config struct {
	// DataDir is the path of the data directory. StartAll creates it if necessary.
	DataDir string
	// Org holds the organisation's files. The gateway applies them at startup,
	// unless the active version came from `devir apply`. It may be nil.
	Org policy.Files
	// NATSListen is the embedded NATS server's host:port. Port 0 selects a free port.
	NATSListen string
	// HTTPListen is the host:port for health checks, metrics and the gateway's HTTP interfaces. Empty disables HTTP.
	HTTPListen string
	// PublicURL is the base URL of links to the console. It defaults to the URL of HTTPListen.
	PublicURL string
	// Console configures sign-in to the console.
	Console console.Config
	// TLS, if enabled, applies to NATSListen and HTTPListen.
	TLS natsserver.TLS
	// Instance distinguishes processes that run the same service on one data directory. It defaults to "".
	Instance string
	// Limits are the gateway's limits. They default to gateway.DefaultLimits.
	Limits gateway.Limits
	// Trace makes the audit-writer export spans, as the OTEL_* environment variables specify.
	Trace bool
	// Clock lets a test advance the time of decisions, events and console pages. Nil is the system clock.
	Clock *clock.Clock
	// TrailOptions lets a test replace the trail's file system and segment size.
	TrailOptions segment.Options
	// Logger defaults to one that discards all records.
	Logger *slog.Logger
}

// App is a running Devir server.
type App struct {
	Config
	// services lists the services that this process runs.
	services  []schemas.Service
	recoverer *recovery.Recoverer

	// org is Config.Org compiled. It is nil if there are no files, or if they failed with orgLoadErr.
	org        *policy.Organisation
	orgLoadErr error
	orgCache   *engine.OrgCache

	dir         *datadir.Dir
	checkpoints *checkpoint.Store
	// processName names the files of this process in dir.
	processName string
	trail       *segment.Log
	watermark   *datadir.Watermark
	serverInfo  datadir.ServerInfo
	// embeddedNATS and diskSpace are nil if the NATS servers are external.
	embeddedNATS *natsserver.Server
	diskSpace    *datadir.DiskSpace
	dialer       *natsserver.Dialer
	// conn is the connection to the services' account, which holds the stream.
	conn   *nats.Conn
	events *eventlog.Log
	// publisher is nil if the NATS servers are external.
	publisher *eventlog.Publisher

	loop     *eventloop.Loop
	scrubber *scrubber.Scrubber
	// lease is held while loop leads its services. Its handlers serve their queries.
	lease          *leader.Lease
	metricsHandler http.Handler
	subtotals      subtotalUpdates
	// These are nil unless the process runs the corresponding service. notifier also needs a channels file.
	auditWriter     *auditwriter.Service
	clearanceSigner *clearance.Signer
	gatewayServer   *gateway.Server
	natsTransport   *natsapi.API
	notifier        *notifier.Notifier

	// runCtx is cancelled when Close stops loop, and loopDone is closed when loop has stopped.
	runCtx    context.Context
	cancelRun context.CancelFunc
	loopDone  chan struct{}
	// closers run in reverse order, once.
	closers   []func() error
	closeOnce func() error
}

// StartAll runs all five services on an embedded NATS server. It returns once they accept calls.
func StartAll(ctx context.Context, config Config) (*App, error) {
	a := newApp(config, schemas.Services)
	return a.closeOnError(a.startWithEmbeddedNATS(ctx))
}

// StartService runs one service against the NATS servers at natsURL, which defaults to the URL in the data directory.
func StartService(ctx context.Context, config Config, service schemas.Service, natsURL string) (*App, error) {
	a := newApp(config, []schemas.Service{service})
	return a.closeOnError(a.startWithExternalNATS(ctx, natsURL))
}

func newApp(config Config, services []schemas.Service) *App {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	a := &App{Config: config, services: services, recoverer: recovery.New(config.Logger), orgCache: &engine.OrgCache{}, loopDone: make(chan struct{})}
	a.closeOnce = sync.OnceValue(a.runClosers)
	return a
}

func (a *App) closeOnError(err error) (*App, error) {
	if err != nil {
		return nil, addRecoveryHint(errors.Join(err, a.Close()))
	}
	return a, nil
}

func (a *App) startWithEmbeddedNATS(ctx context.Context) error {
	err := a.loadOrg()
	if err == nil {
		err = a.openStorage(datadir.Create, datadir.AllServices)
	}
	if err == nil {
		err = a.startEmbeddedNATS()
	}
	if err == nil {
		err = a.startServices(ctx)
	}
	if err != nil {
		return err
	}
	a.closers = append(a.closers, a.dir.RemoveServerFile)
	return a.dir.WriteServerFile(a.serverInfo)
}

func (a *App) startWithExternalNATS(ctx context.Context, natsURL string) error {
	err := a.loadOrg()
	if err == nil {
		err = a.openStorage(datadir.Open, strings.TrimSuffix(string(a.services[0])+"-"+a.Instance, "-"))
	}
	if err == nil {
		a.serverInfo, err = a.dir.ReadServerFile()
	}
	if err != nil {
		return err
	}
	a.serverInfo.NATSURL = cmp.Or(natsURL, a.serverInfo.NATSURL)
	return a.startServices(ctx)
}

// URL is the NATS URL to which callers connect.
func (a *App) URL() string { return a.serverInfo.NATSURL }

// HTTPURL is the URL of Config.HTTPListen, or "" if HTTP is disabled.
func (a *App) HTTPURL() string { return a.serverInfo.HTTPURL }

// Gateway is nil unless the process runs the gateway.
func (a *App) Gateway() *gateway.Server { return a.gatewayServer }

// OperatorToken is the token of the data directory's operator.
func (a *App) OperatorToken() string { return a.dir.Secrets.OperatorToken() }

// Wait blocks until ctx is done or the event loop stops, and then closes the App.
func (a *App) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-a.loopDone:
	}
	return addRecoveryHint(a.Close())
}

// Close finishes the commit in progress, writes a checkpoint and releases all resources.
// Its error includes the one that stopped the event loop, if any. It may be called repeatedly.
func (a *App) Close() error { return a.closeOnce() }

// addRecoveryHint appends recovery instructions to an error that wraps stream.ErrDamaged.
func addRecoveryHint(err error) error {
	if errors.Is(err, stream.ErrDamaged) {
		return fmt.Errorf("%w.\nAcknowledged events may be lost. Keep this data directory as it is, since its trail or stream "+
			"may still hold them, and start from a backup: `devir restore FILE --data NEW_DIR`", err)
	}
	return err
}

// onClose registers a closer that cannot fail.
func (a *App) onClose(closer func()) {
	a.closers = append(a.closers, func() error {
		closer()
		return nil
	})
}

// runInBackground calls run on a new goroutine. Close cancels its context and waits for it, before it stops anything that was started earlier.
func (a *App) runInBackground(run func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var group sync.WaitGroup
	group.Go(func() { run(ctx) })
	a.onClose(func() {
		cancel()
		group.Wait()
	})
}

func (a *App) runClosers() (err error) {
	for _, closer := range slices.Backward(a.closers) {
		err = errors.Join(err, closer())
	}
	return err
}
