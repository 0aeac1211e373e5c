package gateway

import (
	"context"
	"strconv"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway/admission"
)

// pushBufferSize is how many pushes are buffered for a pushStream. Later ones are dropped.
const pushBufferSize = 1024

// pushStream receives a caller's pushes in this process, rather than through the Transport.
type pushStream struct {
	session *Session
	pushes  chan LazyJSON
}

// SubscribePushes delivers the pushes for session's caller until ctx ends. It counts toward Limits.Connections.
func (g *Server) SubscribePushes(ctx context.Context, session *Session) (<-chan LazyJSON, error) {
	if _, job := schemas.SplitCaller(session.For); job != "" {
		return nil, newForbiddenError("A job token gets no pushes.")
	}
	streams, _ := g.pushStreams.LoadOrStore(session.For, &subscriberList[pushStream]{})
	stream := pushStream{session, make(chan LazyJSON, pushBufferSize)}
	added := streams.(*subscriberList[pushStream]).addSubscriber(ctx, stream, g.Limits.Connections)
	if !added {
		return nil, g.newStreamLimitError()
	}
	return stream.pushes, nil
}

func (g *Server) newStreamLimitError() error {
	return admission.NewSlowDownError("you have %d streams open, which is the limit.", g.Limits.Connections)
}

// deliverPush sends push to the Transport and to each of caller's pushStreams.
func (g *Server) deliverPush(verb schemas.Verb, caller string, push LazyJSON) {
	g.Transport.SendPush(verb.Subject(caller), push)
	streams, found := g.pushStreams.Load(caller)
	if !found {
		return
	}
	for _, stream := range streams.(*subscriberList[pushStream]).listSubscribers() {
		if stream.session.Context.Err() == nil {
			sendOrDrop(stream.pushes, push)
		}
	}
}

// sendPushes is the EventHandler that sends a push to each caller whom event concerns, at that caller's access level.
func (g *Server) sendPushes(v *engine.ReadTx, event CommittedEvent) {
	before, d := event.Before, event.Delegation
	if before == nil {
		return
	}
	p := pusher{g, event}
	switch event.Event.Kind {
	case schemas.RequestAssigned:
		// A job is not offered if it was only re-evaluated, or was taken in the same commit.
		if current := v.State.GetUnsettled(d.ID); before.Job.QueuedAt.IsZero() && current != nil && current.Step == state.StepQueued {
			p.pushToInboxes(schemas.PushOffered, d.Request.GetHolder())
		}
	case schemas.ApprovalAsked, schemas.ApprovalEscalated, schemas.ApprovalReopened:
		p.pushToApprovers(schemas.PushAsk)
	case schemas.ApprovalReminded:
		p.pushToApprovers(schemas.PushReminder)
	case schemas.ResultPassed:
		p.pushToInboxes(schemas.PushNotice, d.Outcome.Notify...)
	case schemas.ResultInspected:
		p.pushToInboxes(schemas.PushNotice, event.Event.Data.(*schemas.ResultInspectedData).Notify...)
	case schemas.ReportFiled:
		if d.Request.IsLookup {
			break
		}
		p.pushToInboxes(schemas.PushOutcome, d.Request.From)
		p.pushToInboxes(schemas.PushOutcome, d.CoRequesters...)
		fallthrough
	case schemas.ReportAdded, schemas.ReportFlagged:
		p.pushToInboxes(schemas.PushReport, d.ReportReaders()...)
	}
	if d.Policy.Granted && !before.Policy.Granted {
		p.pushToInboxes(schemas.PushNotice, d.Policy.Notify...)
	}
	if before.Step == state.StepRunning && d.Step != state.StepRunning && d.Job.ReturnKind == "" {
		p.pushToInboxes(schemas.PushStopped, before.Request.GetHolder())
	}
}

// pusher sends the pushes for one event.
type pusher struct {
	server *Server
	event  CommittedEvent
}

func (p pusher) pushToInboxes(kind schemas.PushType, callers ...string) {
	for _, caller := range callers {
		viewer := access.Viewer{GlobalSnapshot: p.event.Global, ID: caller}
		if d := p.event.Delegation; viewer.AccessLevel(d) != access.LevelNone {
			p.server.deliverPush(schemas.VerbInbox, caller, func() []byte { return encodePush(p.event, kind, caller, viewer.ProjectDelegation(d)) })
		}
	}
}

func (p pusher) pushToApprovers(kind schemas.PushType) {
	d := p.event.Delegation
	for _, person := range approval.ListVoters(d.ListEligibleVotes(p.event.Global.ActiveDeputyOf)) {
		viewer := access.Viewer{GlobalSnapshot: p.event.Global, ID: person}
		p.server.deliverPush(schemas.VerbAsk, person, func() []byte { return encodePush(p.event, kind, person, viewer.ProjectAsk(d)) })
	}
}

// encodePush gives a push the same id from every gateway, so that its receiver can detect a duplicate.
func encodePush[T any](event CommittedEvent, kind schemas.PushType, caller string, data T) []byte {
	return NewLazyJSON(schemas.Envelope[T]{
		SpecVersion: schemas.SpecVersion, ID: strconv.FormatUint(event.Seq, 10) + ":" + string(kind) + ":" + caller,
		Source: schemas.Gateway.Source(), Type: string(kind), Subject: event.Delegation.ID, Time: event.Event.Time, Data: data,
	})()
}
