package segment

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// SealedReader reads the sealed segments of a log that another process has open. It is not safe for concurrent use.
type SealedReader struct {
	directory string
	// current is the segment that was read last. It is in memory, so it does not change with its file.
	current *Sealed
}

// NewSealedReader returns a SealedReader for the log in directory.
func NewSealedReader(directory string) *SealedReader { return &SealedReader{directory: directory} }

// ReadEvent is Log.ReadEvent. It returns ErrNoEvent if no sealed segment has the event.
func (r *SealedReader) ReadEvent(seq uint64) (_ []byte, err error) {
	containsSeq := func() bool { return r.current != nil && r.current.FirstSeq <= seq && seq <= r.current.LastSeq }
	if !containsSeq() {
		r.current, err = r.loadSegment(seq)
	}
	switch {
	case err != nil:
		return nil, err
	case !containsSeq():
		return nil, fmt.Errorf("%w: no sealed segment in %s has event %d", ErrNoEvent, r.directory, seq)
	}
	return r.current.ReadEvent(seq)
}

// loadSegment returns the last sealed segment that starts at or before seq, or nil.
func (r *SealedReader) loadSegment(seq uint64) (*Sealed, error) {
	entries, err := os.ReadDir(r.directory)
	if err != nil {
		return nil, err
	}
	// The names have a fixed width, so they sort by sequence.
	lastName := formatName(seq, sealedExtension)
	for _, entry := range slices.Backward(entries) {
		if entry.Name() <= lastName && strings.HasSuffix(entry.Name(), sealedExtension) {
			data, err := os.ReadFile(filepath.Join(r.directory, entry.Name()))
			if err != nil {
				return nil, err
			}
			return ParseSealed(data)
		}
	}
	return nil, nil
}
