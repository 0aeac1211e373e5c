package commit

import (
	"errors"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/schemas"
)

// ErrConflict means that the stream rejected a Message because its ID, Fence or ExpectedSeq did not hold.
var ErrConflict = errors.New("the append conflicts with an event of another writer")

// maxConflicts is the conflictCount from which a message ID counts as blocked: a cluster can keep rejecting an ID that it never stored.
const maxConflicts = 8

// Message is one event to append, with the conditions under which the stream may store it.
type Message struct {
	Subject string
	Data    []byte
	// ID, if set, is rejected while the stream's duplicate window holds a message with the same ID.
	ID string
	// Fence applies if Fence.Subject is set.
	Fence Fence
	// ExpectedSeq, if not 0, is the only sequence at which the message may be stored.
	ExpectedSeq uint64
}

// Fence is the condition that the last message on Subject has the sequence Seq, or that there is none if Seq is 0.
type Fence struct {
	Subject string
	Seq     uint64
}

func (m *Machine) newMessage(change engine.EncodedChange) Message {
	event := change.Event
	message := Message{Subject: event.Subject(), Data: change.Bytes}
	switch {
	case m.conflictCount >= maxConflicts:
		// An exact sequence excludes races as well as the blocked ID would.
		message.ExpectedSeq = change.Seq
	case event.Revision != 0:
		message.ID = event.ID
	}
	if event.Source != schemas.Gateway {
		message.Fence = Fence{Subject: event.Source.TermSubject(), Seq: change.OldGlobal.LeaderTerms[event.Source].Seq}
	}
	return message
}
