package simulator

import (
	"errors"
	"slices"

	"github.com/devir-dev/devir/internal/core/commit"
	"github.com/devir-dev/devir/internal/storage/stream"
)

var errAppendTimeout = errors.New("the append timed out")

// inflightAppend models one call of stream.Log.Append, which sends one atomic group
// of messages at a time and waits for its acknowledgement, or a single writer's append to its trail.
type inflightAppend struct {
	// writer is the instanceID of the sender.
	writer string
	// messages holds the messages that the stream has yet to receive.
	messages []commit.Message
	// isToTrail is set for a single writer. Its messages are stored atomically, and no condition of theirs is checked.
	isToTrail bool
	// delayed keeps it from being delivered, until a later action clears it or the fault phase ends.
	delayed bool
	// completed is set once the writer has result.
	completed bool
	result    commit.Result
}

// nextGroupSize is the number of messages that the stream stores or rejects together next.
func (a *inflightAppend) nextGroupSize() int {
	if a.isToTrail {
		return len(a.messages)
	}
	return stream.AtomicGroupSize(a.messages)
}

// timeOut makes the writer stop waiting. Only the group that it has already sent may still be stored.
func (a *inflightAppend) timeOut() {
	if !a.completed {
		a.completed, a.result, a.messages = true, commit.Result{Err: errAppendTimeout}, a.messages[:a.nextGroupSize()]
	}
}

// deliverAppend lets the stream store or reject the next group of a.
func (s *simulation) deliverAppend(a *inflightAppend) {
	groupSize := a.nextGroupSize()
	group := a.messages[:groupSize]
	a.messages = a.messages[groupSize:]
	var err error
	switch {
	case !a.isToTrail && s.log.hasConflict(group, s.now):
		s.addCount("conflict")
		s.logf("the stream rejects %d events of %s", groupSize, a.writer)
		a.messages, err = nil, commit.ErrConflict
	default:
		s.addCountIf(groupSize > 1, "atomic batch")
		for _, message := range group {
			s.storeMessage(message, a.writer)
		}
	}
	if len(a.messages) > 0 {
		return
	}
	s.dropAppend(a)
	if !a.completed {
		a.completed, a.result = true, commit.Result{LastSeq: s.log.lastSeq(), Err: err}
	}
}

func (s *simulation) dropAppend(a *inflightAppend) {
	s.inflight = slices.DeleteFunc(s.inflight, func(other *inflightAppend) bool { return other == a })
}
