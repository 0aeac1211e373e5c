package schemas

// Verb is a caller's subject without its last token, which is the caller's id.
// Each command and read has an entry in verbSpecs.
type Verb string

// Commands. Each is a CloudEvent whose id is its idempotency key.
const (
	VerbRequest     Verb = "delegation.request"
	VerbTake        Verb = "delegation.take"
	VerbResult      Verb = "delegation.result"
	VerbProgress    Verb = "delegation.progress"
	VerbDecline     Verb = "delegation.decline"
	VerbFail        Verb = "delegation.fail"
	VerbEscalate    Verb = "delegation.escalate"
	VerbCancel      Verb = "delegation.cancel"
	VerbCancelMany  Verb = "delegation.cancel_many"
	VerbReport      Verb = "delegation.report"
	VerbAcknowledge Verb = "delegation.acknowledge"
	VerbReply       Verb = "approval.reply"
	VerbDeputy      Verb = "approval.deputy"
	VerbPause       Verb = "agent.pause"
	VerbResume      Verb = "agent.resume"
	VerbApply       Verb = "org.apply"
	VerbTokenIssue  Verb = "token.issue"
	VerbTokenRevoke Verb = "token.revoke"
	VerbAuditRotate Verb = "audit.rotate"
	VerbAuditSign   Verb = "audit.sign"

	VerbErase            Verb = "erasure.request"
	VerbLegalHoldPlace   Verb = "legal_hold.place"
	VerbLegalHoldRelease Verb = "legal_hold.release"
)

// Reads. Each takes plain JSON and stores nothing.
const (
	VerbGet       Verb = "delegation.get"
	VerbList      Verb = "delegation.list"
	VerbReports   Verb = "delegation.reports"
	VerbExplain   Verb = "delegation.explain"
	VerbAsks      Verb = "approval.list"
	VerbAgents    Verb = "agent.list"
	VerbSelf      Verb = "agent.self"
	VerbOwnSkills Verb = "agent.skills"
	VerbDrift     Verb = "agent.drift"
	VerbUpload    Verb = "org.upload"
	VerbPreview   Verb = "org.preview"
	VerbSuggest   Verb = "org.suggest"
	VerbVersions  Verb = "org.versions"
	VerbOrgFiles  Verb = "org.files"
	VerbTokenList Verb = "token.list"
	VerbAuditLog  Verb = "audit.log"
	VerbStatus    Verb = "server.status"

	VerbErasurePreview Verb = "erasure.preview"
	VerbLegalHoldList  Verb = "legal_hold.list"

	VerbAuditFollow     Verb = "audit.follow"
	VerbAuditHistory    Verb = "audit.history"
	VerbAuditReport     Verb = "audit.report"
	VerbAuditCheckpoint Verb = "audit.checkpoint"
	VerbAuditKey        Verb = "audit.key"
	VerbAuditExport     Verb = "audit.export"
	VerbAuditEvents     Verb = "audit.events"
)

// Pushes, to which a caller may only subscribe.
const (
	VerbInbox Verb = "delegation.inbox"
	VerbAsk   Verb = "approval.ask"
)

// Subject returns the NATS subject on which caller sends or receives v.
func (v Verb) Subject(caller string) string { return string(v) + "." + caller }

// Type returns the CloudEvents type of the command v.
func (v Verb) Type() string { return formatEventType(string(v)) }
