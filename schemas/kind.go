package schemas

import (
	"maps"
	"slices"
	"strings"
)

// Kind is "<stage>.<event>": the middle of a stored event's subject and of its type.
type Kind string

// The request stage.
const (
	RequestSubmitted  Kind = "request.submitted"
	RequestRepeated   Kind = "request.repeated"
	RequestAllowed    Kind = "request.allowed"
	RequestDenied     Kind = "request.denied"
	RequestRedirected Kind = "request.redirected"
	RequestEdited     Kind = "request.edited"
	RequestAssigned   Kind = "request.assigned"
	RequestHeld       Kind = "request.held"
	RequestDeferred   Kind = "request.deferred"
	RequestAccepted   Kind = "request.accepted"
	RequestRetried    Kind = "request.retried"
	RequestDeclined   Kind = "request.declined"
	RequestFailed     Kind = "request.failed"
	RequestCancelled  Kind = "request.cancelled"
	RequestExpired    Kind = "request.expired"
)

// The approval stage.
const (
	ApprovalNeeded    Kind = "approval.needed"
	ApprovalAsked     Kind = "approval.asked"
	ApprovalReminded  Kind = "approval.reminded"
	ApprovalEscalated Kind = "approval.escalated"
	ApprovalAnswered  Kind = "approval.answered"
	ApprovalGranted   Kind = "approval.granted"
	ApprovalRejected  Kind = "approval.rejected"
	ApprovalExpired   Kind = "approval.expired"
	ApprovalWithdrawn Kind = "approval.withdrawn"
	ApprovalReopened  Kind = "approval.reopened"
)

// The result stage.
const (
	ResultProgressed Kind = "result.progressed"
	ResultDeclined   Kind = "result.declined"
	ResultFailed     Kind = "result.failed"
	ResultEscalated  Kind = "result.escalated"
	ResultSubmitted  Kind = "result.submitted"
	ResultLate       Kind = "result.late"
	ResultUsage      Kind = "result.usage"
	ResultCounted    Kind = "result.counted"
	ResultAdopted    Kind = "result.adopted"
	ResultReturned   Kind = "result.returned"
	ResultDisputed   Kind = "result.disputed"
	ResultRefused    Kind = "result.refused"
	ResultPassed     Kind = "result.passed"
	ResultInspected  Kind = "result.inspected"
)

// The report stage.
const (
	ReportFiled        Kind = "report.filed"
	ReportAdded        Kind = "report.added"
	ReportFlagged      Kind = "report.flagged"
	ReportAcknowledged Kind = "report.acknowledged"
)

// A delegation's events about its content. They have no revision.
const (
	ErasureRequested  Kind = "erasure.requested"
	ErasureUsage      Kind = "erasure.usage"
	ContentErased     Kind = "content.erased"
	LegalHoldPlaced   Kind = "legal_hold.placed"
	LegalHoldReleased Kind = "legal_hold.released"
)

// Global events, which belong to no delegation.
const (
	TermStarted     Kind = "term.started"
	StallRecorded   Kind = "stall.recorded"
	OrgStaged       Kind = "org.staged"
	OrgApplied      Kind = "org.applied"
	TokenIssued     Kind = "token.issued"
	TokenRevoked    Kind = "token.revoked"
	PauseStarted    Kind = "pause.started"
	PauseEnded      Kind = "pause.ended"
	DeputyNamed     Kind = "deputy.named"
	CancelRequested Kind = "cancel.requested"
	KeyRetired      Kind = "key.retired"
	KeyRotated      Kind = "key.rotated"
	AuditSigned     Kind = "audit.signed"
	ContentExpired  Kind = "content.expired"
)

// payloadConstructors has the payload type of every Kind.
var payloadConstructors = map[Kind]func() Payload{
	RequestSubmitted:  newPayload[RequestSubmittedData],
	RequestRepeated:   newPayload[RequestRepeatedData],
	RequestAllowed:    newPayload[RequestAllowedData],
	RequestDenied:     newPayload[TerminalData],
	RequestRedirected: newPayload[RequestRedirectedData],
	RequestEdited:     newPayload[EventBase],
	RequestAssigned:   newPayload[RequestAssignedData],
	RequestHeld:       newPayload[RequestHeldData],
	RequestDeferred:   newPayload[EventBase],
	RequestAccepted:   newPayload[RequestAcceptedData],
	RequestRetried:    newPayload[RequestRetriedData],
	RequestDeclined:   newPayload[TerminalData],
	RequestFailed:     newPayload[TerminalData],
	RequestCancelled:  newPayload[TerminalData],
	RequestExpired:    newPayload[TerminalData],

	ApprovalNeeded:    newPayload[ApprovalNeededData],
	ApprovalAsked:     newPayload[ApprovalAskedData],
	ApprovalReminded:  newPayload[EventBase],
	ApprovalEscalated: newPayload[ApprovalEscalatedData],
	ApprovalAnswered:  newPayload[ApprovalAnsweredData],
	ApprovalGranted:   newPayload[EventBase],
	ApprovalRejected:  newPayload[TerminalData],
	ApprovalExpired:   newPayload[TerminalData],
	ApprovalWithdrawn: newPayload[EventBase],
	ApprovalReopened:  newPayload[ApprovalReopenedData],

	ResultProgressed: newPayload[AttemptData],
	ResultDeclined:   newPayload[AttemptData],
	ResultFailed:     newPayload[AttemptData],
	ResultEscalated:  newPayload[AttemptData],
	ResultSubmitted:  newPayload[AttemptData],
	ResultLate:       newPayload[AttemptData],
	ResultUsage:      newPayload[AttemptData],
	ResultCounted:    newPayload[ResultCountedData],
	ResultAdopted:    newPayload[EventBase],
	ResultReturned:   newPayload[EventBase],
	ResultDisputed:   newPayload[EventBase],
	ResultRefused:    newPayload[TerminalData],
	ResultPassed:     newPayload[ResultPassedData],
	ResultInspected:  newPayload[ResultInspectedData],

	ReportFiled:        newPayload[ReportFiledData],
	ReportAdded:        newPayload[EventBase],
	ReportFlagged:      newPayload[ReportFlaggedData],
	ReportAcknowledged: newPayload[ReportAcknowledgedData],

	ErasureRequested:  newPayload[EventBase],
	ErasureUsage:      newPayload[AttemptData],
	ContentErased:     newPayload[ContentErasedData],
	LegalHoldPlaced:   newPayload[EventBase],
	LegalHoldReleased: newPayload[EventBase],

	ContentExpired:  newPayload[ContentExpiredData],
	TermStarted:     newPayload[TermStartedData],
	StallRecorded:   newPayload[StallRecordedData],
	OrgStaged:       newPayload[OrgStagedData],
	OrgApplied:      newPayload[OrgAppliedData],
	TokenIssued:     newPayload[TokenIssuedData],
	TokenRevoked:    newPayload[TokenRevokedData],
	PauseStarted:    newPayload[PauseData],
	PauseEnded:      newPayload[PauseData],
	DeputyNamed:     newPayload[DeputyNamedData],
	CancelRequested: newPayload[BulkCancelData],
	KeyRetired:      newPayload[EventBase],
	KeyRotated:      newPayload[KeyRotatedData],
	AuditSigned:     newPayload[AuditSignedData],
}

func newPayload[T any, P interface {
	*T
	Payload
}]() Payload {
	return P(new(T))
}

// ListKinds returns every Kind, in alphabetical order.
func ListKinds() []Kind { return slices.Sorted(maps.Keys(payloadConstructors)) }

// NewPayload returns an empty payload of k's type, or nil if k is unknown.
func (k Kind) NewPayload() Payload {
	if build, ok := payloadConstructors[k]; ok {
		return build()
	}
	return nil
}

// Type returns the CloudEvents type of k.
func (k Kind) Type() string { return formatEventType(string(k)) }

// HasRevision reports whether a delegation's event of kind k has a revision.
func (k Kind) HasRevision() bool {
	return k != ResultLate && k != ResultUsage && k != ResultCounted && k != ReportAdded && k != RequestRepeated && k != ReportAcknowledged &&
		!k.isAboutErasure()
}

func (k Kind) getStage() string {
	stage, _, _ := strings.Cut(string(k), ".")
	return stage
}
