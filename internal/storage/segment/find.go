package segment

import (
	"encoding/binary"

	"github.com/devir-dev/devir/internal/storage/trail"
)

// FindSequences returns the sequences from firstSeq to lastSeq inclusive of the events whose subject is delegation,
// no-op events included. In a sealed segment it reads only the events whose subject's hash matches.
func (l *Log) FindSequences(delegation string, firstSeq, lastSeq uint64) ([]uint64, error) {
	return l.FindSequencesOf([]string{delegation}, firstSeq, lastSeq)
}

// FindSequencesOf is FindSequences for any of delegations, in one pass. The result is ascending.
func (l *Log) FindSequencesOf(delegations []string, firstSeq, lastSeq uint64) (sequences []uint64, err error) {
	subjects, subjectHashes := make(map[string]bool, len(delegations)), make(bitmap, 1<<(8*subjectSize)/8)
	for _, delegation := range delegations {
		subjects[delegation] = true
		subjectHashes.setBit(uint64(hashSubject([]byte(delegation))))
	}
	collectMatch := func(seq uint64, event []byte) error {
		if subjects[string(trail.ExtractSubject(event))] {
			sequences = append(sequences, seq)
		}
		return nil
	}
	err = checkRange(firstSeq, lastSeq, 1, l.LastSeq())
	for seq := firstSeq; err == nil && seq <= lastSeq; {
		endSeq := min(lastSeq, l.findSegmentEnd(seq))
		err = l.scanCandidates(subjectHashes, seq, endSeq, collectMatch)
		seq = endSeq + 1
	}
	if err != nil {
		return nil, err
	}
	return sequences, nil
}

// scanCandidates visits at least the events whose subject's hash is in subjectHashes, in a range within one segment.
func (l *Log) scanCandidates(subjectHashes bitmap, firstSeq, lastSeq uint64, visit func(uint64, []byte) error) error {
	var s *Sealed
	var subjects []byte
	err := l.runWithRecovery(func() (err error) {
		l.renameMutex.RLock()
		defer l.renameMutex.RUnlock()
		s, _ = l.findSegment(firstSeq)
		if s != nil {
			subjects, err = s.readSection(s.header.Subjects)
		}
		return err
	})
	if s == nil {
		return l.Scan(firstSeq, lastSeq, true, visit)
	}
	for seq := firstSeq; err == nil && seq <= lastSeq; seq++ {
		if subjectHashes.hasBit(uint64(binary.BigEndian.Uint16(subjects[(seq-s.FirstSeq)*subjectSize:]))) {
			err = l.Scan(seq, seq, false, visit)
		}
	}
	return err
}
