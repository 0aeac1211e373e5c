package schemas

// VerdictKind is the outcome of a request's evaluation by policy.
type VerdictKind string

// The verdict kinds.
const (
	VerdictAllow     VerdictKind = "allow"
	VerdictApprove   VerdictKind = "approve"
	VerdictException VerdictKind = "exception"
	VerdictRedirect  VerdictKind = "redirect"
	VerdictDeny      VerdictKind = "deny"
	VerdictInvalid   VerdictKind = "invalid"
)

// Risk is the level of harm that a request could do.
type Risk string

// The risk levels.
const (
	RiskLow      Risk = "low"
	RiskMedium   Risk = "medium"
	RiskHigh     Risk = "high"
	RiskCritical Risk = "critical"
)

// Verdict is policy's answer to one request. It holds none of the request's values.
type Verdict struct {
	Kind VerdictKind `json:"verdict"`
	// Approvals names the approver groups that must approve, in the order in which they are asked.
	Approvals []string `json:"approvals"`
	// Rules lists the rules that matched, and any other row that determined the verdict.
	Rules []Rule `json:"rules"`
	Risk  Risk   `json:"risk,omitempty"`
	// Holds names the hold rules among Rules. Such a rule delays the start of the job for as long as it is true.
	Holds []string `json:"holds,omitempty"`
	// Redirect is the new worker if Kind is VerdictRedirect.
	Redirect string `json:"redirect,omitempty"`
	// Pause is set if a `pause` rule denies the request.
	Pause bool `json:"pause,omitzero"`
	// Observed is set if the worker's policy, or a rule on the skill, is in observe mode.
	Observed *ObservedVerdict `json:"observed,omitzero"`
}

// Rule refers to one line of the organisation's files.
type Rule struct {
	Name string `json:"name"`
	File string `json:"file"`
	Line int    `json:"line"`
	When string `json:"when,omitempty"`
	Then string `json:"then,omitempty"`
	// Mode is set if the rule is not enforced.
	Mode Mode `json:"mode,omitzero"`
}

// EvaluatedValue is a value that a rule's condition read, formatted for display.
type EvaluatedValue struct {
	Rule  string `json:"rule"`
	Name  string `json:"name"`
	Value string `json:"value"`
	// VerifiedBy and Source are set for a fact or a cell of a data table, like Fact.Kind and Fact.Source.
	VerifiedBy FactKind `json:"verified_by,omitzero"`
	Source     string   `json:"source,omitzero"`
	// IsClaimed is set for a field of the input, which no source has verified.
	IsClaimed bool `json:"claimed,omitzero"`
}

// RecordedTotal is what other requests added to one total when a request was evaluated.
type RecordedTotal struct {
	// Key is a digest of the total, its group and the rules that read it.
	Key string `json:"key"`
	// Sum is a decimal number.
	Sum string `json:"sum"`
}

// ApproverGroup is one approver expression (WHO) of a policy, resolved to the people who may answer for it.
type ApproverGroup struct {
	Kind AskKind `json:"kind"`
	// Who is the group's name in a verdict.
	Who string `json:"who"`
	// QuorumSlots lists, for each required approval, who may give it. One person fills at most one slot.
	QuorumSlots [][]string `json:"seats"`
	// InsteadOf is the person who was named but is excluded, if Who is a manager who replaces them.
	InsteadOf string `json:"instead_of,omitzero"`
	// EscalatesOnTimeout is set if an unanswered ask moves to the person's manager.
	EscalatesOnTimeout bool `json:"climbs,omitzero"`
	// InPerson is set if deputies may not answer.
	InPerson bool `json:"in_person,omitzero"`
	// Excluded lists the people who may not answer, not even as a deputy or after an escalation.
	Excluded []string `json:"barred,omitempty"`
	// Rules lists the rules that require this group.
	Rules []Rule `json:"rules,omitempty"`
}

// AskKind says why people are being asked.
type AskKind string

// The kinds of ask.
const (
	AskApproval  AskKind = "approval"
	AskException AskKind = "exception"
	AskReview    AskKind = "review"
	AskStuck     AskKind = "stuck"
)

// Urgency sets a request's share of its worker's queue.
type Urgency string

// The urgencies. A request that gives none is normal.
const (
	UrgencyLow      Urgency = "low"
	UrgencyNormal   Urgency = "normal"
	UrgencyHigh     Urgency = "high"
	UrgencyCritical Urgency = "critical"
)

// Urgencies lists the urgencies from lowest to highest.
var Urgencies = []Urgency{UrgencyLow, UrgencyNormal, UrgencyHigh, UrgencyCritical}
