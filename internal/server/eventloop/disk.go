package eventloop

import "github.com/devir-dev/devir/internal/core/commit"

// resumeByteCount is the size of the commit for which a full disk must have space before writes resume, so that they do not flap at the limit.
const resumeByteCount = 1 << 20

// Disk is the free space on the disk that holds the stream. datadir.DiskSpace implements and documents it.
type Disk interface {
	CheckDiskSpace(size int) error
	FreeForCommand(size int) error
	FreeForCheckpoint(size int) error
}

// newDiskSpaceCheck returns the check that a commit of byteCount bytes must pass. Any goroutine may call it.
func (l *Loop) newDiskSpaceCheck(byteCount int, useReserve bool) func() error {
	switch {
	case l.Disk == nil:
		return func() error { return nil }
	case useReserve:
		return func() error { return l.Disk.FreeForCommand(byteCount) }
	}
	// The checkpoint and the stream have yet to store this commit, and some earlier ones.
	requiredBytes := 2*byteCount + l.checkpoints.countUnsavedBytes() + l.Publisher.LagBytes()
	return func() error { return l.Disk.CheckDiskSpace(requiredBytes) }
}

// checkDiskSpaceToResume returns an error if the disk is too full to begin new terms.
func (l *Loop) checkDiskSpaceToResume(useReserve bool) error {
	byteCount := 0
	if commit.IsDiskFull(l.machine.WriteErr()) && !useReserve {
		byteCount = resumeByteCount
	}
	return l.newDiskSpaceCheck(byteCount, useReserve)()
}
