package segment

import (
	"github.com/devir-dev/devir/internal/storage/trail"
)

// ReadEvent returns the event at seq as it was appended, or its leaf form once its content is removed.
func (l *Log) ReadEvent(seq uint64) ([]byte, error) { return readEvent(l.Scan, seq) }

func readEvent(scan func(uint64, uint64, bool, func(uint64, []byte) error) error, seq uint64) (event []byte, err error) {
	err = scan(seq, seq, true, func(_ uint64, visited []byte) error {
		event = visited
		return nil
	})
	return event, err
}

// Scan calls visit for the events from firstSeq to lastSeq inclusive, until it returns an error. Unless withContent is set, each
// is in leaf form. A range that is not empty must be within 1 to LastSeq. No lock is held during visit.
func (l *Log) Scan(firstSeq, lastSeq uint64, withContent bool, visit func(seq uint64, event []byte) error) error {
	err := checkRange(firstSeq, lastSeq, 1, l.LastSeq())
	if err != nil {
		return err
	}
	return scanRuns(firstSeq, lastSeq, withContent, visit, func(seq, contentLastSeq uint64) (b *block, events [][]byte, err error) {
		err = l.runWithRecovery(func() (err error) {
			b, events, err = l.loadRun(seq, contentLastSeq)
			return err
		})
		return b, events, err
	})
}

// loadRun returns the block that holds seq, as Sealed.loadBlock does, or else the unsealed events from seq on.
func (l *Log) loadRun(seq, contentLastSeq uint64) (*block, [][]byte, error) {
	l.renameMutex.RLock()
	defer l.renameMutex.RUnlock()
	s, events := l.findSegment(seq)
	if s == nil {
		return nil, events, nil
	}
	b, err := s.loadBlock(seq, contentLastSeq)
	return b, nil, err
}

func scanRuns(seq, lastSeq uint64, withContent bool, visit func(uint64, []byte) error, loadRun func(seq, contentLastSeq uint64) (*block, [][]byte, error)) error {
	var contentLastSeq uint64
	if withContent {
		contentLastSeq = lastSeq
	}
	for seq <= lastSeq {
		b, events, err := loadRun(seq, contentLastSeq)
		for ; err == nil && b != nil && seq <= min(lastSeq, b.getLastSeq()); seq++ {
			err = visit(seq, b.buildEvent(seq, withContent))
		}
		for ; err == nil && len(events) > 0 && seq <= lastSeq; seq, events = seq+1, events[1:] {
			event := events[0]
			if !withContent {
				event = buildLeaf(event)
			}
			err = visit(seq, event)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// buildLeaf returns the leaf form of event, which shares no buffer with an earlier result.
func buildLeaf(event []byte) []byte {
	var hasher trail.LeafHasher
	leaf, _ := hasher.SealContent(event)
	return leaf
}
