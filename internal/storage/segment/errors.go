package segment

import (
	"errors"
	"fmt"
)

var (
	// ErrNoEvent is wrapped by the error for a sequence that the log does not hold.
	// A repair's read function returns it for a sequence past the end of the other copy.
	ErrNoEvent = errors.New("no such event")
	// ErrClosed is returned by a write after Close.
	ErrClosed = errors.New("the trail is closed")

	errChecksum  = errors.New("checksum mismatch")
	errMalformed = errors.New("malformed data")
)

// DamageError reports a file that is missing, or differs from what was written.
type DamageError struct {
	Path string
	// FirstSeq and LastSeq bound the affected events, inclusively. LastSeq is FirstSeq-1 if no event is known to be affected.
	FirstSeq, LastSeq uint64
	// IsEndUnknown is set if the log may have extended past LastSeq.
	IsEndUnknown bool
	Cause        error
}

func (e *DamageError) Error() string {
	switch {
	case e.IsEndUnknown:
		return fmt.Sprintf("the trail segment %s is damaged from event %d on: %v", e.Path, e.FirstSeq, e.Cause)
	case e.LastSeq < e.FirstSeq:
		return fmt.Sprintf("the trail segment %s is damaged: %v", e.Path, e.Cause)
	}
	return fmt.Sprintf("the trail segment %s is damaged in events %d to %d: %v", e.Path, e.FirstSeq, e.LastSeq, e.Cause)
}

// Unwrap returns Cause.
func (e *DamageError) Unwrap() error { return e.Cause }

func isDamage(err error) bool {
	_, isDamage := errors.AsType[*DamageError](err)
	return isDamage
}

// checkRange requires firstSeq to lastSeq to be empty, or within minSeq to maxSeq.
func checkRange(firstSeq, lastSeq, minSeq, maxSeq uint64) error {
	if firstSeq <= lastSeq && (firstSeq < minSeq || lastSeq > maxSeq) {
		return fmt.Errorf("%w: sequences %d to %d are not within %d to %d", ErrNoEvent, firstSeq, lastSeq, minSeq, maxSeq)
	}
	return nil
}
