package admission

// Class groups verbs of similar cost. A backlog in one class does not delay the caller's calls of another.
type Class struct {
	// windowSize is how many calls of one caller run at once, and maxBacklog how many more may be queued.
	windowSize, maxBacklog int
	// sharedWindowSize is how many calls of all callers run at once. 0 means no limit.
	sharedWindowSize int
}

var (
	// PlainCalls concern one delegation or one setting, and are served on the event loop.
	PlainCalls = &Class{windowSize: 1024, maxBacklog: 16_384}
	// ScanCalls read a snapshot or the archive on a goroutine of their own, and may return schemas.MaxReplyBytes.
	ScanCalls = &Class{windowSize: 2, maxBacklog: 1024, sharedWindowSize: 8}
	// AuditCalls are scans that the audit-writer runs, so that its absence delays no other class.
	AuditCalls = &Class{windowSize: 2, maxBacklog: 1024, sharedWindowSize: 8}
	// ExplainCalls each cost a verdict on the policy-checker's event loop.
	ExplainCalls = &Class{windowSize: 4, maxBacklog: 1024}
	// PollCalls spend most of their time waiting for other processes.
	PollCalls = &Class{windowSize: 32, maxBacklog: 1024}
	// CancelManyCalls run one at a time, so that a resent command finds the receipt of the first.
	CancelManyCalls = &Class{windowSize: 1, maxBacklog: 1024}
	// ErasureCalls each hold a list of delegations in memory while they wait for other processes.
	ErasureCalls = &Class{windowSize: 2, maxBacklog: 1024}
	// PageCalls each build one page of the console in memory.
	PageCalls = &Class{windowSize: 4, maxBacklog: 64}
	// CompileCalls each hold a compiled organisation in memory.
	CompileCalls = &Class{windowSize: 2, maxBacklog: 1024}
)
