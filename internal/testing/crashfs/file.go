package crashfs

import (
	"bytes"
	"io/fs"
	"math/rand/v2"
	"slices"
	"sync/atomic"
)

const sectorSize = 512

// inode is a file's bytes. data is what a process sees.
type inode struct {
	data, durableData []byte
	pendingChanges    []change
}

// change is a write within one sector, or a truncation to offset.
type change struct {
	offset       int
	data         []byte
	isTruncation bool
}

func (c change) applyTo(data []byte) []byte {
	data = append(data, make([]byte, max(0, c.offset+len(c.data)-len(data)))...)
	if c.isTruncation {
		return data[:c.offset]
	}
	copy(data[c.offset:], c.data)
	return data
}

func (n *inode) addChange(c change) {
	n.data, n.pendingChanges = c.applyTo(n.data), append(n.pendingChanges, c)
}

func (n *inode) simulatePowerLoss(random *rand.Rand) []byte {
	data := slices.Clone(n.durableData)
	for _, c := range selectSurvivors(random, n.pendingChanges) {
		data = c.applyTo(data)
	}
	if growth := len(data) - len(n.durableData); growth > 0 && random.IntN(3) == 0 {
		data = data[:len(n.durableData)+random.IntN(growth)]
	}
	return data
}

// file implements segment.File.
type file struct {
	fs       *FS
	path     string
	inode    *inode
	isClosed atomic.Bool
}

func (f *file) runOperation(operation Operation, apply func(injected error) error) error {
	if f.isClosed.Load() {
		return fs.ErrClosed
	}
	return f.fs.runOperation(operation, f.path, apply)
}

func (f *file) ReadAt(data []byte, offset int64) (int, error) {
	f.fs.mutex.Lock()
	defer f.fs.mutex.Unlock()
	return bytes.NewReader(f.inode.data).ReadAt(data, offset)
}

func (f *file) Size() (int64, error) {
	f.fs.mutex.Lock()
	defer f.fs.mutex.Unlock()
	return int64(len(f.inode.data)), nil
}

func (f *file) WriteAt(data []byte, offset int64) (written int, err error) {
	err = f.runOperation(Write, func(injected error) error {
		if injected != nil {
			data = data[:len(data)/2/sectorSize*sectorSize]
		}
		for data = slices.Clone(data); written < len(data); {
			start := int(offset) + written
			length := min(len(data)-written, sectorSize-start%sectorSize)
			f.inode.addChange(change{offset: start, data: data[written:][:length]})
			written += length
		}
		return injected
	})
	return written, err
}

func (f *file) Truncate(size int64) error {
	return f.runOperation(Truncate, func(error) error {
		f.inode.addChange(change{offset: int(size), isTruncation: true})
		return nil
	})
}

func (f *file) SyncData() error {
	return f.runOperation(SyncData, func(injected error) error {
		if injected == nil {
			for _, c := range f.inode.pendingChanges {
				f.inode.durableData = c.applyTo(f.inode.durableData)
			}
		}
		f.inode.pendingChanges = nil
		return injected
	})
}

func (f *file) Close() error {
	if f.isClosed.Swap(true) {
		return fs.ErrClosed
	}
	return nil
}
