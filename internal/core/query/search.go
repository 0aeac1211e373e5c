package query

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// Archive searches reported delegations.
type Archive interface {
	// Search visits the matches with ReportSeq < before, in descending order, until visit returns false.
	Search(q Query, before uint64, visit func(*state.Delegation) bool) error
}

// Snapshot holds every delegation as of one stream sequence. Unlike a State, it is safe for concurrent use.
type Snapshot struct {
	seq     uint64
	live    state.LiveSnapshot
	archive Archive
	global  *state.GlobalState
}

// NewSnapshot captures s, which must have no uncommitted events, in constant time.
func NewSnapshot(s *state.State, archive Archive) Snapshot {
	return Snapshot{seq: s.Position().Seq, live: s.SnapshotLive(), archive: archive, global: s.Global()}
}

// Cursor is a position in a list that has VisitOpen's matches and then VisitReported's. The zero value is the start.
type Cursor struct {
	Reported bool
	// Seq is the stream sequence of the delegation's report if Reported is set, and otherwise of its first event.
	Seq uint64
}

// GetCursor returns d's position.
func GetCursor(d *state.Delegation) Cursor {
	if d.Step == state.StepReported {
		return Cursor{true, d.Outcome.ReportSeq}
	}
	return Cursor{false, d.Seq}
}

func (c Cursor) String() string {
	if c.Reported {
		return "c" + strconv.FormatUint(c.Seq, 10)
	}
	return strconv.FormatUint(c.Seq, 10)
}

// ParseCursor parses schemas.Page.After, and is the inverse of Cursor.String.
func ParseCursor(text string) (Cursor, error) {
	if text == "" {
		return Cursor{}, nil
	}
	digits, reported := strings.CutPrefix(text, "c")
	seq, err := strconv.ParseUint(digits, 10, 64)
	if err != nil || seq == 0 {
		return Cursor{}, schemas.Errorf(schemas.CodeBadRequest, "after is not a cursor. Give the cursor of the last item that you saw.")
	}
	return Cursor{reported, seq}, nil
}

// Visitor is called for each match, and returns false to stop.
type Visitor func(*state.Delegation) bool

// VisitOpen visits the matches that are not yet reported, newest first. It returns false if visit did.
func (s Snapshot) VisitOpen(q Query, after Cursor, visit Visitor) bool {
	if after.Reported {
		return true
	}
	more, matches := true, q.NewSelector()
	s.live.VisitBefore(cmp.Or(after.Seq, math.MaxUint64), func(e *state.Entry) bool {
		more = e.Summary.Step == state.StepReported || !matches(e) || visit(e.ReadDelegation())
		return more
	})
	return more
}

// VisitReported visits the matches that are reported, most recently closed first.
func (s Snapshot) VisitReported(q Query, after Cursor, visit Visitor) error {
	before := s.seq + 1
	if after.Reported {
		before = min(before, after.Seq)
	}
	// Memory has the delegations that are not archived yet, and has the newer version of any that are in both.
	inMemory, more := s.listReportedInMemory(before), true
	visitDownTo := func(seq uint64) (isInMemory bool) {
		for ; more && len(inMemory) > 0 && GetCursor(inMemory[0]).Seq >= seq; inMemory = inMemory[1:] {
			isInMemory = GetCursor(inMemory[0]).Seq == seq
			more = !q.Matches(inMemory[0]) || visit(s.global.ApplyExpiry(inMemory[0]))
		}
		return isInMemory
	}
	err := s.archive.Search(q, before, func(d *state.Delegation) bool {
		isInMemory := visitDownTo(GetCursor(d).Seq)
		if more && !isInMemory {
			more = visit(s.global.ApplyExpiry(d))
		}
		return more
	})
	visitDownTo(0)
	return err
}

// listReportedInMemory returns the delegations with ReportSeq < before, in descending order of ReportSeq.
func (s Snapshot) listReportedInMemory(before uint64) []*state.Delegation {
	found := slices.DeleteFunc(s.live.ListReported(), func(d *state.Delegation) bool { return d.Outcome.ReportSeq >= before })
	slices.SortFunc(found, func(a, b *state.Delegation) int { return cmp.Compare(b.Outcome.ReportSeq, a.Outcome.ReportSeq) })
	return found
}
