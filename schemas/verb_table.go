package schemas

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

// VerbSpec describes one command or read. The gateway's routing, the HTTP routes,
// the client's HTTP transport and the API documents all derive from the VerbSpecs.
type VerbSpec struct {
	Verb Verb
	// IsCommand is true for a verb that has an idempotency key and stores events, and false for a read.
	IsCommand bool
	// AllowsJobToken is true if a job token may send the verb.
	AllowsJobToken bool
	// Method and Path are the HTTP route. A {name} in Path carries the request's member of that name.
	Method, Path string
	// RequestType and ReplyType are the types of the verb's data and of its reply. The `validate`
	// tags of RequestType declare its field limits.
	RequestType, ReplyType reflect.Type
	// RequiredMembers lists the members that this verb requires, although RequestType makes them optional.
	RequiredMembers []string
	// AllowsEmptyReply is true if the reply may be {} instead of a ReplyType.
	AllowsEmptyReply bool
	// Summary is one sentence for the API documents.
	Summary string
}

// verbSpecs has one entry for each command and read, in the order of the OpenAPI document.
var verbSpecs = []VerbSpec{
	newCommand[Request, Delegation](VerbRequest, "POST /v1/delegations", "Ask another agent for work.").allowJobToken(),
	newRead[ListRequest, []Delegation](VerbList, "GET /v1/delegations", "List the delegations that the caller may see.").allowJobToken(),
	newRead[GetRequest, Delegation](VerbGet, "GET /v1/delegations/{id}", "Read a delegation, or wait until it is final.").allowJobToken(),
	newCommand[MessageRequest, Delegation](VerbCancel, "POST /v1/delegations/{id}/cancel", "Cancel a delegation.").allowJobToken(),
	newCommand[MessageRequest, Delegation](VerbReport, "POST /v1/delegations/{id}/report", "Add the requester's summary to a report.").
		allowJobToken().requireMembers("message"),
	newCommand[AcknowledgeRequest, struct{}](VerbAcknowledge, "POST /v1/delegations/{id}/acknowledge", "Stop identical requests from attaching to a delegation.").
		allowJobToken(),
	newCommand[CancelManyRequest, CancelCount](VerbCancelMany, "POST /v1/delegations/cancel", "Cancel every open delegation that matches."),
	newRead[ExplainRequest, LiveExplanation](VerbExplain, "POST /v1/explain", "Evaluate a request without submitting it.").allowJobToken(),
	newRead[ListRequest, []Delegation](VerbReports, "GET /v1/reports", "List the reports addressed to the caller."),

	newCommand[Take, Delegation](VerbTake, "POST /v1/jobs/take", "Take the next job.").allowEmptyReply(),
	newCommand[ResultRequest, Delegation](VerbResult, "POST /v1/jobs/{id}/result", "Submit a job's result."),
	newCommand[AttemptUpdate, Delegation](VerbProgress, "POST /v1/jobs/{id}/progress", "Renew a job's lease. The reply shows a cancellation."),
	newCommand[AttemptUpdate, Delegation](VerbDecline, "POST /v1/jobs/{id}/decline", "Decline a job."),
	newCommand[AttemptUpdate, Delegation](VerbFail, "POST /v1/jobs/{id}/fail", "Report that an attempt has failed."),
	newCommand[AttemptUpdate, Delegation](VerbEscalate, "POST /v1/jobs/{id}/escalate", "Escalate a job to a person."),

	newRead[Page, []Ask](VerbAsks, "GET /v1/asks", "List the caller's open asks."),
	newCommand[Reply, Delegation](VerbReply, "POST /v1/asks/{ask}/reply", "Answer an ask."),
	newRead[struct{}, CallerInfo](VerbSelf, "GET /v1/me", "Read the caller's entry in the organisation.").allowJobToken(),
	newRead[OwnSkillsRequest, []OwnSkill](VerbOwnSkills, "GET /v1/me/skills", "List the calling agent's own skills."),
	newRead[DriftReport, struct{}](VerbDrift, "POST /v1/me/drift", "Report how the calling agent's tools differ from its policy, for the status."),
	newCommand[Deputy, Deputy](VerbDeputy, "PUT /v1/me/deputy", "Name or withdraw the caller's deputy."),
	newRead[Page, []AgentInfo](VerbAgents, "GET /v1/agents", "List the agents that the caller may ask, in one reply.").allowJobToken(),
	newCommand[PauseRequest, PauseState](VerbPause, "POST /v1/agents/pause", "Pause one agent, or all."),
	newCommand[PauseRequest, PauseState](VerbResume, "POST /v1/agents/resume", "End a pause."),

	newRead[ListRequest, []AuditRecord](VerbAuditLog, "GET /v1/audit/log", "List the records of closed delegations."),
	newRead[FollowRequest, FollowPage](VerbAuditFollow, "GET /v1/audit/follow", "Read the audit log forward, or wait for its next record."),
	newRead[HistoryRequest, History](VerbAuditHistory, "GET /v1/audit/history/{id}", "Read a delegation's events from the trail."),
	newRead[AuditReportRequest, AuditReport](VerbAuditReport, "GET /v1/audit/reports/{agent}", "Review one agent over a period."),
	newCommand[SignOffRequest, []SignOff](VerbAuditSign, "POST /v1/audit/reports/{agent}/sign", "Sign off an agent's period, as its observer."),
	newRead[CheckpointRequest, Checkpoint](VerbAuditCheckpoint, "GET /v1/audit/checkpoint", "Get a signed checkpoint of the trail."),
	newRead[ExportRequest, ExportPage](VerbAuditExport, "GET /v1/audit/export", "Read one page of an export."),
	newRead[EventsRequest, EventsPage](VerbAuditEvents, "GET /v1/audit/events", "Read the trail's events forward, or wait for the next."),
	newRead[struct{}, SigningKey](VerbAuditKey, "GET /v1/audit/key", "Read the public key that verifies checkpoints."),
	newCommand[RotateKeyRequest, struct{}](VerbAuditRotate, "POST /v1/audit/key/rotate", "Retire the key that signs checkpoints."),

	newRead[ErasurePreviewRequest, Erasure](VerbErasurePreview, "POST /v1/erasures/preview", "List what an erasure would cover, by id or by a search of content."),
	newCommand[EraseRequest, Erasure](VerbErase, "POST /v1/erasures", "Erase the content of delegations, their descendants and every copy."),
	newRead[struct{}, []LegalHold](VerbLegalHoldList, "GET /v1/legal-holds", "List every legal hold, in one reply."),
	newCommand[LegalHoldRequest, []LegalHold](VerbLegalHoldPlace, "POST /v1/legal-holds", "Exempt delegations from erasure and retention."),
	newCommand[LegalHoldRequest, []LegalHold](VerbLegalHoldRelease, "POST /v1/legal-holds/release", "End legal holds."),

	newRead[struct{}, Overview](VerbStatus, "GET /v1/status", "Read the running instances, the open asks and the workers' load."),
	newRead[UploadRequest, struct{}](VerbUpload, "POST /v1/org/upload", "Upload one chunk of an organisation's files."),
	newRead[ApplyRequest, Preview](VerbPreview, "POST /v1/org/preview", "Compute what an apply would change."),
	newRead[SuggestRequest, Suggestion](VerbSuggest, "GET /v1/org/suggestions/{agent}", "Draft an agent's policy from its recorded requests."),
	newCommand[ApplyRequest, OrgVersion](VerbApply, "POST /v1/org/versions", "Apply a version of the organisation."),
	newRead[Page, []OrgVersion](VerbVersions, "GET /v1/org/versions", "List the organisation's versions."),
	newRead[OrgFilesRequest, Chunk](VerbOrgFiles, "GET /v1/org/files", "Read one chunk of a version's files."),
	newCommand[IssueTokenRequest, Token](VerbTokenIssue, "POST /v1/tokens", "Register a token."),
	newRead[Page, []Token](VerbTokenList, "GET /v1/tokens", "List every token, in one reply."),
	newCommand[RevokeTokenRequest, []Token](VerbTokenRevoke, "DELETE /v1/tokens/{id}", "Revoke one token, or all of a holder's."),
}

var specsByVerb = indexVerbSpecs()

func indexVerbSpecs() map[Verb]*VerbSpec {
	index := make(map[Verb]*VerbSpec, len(verbSpecs))
	for i, spec := range verbSpecs {
		index[spec.Verb] = &verbSpecs[i]
	}
	return index
}

// ListVerbSpecs returns the VerbSpec of every command and read.
func ListVerbSpecs() []VerbSpec { return slices.Clone(verbSpecs) }

// ListVerbs returns every command and read, in alphabetical order.
func ListVerbs() []Verb { return slices.Sorted(maps.Keys(specsByVerb)) }

// LookupVerb returns the VerbSpec of verb. It returns false for a push or an unknown verb.
func LookupVerb(verb Verb) (VerbSpec, bool) {
	spec, ok := specsByVerb[verb]
	if !ok {
		return VerbSpec{}, false
	}
	return *spec, true
}

// IsCommand reports whether v is sent as a CloudEvent with an idempotency key.
func (v Verb) IsCommand() bool {
	spec, ok := specsByVerb[v]
	return ok && spec.IsCommand
}

func newRead[RequestType, ReplyType any](verb Verb, route, summary string) VerbSpec {
	method, path, _ := strings.Cut(route, " ")
	return VerbSpec{
		Verb: verb, Method: method, Path: path, Summary: summary,
		RequestType: reflect.TypeFor[RequestType](), ReplyType: reflect.TypeFor[ReplyType](),
	}
}

func newCommand[RequestType, ReplyType any](verb Verb, route, summary string) VerbSpec {
	spec := newRead[RequestType, ReplyType](verb, route, summary)
	spec.IsCommand = true
	return spec
}

func (s VerbSpec) allowJobToken() VerbSpec {
	s.AllowsJobToken = true
	return s
}

func (s VerbSpec) allowEmptyReply() VerbSpec {
	s.AllowsEmptyReply = true
	return s
}

func (s VerbSpec) requireMembers(names ...string) VerbSpec {
	s.RequiredMembers = names
	return s
}
