// Package gateway handles the calls of agents and people. It authenticates the caller, validates the call, emits
// its event, and replies once that event is committed. It makes no governance decision, and contains no transport:
// natsapi, httpapi and inprocess turn their messages into a Call.
//
// A call passes through these stages:
//
//  1. Server.AdmitCall applies the caller's limits (package admission), and then parses the message.
//  2. Server.HandleCall looks up the verb's route, decodes and validates the data, and submits an engine.Op.
//  3. On the event loop, a command's handler checks permissions and emits an event through its commandContext. The op
//     runs again if the commit fails. A retried command finds its receipt, and emits nothing.
//  4. After the commit, a presenter or a read's handler builds a LazyJSON, which the transport encodes off the event loop.
//     A take or a get that has to wait becomes a long poll instead.
//
// Committed events leave through Server.Subscribe.
package gateway

import (
	"cmp"
	"context"
	"sync"

	"github.com/devir-dev/devir/internal/clock"
	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/query"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway/admission"
)

// Archive reads closed delegations and earlier versions of the organisation.
type Archive interface {
	query.Archive
	ReadOrg(version int) (*state.Org, error)
	ReadOrgVersion(version int) (schemas.OrgVersion, error)
}

// Transport is what a Server requires of the message bus. No method may block for long.
type Transport interface {
	// SendPush publishes a CloudEvent to a caller's subject. It may drop the event.
	SendPush(subject string, event LazyJSON)
	// ForwardRead sends a read to the service that answers it, and passes the reply to call.Respond.
	ForwardRead(call *Call)
	// DisconnectRevoked closes the connections whose tokens are no longer valid.
	DisconnectRevoked()
	// EnsureMirror creates the stream mirror that replay tokens read, unless it exists.
	EnsureMirror()
}

// Config holds the dependencies of a Server.
type Config struct {
	// SubmitOp queues an op on the event loop. It blocks while the queue is full.
	SubmitOp func(engine.Op)
	// FlushArchive returns once Archive contains every event that was committed before the call.
	FlushArchive func() error
	// ScanStream calls visit for each event with a sequence number in [from, to].
	ScanStream func(ctx context.Context, from, to uint64, visit func(seq uint64, e *schemas.Event)) error
	// ListLaggingProcesses waits until every process has removed the content that the content.erased events up to the
	// sequence seq cover, or until ctx ends. It returns the names of the processes that have not.
	ListLaggingProcesses func(ctx context.Context, seq uint64) ([]string, error)
	// FetchSpend queries the policy-checker. It returns nil if viewer may see no limit on agent.
	FetchSpend func(ctx context.Context, viewer access.Viewer, agent string) *schemas.Spend
	Archive    Archive
	Orgs       *engine.OrgCache
	Transport  Transport
	// NewForkServices returns new services for a fork of the state, on which a preview runs an apply.
	NewForkServices func(fork *state.State) []engine.Service
	// DiscoverInstances lists the running processes. It may take seconds.
	DiscoverInstances func() schemas.InstanceList
	// PublishDrift, if set, passes a report to RecordDrift of the other gateways.
	PublishDrift func(schemas.AgentDrift)
	// OperatorHash is schemas.HashSecret of the operator's secret.
	OperatorHash string
	// Clock is that of the event loop, and is nil except in tests.
	Clock *clock.Clock
	// LongPollClock provides the deadlines and timers of long polls. It defaults to Clock; the simulator replaces it.
	LongPollClock clock.Source
	// Limits defaults to DefaultLimits.
	Limits Limits
	// Recoverer handles a panic while a call is served, on every interface.
	Recoverer *recovery.Recoverer
}

// Server handles calls. Observe, OnCommitted, NextReadyOp, FailLongPolls, ApplyAtStart and PreviewFiles
// must be called on the event loop. The other exported methods are safe for concurrent use off it.
type Server struct {
	Config
	// Admission limits each caller's calls and transfers.
	Admission *admission.Controller

	budgets   *admission.StorageBudgets
	longPolls longPolls
	sessions  sessionCache
	// subscribers receive every committed event.
	subscribers subscriberList[EventHandler]
	// pushStreams maps a caller to its *subscriberList[pushStream].
	pushStreams sync.Map
	feed        feed
	// driftReports maps an agent to its latest schemas.AgentDrift.
	driftReports sync.Map
	// scanSlots is a semaphore of size maxConcurrentScans.
	scanSlots chan struct{}
	// uploads is keyed by the uploading admin. Only the event loop uses it.
	uploads map[string]*upload
	// compileMu serialises compilations of an organisation, to bound memory.
	compileMu sync.Mutex
}

// New returns a Server.
func New(c Config) *Server {
	c.Limits = cmp.Or(c.Limits, DefaultLimits)
	if c.LongPollClock == nil {
		c.LongPollClock = c.Clock
	}
	controller := admission.NewController(c.Limits.Rate)
	g := &Server{
		Config: c, longPolls: newLongPolls(), scanSlots: make(chan struct{}, maxConcurrentScans), uploads: map[string]*upload{},
		Admission: controller, budgets: admission.NewStorageBudgets(controller),
	}
	for _, handler := range []EventHandler{g.wakeLongPolls, g.sendPushes, g.feed.appendEvent} {
		g.Subscribe(context.Background(), handler)
	}
	return g
}

// HandleCall runs call without admission control. It calls call.Respond exactly once, before it returns or later.
func (g *Server) HandleCall(call *Call) {
	call.server = g
	route, ok := routes[call.Verb]
	if !ok {
		call.Fail(schemas.Errorf(schemas.CodeNotFound, "There is no verb %q.", call.Verb))
		return
	}
	if err := route.handle(g, call); err != nil {
		call.Fail(err)
	}
}

// Observe implements engine.Observer.
func (g *Server) Observe(before, after *state.Delegation) {
	g.budgets.ObserveChange(before, after)
	g.longPolls.invalidateSpendingChecks(before, after)
	for _, d := range [...]*state.Delegation{before, after} {
		if d == nil {
			continue
		}
		g.longPolls.markDirty(d.Request.To)
		if d.Request.IsInProcess() {
			g.longPolls.markInProcessDirty(d.Request.To)
		}
	}
}
