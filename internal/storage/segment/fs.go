package segment

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
)

// FS is the file system under a Log. Tests replace it to inject faults.
type FS interface {
	// OpenFile is os.OpenFile, with a mode that admits only the owner.
	OpenFile(path string, flag int) (File, error)
	MakeDirectory(path string) error
	// ListDirectory returns the names of a directory's entries, sorted.
	ListDirectory(path string) ([]string, error)
	// SyncDirectory makes the creation, renaming and removal of a directory's entries durable.
	SyncDirectory(path string) error
	Rename(oldPath, newPath string) error
	Remove(path string) error
}

// File is an open file of an FS.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	// SyncData makes the file's bytes and size durable.
	SyncData() error
}

// OSFS is the operating system's FS.
type OSFS struct{}

type osFile struct{ *os.File }

// OpenFile implements FS.
func (OSFS) OpenFile(path string, flag int) (File, error) {
	file, err := os.OpenFile(path, flag, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{file}, nil
}

// MakeDirectory implements FS.
func (OSFS) MakeDirectory(path string) error { return os.MkdirAll(path, 0o700) }

// ListDirectory implements FS.
func (OSFS) ListDirectory(path string) ([]string, error) {
	entries, err := os.ReadDir(path)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// SyncDirectory implements FS. Windows cannot sync a directory.
func (OSFS) SyncDirectory(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	directory, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(directory.Sync(), directory.Close())
}

// Rename implements FS.
func (OSFS) Rename(oldPath, newPath string) error { return os.Rename(oldPath, newPath) }

// Remove implements FS.
func (OSFS) Remove(path string) error { return os.Remove(path) }

func (f osFile) Size() (int64, error) { return f.Seek(0, io.SeekEnd) }

const (
	activeExtension    = ".wal"
	sealedExtension    = ".seg"
	temporaryExtension = ".tmp"
)

func (l *Log) formatPath(firstSeq uint64, extension string) string {
	return filepath.Join(l.directory, formatName(firstSeq, extension))
}

func formatName(firstSeq uint64, extension string) string {
	return fmt.Sprintf("%020d%s", firstSeq, extension)
}

func (l *Log) readFile(path string) ([]byte, error) {
	file, err := l.fs.OpenFile(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err = io.ReadFull(io.NewSectionReader(file, 0, size), data)
	return data, err
}

// writeFile makes data durable in a temporary file, has rename move that to path, and syncs the directory.
func (l *Log) writeFile(path string, data []byte, rename func(oldPath, newPath string) error) error {
	temporaryPath := path + temporaryExtension
	file, err := l.fs.OpenFile(temporaryPath, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, 0)
	if err == nil {
		err = file.SyncData()
	}
	err = errors.Join(err, file.Close())
	if err == nil {
		err = rename(temporaryPath, path)
	}
	if err != nil {
		return errors.Join(err, l.fs.Remove(temporaryPath))
	}
	return l.fs.SyncDirectory(l.directory)
}
