package schemas

import "strings"

// StreamName is the name of the JetStream stream, also as a replay token sees it.
const StreamName = "DELEGATION"

// SourceAPIPrefix is the JetStream API prefix under which a replay token can ask for the info of the stream itself, and not of its mirror.
const SourceAPIPrefix = "source"

// StreamSubjects matches every stored event.
const StreamSubjects = "delegation.>"

// Operator is the caller that holds the data directory's own credential.
const Operator = "operator"

func formatEventType(name string) string { return "devir." + name + ".v1" }

// InboxPrefix returns the only subject prefix under which caller receives replies.
func InboxPrefix(caller string) string { return "_INBOX_" + caller }

// ResendSubject returns the subject on which caller is notified that a gateway has lost calls, so that it resends those in flight.
func ResendSubject(caller string) string { return InboxPrefix(caller) + ".resend" }

// JobCaller returns the caller id of a job token, which acts for worker only to make child requests of job.
func JobCaller(worker, job string) string { return worker + "@" + job }

// SplitCaller inverts JobCaller. For any other caller, job is empty.
func SplitCaller(caller string) (id, job string) {
	id, job, _ = strings.Cut(caller, "@")
	return id, job
}
