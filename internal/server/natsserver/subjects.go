package natsserver

import (
	"strings"

	"github.com/devir-dev/devir/schemas"
)

// PingSubject is the subject in ServicesAccount on which every gateway replies.
const PingSubject = "devir.gateway.ping"

// RaftStateSubject is the subject in ServicesAccount on which every node replies with its positions in the Raft groups.
const RaftStateSubject = "devir.nodes.raft"

// QuerySubject returns the subject in ServicesAccount on which a gateway forwards a caller's query to a service. caller may be "*".
func QuerySubject(verb schemas.Verb, caller string) string {
	return "devir.query." + verb.Subject(caller)
}

// ParseCaller returns the caller's ID, which is the last token of a verb's subject or of a QuerySubject.
func ParseCaller(subject string) string { return subject[strings.LastIndexByte(subject, '.')+1:] }
