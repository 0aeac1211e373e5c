package schemas

// Limits on retention and legal holds.
const (
	// MaxExpiryExceptions bounds ContentExpiredData.Except.
	MaxExpiryExceptions = 10_000
	// MaxLegalHolds is the number of legal holds that may exist at once.
	MaxLegalHolds = 1000
)

// ContentErasedData records that the erasable content of all its delegation's events is to be removed. Its content holds the residue.
type ContentErasedData struct {
	EventBase
	// FirstSeq is the stream sequence of the delegation's request.submitted event.
	FirstSeq uint64 `json:"first_seq"`
	// VoidSeqs lists the void request.submitted events, under other ids, that copy its content. Their content is removed too.
	VoidSeqs []uint64 `json:"void_seqs,omitempty"`
	// LateSpenders lists the workers whose spending, reported after the delegation ended, is in the residue.
	LateSpenders []string `json:"late_spenders,omitempty"`
}

// ContentExpiredData records that the erasable content of every event up to the sequence Through is to be removed,
// unless the event's delegation is in Except.
type ContentExpiredData struct {
	EventBase
	Through uint64 `json:"through"`
	// Except lists delegation ids in ascending order.
	Except []string `json:"except,omitempty"`
}

// HasErasableContent reports whether erasure and retention remove the content of an event of kind k. They keep that of
// global events, and of the events that record an erasure or a legal hold.
func (k Kind) HasErasableContent() bool {
	stage := k.getStage()
	return stage == "request" || stage == "approval" || stage == "result" || stage == "report"
}

// IsGlobal reports whether an event of kind k belongs to no delegation.
func (k Kind) IsGlobal() bool { return !k.HasErasableContent() && !k.isAboutErasure() }

func (k Kind) isAboutErasure() bool {
	return k == ErasureRequested || k == ErasureUsage || k == ContentErased || k == LegalHoldPlaced || k == LegalHoldReleased
}
