package schemas

import "encoding/json/jsontext"

// Checkpoint is the trail's size and root hash at one time, signed by the audit-writer.
type Checkpoint struct {
	// Text is the signed note, in the format of c2sp.org/tlog-checkpoint. The other members repeat it.
	Text   string `json:"checkpoint"`
	Origin string `json:"origin"`
	Size   int64  `json:"size"`
	Root   string `json:"root"`
	// Proof is the consistency proof from the size in CheckpointRequest.Extends.
	Proof []string `json:"proof,omitempty"`
}

// CheckpointRequest reads a Checkpoint that covers every event acknowledged so far.
type CheckpointRequest struct {
	// Extends is the size of an earlier checkpoint.
	Extends int64 `json:"extends,omitzero"`
}

// SigningKey is the public key that verifies new checkpoints.
type SigningKey struct {
	Key string `json:"key"`
	// Handovers is the chain of rotations from the first key to Key.
	Handovers []KeyHandover `json:"handovers"`
}

// KeyHandover is the replacement of one signing key by the next. ByOld and ByNew are the two keys' signatures of it.
type KeyHandover struct {
	Old   string `json:"old"`
	New   string `json:"new"`
	ByOld string `json:"by_old"`
	ByNew string `json:"by_new"`
}

// RotateKeyRequest retires the signing key. The audit-writer signs nothing until it has generated the next key.
type RotateKeyRequest struct {
	Reason string `json:"reason,omitzero" validate:"maxBytes=MaxTextBytes"`
}

// KeyRotatedData records a new signing key.
type KeyRotatedData struct {
	EventBase
	KeyHandover
}

// ExportRequest reads one ExportPage. The requests for the pages of one export differ only in After.
type ExportRequest struct {
	// Delegation restricts the export to one delegation's events, each with an inclusion proof.
	Delegation string `json:"delegation,omitzero" validate:"maxBytes=MaxNameBytes"`
	// NoContent replaces each event's content with its digest.
	NoContent bool `json:"no_content,omitzero"`
	// Extends lists the sizes of earlier checkpoints that one delegation's export must verify against, in addition to the most
	// recently issued ones.
	Extends []int64 `json:"extends,omitempty" validate:"maxItems=100"`
	// After is the Next of the previous page.
	After string `json:"after,omitzero"`
}

// ExportPage is one page of an export.
type ExportPage struct {
	// Lines holds complete lines of the export file, which must be written unmodified.
	Lines string `json:"lines"`
	// Next is empty on the last page.
	Next string `json:"next,omitzero"`
	// Reached is the trail index at which this page ends, and Size the index at which the last page ends.
	Reached int64 `json:"reached"`
	Size    int64 `json:"size"`
}

// EventsRequest reads one EventsPage.
type EventsRequest struct {
	// After is the Seq of the last event that the caller has. Without it, the trail is read from its start.
	After uint64 `json:"after,omitzero"`
	// NoContent replaces each event's content with its digest.
	NoContent bool `json:"no_content,omitzero"`
	// Wait is the long-poll timeout, which is capped at 25 seconds. The reply comes earlier if there is an event.
	Wait Duration `json:"wait,omitzero"`
}

// EventsPage holds the next events, oldest first and without gaps. It ends once they reach 1 MiB.
type EventsPage struct {
	Events []TrailEvent `json:"events"`
	// LastSeq is the sequence of the trail's last event.
	LastSeq uint64 `json:"last_seq"`
}

// TrailEvent is one stored event.
type TrailEvent struct {
	// Seq is the event's sequence number in the stream and in the trail.
	Seq uint64 `json:"seq"`
	// Event is the CloudEvent. If its content is erased, expired or not requested, data.content is the string "sha256:<digest>".
	Event jsontext.Value `json:"event"`
}

// FollowRequest reads the audit log forward.
type FollowRequest struct {
	Filter
	// After is the Cursor of a Record or of a FollowPage. Without it, the log is read from its start.
	After string `json:"after,omitzero"`
	// Wait is the long-poll timeout, which is capped at 25 seconds. The reply comes earlier if there is a record.
	Wait Duration `json:"wait,omitzero"`
}

// FollowPage holds the next records, oldest first.
type FollowPage struct {
	Records []AuditRecord `json:"records"`
	// Cursor is set if Records is empty. Otherwise continue from the last record's cursor.
	Cursor string `json:"cursor,omitzero"`
}

// HistoryRequest reads one delegation's History.
type HistoryRequest struct {
	ID string `json:"id" validate:"required,maxBytes=MaxNameBytes"`
}

// History is a delegation with all of its events in the trail, except progress reports.
type History struct {
	Delegation *Delegation   `json:"delegation"`
	Steps      []HistoryStep `json:"steps"`
}

// HistoryStep is one event of a History.
type HistoryStep struct {
	TimelineEntry
	// Seq is the event's sequence number in the stream and in the trail.
	Seq int64 `json:"seq"`
	// Elapsed is the time since the previous step.
	Elapsed Duration `json:"took"`
	Rules   []Rule   `json:"rules,omitempty"`
	// Eligible lists the people to whom an ask was addressed. Their deputies could answer too, unless policy said "in person".
	Eligible []string `json:"eligible,omitempty"`
	// NoOp is set for an event that had no effect.
	NoOp bool `json:"void,omitzero"`
}
