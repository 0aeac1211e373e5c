package gateway

import (
	"cmp"
	"reflect"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway/admission"
)

// route is the gateway's handler of one verb. Everything else about the verb is in its schemas.VerbSpec.
type route struct {
	// handle returns an error only if it has not responded, and will not.
	handle func(*Server, *Call) error
	// class selects the admission limits. nil means admission.PlainCalls.
	class *admission.Class
	// isCommand and requestType describe handle. A test compares them with the VerbSpec.
	isCommand   bool
	requestType reflect.Type
}

// routes has one entry for each of schemas.ListVerbs. It is set in init because the handlers refer back to it.
var routes map[schemas.Verb]route

func init() {
	routes = map[schemas.Verb]route{
		schemas.VerbRequest:     {handle: (*Server).handleRequest, isCommand: true, requestType: reflect.TypeFor[schemas.Request]()},
		schemas.VerbTake:        newCustomCommandRoute((*Server).handleTake),
		schemas.VerbResult:      newCommandRoute(submitResult, presentDelegation),
		schemas.VerbProgress:    newCommandRoute(newAttemptUpdateHandler(schemas.ResultProgressed), presentDelegation),
		schemas.VerbDecline:     newCommandRoute(newAttemptUpdateHandler(schemas.ResultDeclined), presentDelegation),
		schemas.VerbFail:        newCommandRoute(newAttemptUpdateHandler(schemas.ResultFailed), presentDelegation),
		schemas.VerbEscalate:    newCommandRoute(newAttemptUpdateHandler(schemas.ResultEscalated), presentDelegation),
		schemas.VerbCancel:      newCommandRoute(cancelDelegation, presentDelegation),
		schemas.VerbCancelMany:  newCustomCommandRoute((*Server).handleCancelMany).withClass(admission.CancelManyCalls),
		schemas.VerbReport:      newCommandRoute(addToReport, presentDelegation),
		schemas.VerbAcknowledge: newCommandRoute(acknowledgeDelegation, presentEmpty),
		schemas.VerbReply:       newCustomCommandRoute((*Server).handleReply),
		schemas.VerbDeputy:      newCommandRoute(nameDeputy, presentDeputy),
		schemas.VerbPause:       newCommandRoute(newPauseHandler(schemas.PauseStarted), presentPauses),
		schemas.VerbResume:      newCommandRoute(newPauseHandler(schemas.PauseEnded), presentPauses),
		schemas.VerbApply:       newCustomCommandRoute((*Server).handleApply).withClass(admission.CompileCalls),
		schemas.VerbTokenIssue:  newCommandRoute(issueToken, presentToken),
		schemas.VerbTokenRevoke: newCommandRoute(revokeTokens, presentRemainingTokens),
		schemas.VerbAuditRotate: newCommandRoute(retireKey, presentEmpty),
		schemas.VerbAuditSign:   newCommandRoute(signReport, presentSignOffs),

		schemas.VerbGet:       newReadRouteWith(newGetOp, (*Server).handleGet),
		schemas.VerbList:      newReadRoute((*Server).handleList).withClass(admission.ScanCalls),
		schemas.VerbReports:   newReadRoute((*Server).handleReports).withClass(admission.ScanCalls),
		schemas.VerbExplain:   newReadRoute((*Server).handleExplain).withClass(admission.ExplainCalls),
		schemas.VerbAsks:      newReadRoute((*Server).handleAsks).withClass(admission.ScanCalls),
		schemas.VerbAgents:    newReadRoute((*Server).handleAgents).withClass(admission.ScanCalls),
		schemas.VerbSelf:      newReadRoute((*Server).handleSelf),
		schemas.VerbOwnSkills: newReadRoute((*Server).handleOwnSkills).withClass(admission.ScanCalls),
		schemas.VerbDrift:     newReadRoute((*Server).handleDrift).withClass(admission.ScanCalls),
		schemas.VerbUpload:    newReadRoute((*Server).handleUpload),
		schemas.VerbPreview:   newReadRoute((*Server).handlePreview).withClass(admission.CompileCalls),
		schemas.VerbSuggest:   newReadRoute((*Server).handleSuggest).withClass(admission.CompileCalls),
		schemas.VerbVersions:  newReadRoute((*Server).handleVersions).withClass(admission.ScanCalls),
		schemas.VerbOrgFiles:  newReadRoute((*Server).handleOrgFiles).withClass(admission.ScanCalls),
		schemas.VerbTokenList: newReadRoute((*Server).handleTokenList).withClass(admission.ScanCalls),
		// The status is a stale read, so that it is available while the stream is down.
		schemas.VerbStatus: newReadRouteWith(newStaleReadOp, (*Server).handleStatus).withClass(admission.PollCalls),

		schemas.VerbErase:            newCustomCommandRoute((*Server).handleErase).withClass(admission.ErasureCalls),
		schemas.VerbErasurePreview:   newReadRoute((*Server).handleErasurePreview).withClass(admission.ScanCalls),
		schemas.VerbLegalHoldPlace:   newCommandRoute(newLegalHoldHandler(schemas.LegalHoldPlaced), presentLegalHolds),
		schemas.VerbLegalHoldRelease: newCommandRoute(newLegalHoldHandler(schemas.LegalHoldReleased), presentLegalHolds),
		schemas.VerbLegalHoldList:    newReadRoute((*Server).handleLegalHoldList).withClass(admission.ScanCalls),

		schemas.VerbAuditLog:        newForwardedRoute[schemas.ListRequest](),
		schemas.VerbAuditFollow:     newForwardedRoute[schemas.FollowRequest]().withClass(admission.PollCalls),
		schemas.VerbAuditHistory:    newForwardedRoute[schemas.HistoryRequest](),
		schemas.VerbAuditReport:     newForwardedRoute[schemas.AuditReportRequest](),
		schemas.VerbAuditCheckpoint: newForwardedRoute[schemas.CheckpointRequest](),
		schemas.VerbAuditKey:        newForwardedRoute[struct{}](),
		schemas.VerbAuditExport:     newForwardedRoute[schemas.ExportRequest](),
		schemas.VerbAuditEvents:     newForwardedRoute[schemas.EventsRequest]().withClass(admission.PollCalls),
	}
}

func (r route) withClass(class *admission.Class) route {
	r.class = class
	return r
}

// newCommandRoute returns the route of a command that runs execute in one op on the event loop, and replies with present.
func newCommandRoute[T any](execute func(*commandContext, *T) error, present presenter) route {
	return newCustomCommandRoute(func(_ *Server, call *Call, request *T) error {
		return executeCommand(call, request, execute, present)
	})
}

// newCustomCommandRoute returns the route of a command whose handler gets the validated request, and submits its own ops.
func newCustomCommandRoute[T any](handle func(*Server, *Call, *T) error) route {
	return route{isCommand: true, requestType: reflect.TypeFor[T](), handle: func(g *Server, call *Call) error {
		request, err := decodeData[T](call.Data)
		if err != nil {
			return err
		}
		if err := validateRequest(request); err != nil {
			return err
		}
		return handle(g, call, request)
	}}
}

// readHandler answers a read on the event loop. It returns nil if it will respond to call itself.
type readHandler[T any] = func(g *Server, viewer access.Viewer, s *state.State, call *Call, request *T) LazyJSON

// newReadRoute returns the route of a read that respond answers from committed state.
func newReadRoute[T any](respond readHandler[T]) route {
	return newReadRouteWith(newReadOp, respond)
}

func newReadOp[T any](call *Call, _ *T, read func(*engine.ReadTx)) engine.Op {
	return engine.NewReadOp(call.Fail, read)
}

func newStaleReadOp[T any](call *Call, _ *T, read func(*engine.ReadTx)) engine.Op {
	return engine.NewStaleReadOp(call.Fail, read)
}

// newReadRouteWith is newReadRoute with newValidOp as the op of a valid request.
func newReadRouteWith[T any](newValidOp func(*Call, *T, func(*engine.ReadTx)) engine.Op, respond readHandler[T]) route {
	return route{requestType: reflect.TypeFor[T](), handle: func(g *Server, call *Call) error {
		request, err := decodeData[T](call.Data)
		if err != nil {
			return err
		}
		// Validation runs off the event loop, but an error about the caller takes precedence.
		validationErr := validateRequest(request)
		newOp := newValidOp
		if validationErr != nil {
			newOp = newReadOp
		}
		call.slot.SubmitRead(g.SubmitOp, newOp(call, request, func(tx *engine.ReadTx) {
			viewer, err := identifyCaller(tx, call)
			err = cmp.Or(err, validationErr)
			if err != nil {
				call.Fail(err)
				return
			}
			reply := respond(g, viewer, tx.State, call, request)
			if reply != nil {
				call.Respond(reply)
			}
		}))
		return nil
	}}
}

// newForwardedRoute returns the route of a read that the audit-writer answers, once the gateway has validated it.
func newForwardedRoute[T any]() route {
	return newReadRoute(func(g *Server, _ access.Viewer, _ *state.State, call *Call, _ *T) LazyJSON {
		g.Transport.ForwardRead(call)
		return nil
	}).withClass(admission.AuditCalls)
}
