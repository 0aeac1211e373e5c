// Package boltfile opens and reads bbolt files, and reports corruption as an error.
//
// bbolt panics on a corrupt page, and faults when it reads past the end of a truncated file. Open and View
// return an error in both cases. Open takes an exclusive lock, so one process at a time uses a file, and it
// writes nothing to a file that has all its buckets, so it succeeds on a full disk.
package boltfile

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// lockTimeout bounds the wait for the file lock, which a killed process holds until it has exited.
const lockTimeout = 2 * time.Second

// ErrInUse means that another process holds the file's lock.
var ErrInUse = errors.New("in use by another devir process")

// Open opens or creates the file at path, with the given buckets. recoveryHint is appended to an error about corruption.
func Open(path, recoveryHint string, buckets ...[]byte) (*bolt.DB, error) {
	options := &bolt.Options{Timeout: lockTimeout, FreelistType: bolt.FreelistMapType}
	if runtime.GOOS != "windows" {
		// Growing the mmap waits for every read transaction. A large one takes disk space only on Windows.
		options.InitialMmapSize = 1 << 30
	}
	var db *bolt.DB
	err := checkLength(path)
	if err == nil {
		err = catchPanic(func() (err error) {
			db, err = bolt.Open(path, 0o600, options)
			return err
		})
	}
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is %w: stop that one, or use another data directory", path, ErrInUse)
	}
	if _, isSystemError := errors.AsType[syscall.Errno](err); isSystemError {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w. %s", path, err, recoveryHint)
	}
	// The default would make every new file 16 MB.
	db.AllocSize = 256 << 10
	if err := catchPanic(func() error { return createMissingBuckets(db, buckets) }); err != nil {
		return nil, errors.Join(fmt.Errorf("preparing %s: %w", path, err), db.Close())
	}
	return db, nil
}

// createMissingBuckets commits only if it created a bucket.
func createMissingBuckets(db *bolt.DB, buckets [][]byte) error {
	tx, err := db.Begin(true)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It only fails after a commit.
	created := false
	for _, name := range buckets {
		if tx.Bucket(name) != nil {
			continue
		}
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
		created = true
	}
	if !created {
		return nil
	}
	return tx.Commit()
}

// checkLength returns an error if the file is shorter than its meta page says.
func checkLength(path string) error {
	info, err := os.Stat(path)
	if err != nil || info.Size() == 0 {
		return nil //nolint:nilerr // bolt.Open creates the file, or reports the error.
	}
	db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true, Timeout: lockTimeout})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bolt.Tx) error {
		// A process that held the lock until now may have extended the file.
		info, err = os.Stat(path)
		if err == nil && info.Size() < tx.Size() {
			return fmt.Errorf("it has %d of its %d bytes", info.Size(), tx.Size())
		}
		return err
	})
}

// View is db.View, but returns an error where bbolt panics on a corrupt page.
func View(db *bolt.DB, read func(*bolt.Tx) error) error {
	return catchPanic(func() error { return db.View(read) })
}

// catchPanic calls fn, and returns a panic or a memory fault in it as an error.
func catchPanic(fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it cannot be read: %v", cause)
		}
	}()
	return fn()
}
