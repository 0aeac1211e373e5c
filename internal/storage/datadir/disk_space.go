package datadir

import (
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"sync"

	"github.com/devir-dev/devir/schemas"
)

const (
	// minFreeBytes is left free by ordinary writes, so that a write in progress can complete.
	minFreeBytes = 8 << 20
	// reserveFile occupies reserveBytes, which no other program can then take.
	reserveFile  = "reserve"
	reserveBytes = 8 << 20
	// reserveSlackBytes is freed beyond a write's own size, for the file system's blocks and bbolt's pages.
	reserveSlackBytes = 512 << 10
	// commandReserveBytes is the part of the reserve that checkpoints leave for commands.
	commandReserveBytes = 2 << 20
)

var errDiskFull = schemas.Errorf(schemas.CodeDiskFull,
	"The server's disk is full, so this was not stored. Nothing is lost, and Devir goes on once its operator frees some space.")

// DiskSpace admits writes to the data directory according to the free disk space. It is safe for concurrent use.
//
// Every size counts twice: a batch is on disk twice while it is being committed,
// and an event is saved in both the checkpoint and the trail.
type DiskSpace struct {
	dir *Dir

	mu sync.Mutex
	// reservedBytes is the size of reserveFile.
	reservedBytes int64
}

// GetFreeBytes returns the free space of d's file system.
func (d *Dir) GetFreeBytes() (uint64, error) { return getFreeBytes(d.Path) }

// OpenDiskSpace creates reserveFile if there is enough free space.
func (d *Dir) OpenDiskSpace() (*DiskSpace, error) {
	s := &DiskSpace{dir: d}
	info, err := os.Stat(d.FilePath(reserveFile))
	switch {
	case err == nil:
		s.reservedBytes = info.Size()
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	err = s.CheckDiskSpace(0)
	if errors.Is(err, errDiskFull) {
		// Startup writes a few small files. If nothing can be freed, the first of them reports it.
		_ = s.FreeForCommand(0)
		return s, nil
	}
	return s, err
}

// CheckDiskSpace returns CodeDiskFull unless an ordinary write of size bytes leaves minFreeBytes. It refills the reserve from spare space.
func (s *DiskSpace) CheckDiskSpace(size int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	free, err := getFreeBytes(s.dir.Path)
	if err != nil {
		return err
	}
	spare := int64(free) - minFreeBytes - 2*int64(size)
	if spare < 0 {
		return errDiskFull
	}
	if missing := reserveBytes - s.reservedBytes; missing > 0 && spare >= missing {
		return s.refillReserve()
	}
	return nil
}

func (s *DiskSpace) refillReserve() error {
	file, err := os.OpenFile(s.dir.FilePath(reserveFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// The content is random, because a file system that compresses would allocate nothing for zeros.
	_, err = io.CopyN(file, rand.NewChaCha8([32]byte{}), reserveBytes)
	err = errors.Join(err, file.Close())
	if err == nil {
		s.reservedBytes = reserveBytes
	}
	return err
}

// FreeForCommand shrinks the reserve as far as a commit of size bytes needs. It returns CodeDiskFull if that is not enough.
func (s *DiskSpace) FreeForCommand(size int) error { return s.shrinkReserve(size, 0) }

// FreeForCheckpoint is FreeForCommand for saving size bytes of events. It leaves commandReserveBytes.
func (s *DiskSpace) FreeForCheckpoint(size int) error {
	return s.shrinkReserve(size, commandReserveBytes)
}

func (s *DiskSpace) shrinkReserve(size int, minReservedBytes int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	free, err := getFreeBytes(s.dir.Path)
	missing := reserveSlackBytes + 2*int64(size) - int64(free)
	switch {
	case err != nil || missing <= 0:
		return err
	case s.reservedBytes-missing < minReservedBytes:
		return errDiskFull
	}
	err = os.Truncate(s.dir.FilePath(reserveFile), s.reservedBytes-missing)
	if err == nil {
		s.reservedBytes -= missing
	}
	return err
}
