package segment

import (
	"io/fs"
	"syscall"
)

func (f osFile) SyncData() error {
	err := syscall.Fdatasync(int(f.Fd()))
	if err != nil {
		return &fs.PathError{Op: "fdatasync", Path: f.Name(), Err: err}
	}
	return nil
}
