package simulator

import (
	"cmp"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/core/commit"
	"github.com/devir-dev/devir/schemas"
)

// eventLog models the JetStream stream.
type eventLog struct {
	// events holds the decoded event with sequence n at index n-1.
	events []*schemas.Event
	// duplicateWindow is how long a stored message ID is rejected.
	duplicateWindow time.Duration
	storedAtByID    map[string]time.Time
	// lastSeqBySubject holds the sequence of each subject's last message.
	lastSeqBySubject map[string]uint64
}

func newEventLog(window time.Duration) *eventLog {
	return &eventLog{duplicateWindow: window, storedAtByID: map[string]time.Time{}, lastSeqBySubject: map[string]uint64{}}
}

func (l *eventLog) lastSeq() uint64 { return uint64(len(l.events)) }

// hasConflict reports whether a condition of any message in an atomic group fails.
func (l *eventLog) hasConflict(group []commit.Message, now time.Time) bool {
	if at := group[0].ExpectedSeq; at != 0 && at != l.lastSeq()+1 {
		return true
	}
	return slices.ContainsFunc(group, func(m commit.Message) bool {
		stored, known := l.storedAtByID[m.ID]
		return known && now.Sub(stored) < l.duplicateWindow || m.Fence.Subject != "" && l.lastSeqBySubject[m.Fence.Subject] != m.Fence.Seq
	})
}

// storeMessage appends m, and has the oracle check it before any process can read it.
func (s *simulation) storeMessage(m commit.Message, writer string) {
	e, err := schemas.DecodeEvent(m.Data)
	s.recordError(err)
	if s.err != nil {
		return
	}
	l := s.log
	l.events = append(l.events, e)
	l.lastSeqBySubject[m.Subject] = l.lastSeq()
	if m.ID != "" {
		l.storedAtByID[m.ID] = s.now
	}
	c, err := s.replay.applyEvent(e, m.Data)
	s.history.writeEvent(s.now, writer, c)
	s.countEvent(c)
	s.recordError(cmp.Or(err, s.oracle.CheckWriter(e, writer)))
	if c.NoOp == "" {
		s.recordError(s.oracle.ApplyEvent(e))
		s.recordError(s.checkWaitReason(c.After))
		if e.Kind == schemas.ApprovalAsked {
			s.recordAsk(c.After)
		}
	}
}
