// Package crashfs is an in-memory segment.FS that simulates power failures and I/O errors.
//
// A change to a file is durable after its SyncData, and a change to a directory's entries after its SyncDirectory. Of
// the other changes, a power failure keeps any subset in any order, chosen separately for each file and for the
// directories. Only the write of one 512-byte sector, and a rename, are atomic.
package crashfs

import (
	"cmp"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/devir-dev/devir/internal/storage/segment"
)

// Operation names a method that changes an FS.
type Operation string

// The operations that a Hook receives.
const (
	Create        Operation = "create"
	Write         Operation = "write"
	Truncate      Operation = "truncate"
	SyncData      Operation = "sync data"
	SyncDirectory Operation = "sync directory"
	Rename        Operation = "rename"
	Remove        Operation = "remove"
)

// Hook is called before each operation, with no lock held. If it returns an error, the operation fails with that: a write stores
// only its first half, and after a failed SyncData no later one stores the changes that were pending, as on Linux.
type Hook func(operation Operation, path string) error

// FS is safe for concurrent use. A path's directories need not exist, but one that MakeDirectory created can be lost with its files.
type FS struct {
	mutex sync.Mutex
	hook  Hook
	// entries is what a process sees, and is durableEntries with pendingLinks applied. A directory's inode is nil.
	entries, durableEntries map[string]*inode
	pendingLinks            []link
}

// link is one atomic change to a directory. Either path may be empty.
type link struct {
	removedPath, addedPath string
	inode                  *inode
}

func (l link) applyTo(entries map[string]*inode) {
	delete(entries, l.removedPath)
	if l.addedPath != "" {
		entries[l.addedPath] = l.inode
	}
}

// New returns an empty FS.
func New() *FS { return &FS{entries: map[string]*inode{}, durableEntries: map[string]*inode{}} }

// NewWithFiles returns an FS in which a copy of files, by path, is durable.
func NewWithFiles(files map[string][]byte) *FS {
	f := New()
	for path, data := range files {
		f.entries[path] = &inode{data: slices.Clone(data), durableData: slices.Clone(data)}
	}
	f.durableEntries = maps.Clone(f.entries)
	return f
}

// SetHook replaces the hook. A nil hook removes it.
func (f *FS) SetHook(hook Hook) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.hook = hook
}

// runOperation calls the hook, and then apply with the lock held and the hook's error.
func (f *FS) runOperation(operation Operation, path string, apply func(injected error) error) error {
	f.mutex.Lock()
	hook := f.hook
	f.mutex.Unlock()
	var injected error
	if hook != nil {
		injected = hook(operation, path)
	}
	if injected != nil && operation != Write && operation != SyncData {
		return injected
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return apply(injected)
}

// ReadFiles returns a copy of every file as a process sees it, by path.
func (f *FS) ReadFiles() map[string][]byte {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	files := map[string][]byte{}
	for path, node := range f.entries {
		if node != nil {
			files[path] = slices.Clone(node.data)
		}
	}
	return files
}

// SimulatePowerLoss returns the files that a power failure could leave now, by path. It does not change f.
func (f *FS) SimulatePowerLoss(random *rand.Rand) map[string][]byte {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	entries, files := maps.Clone(f.durableEntries), map[string][]byte{}
	for _, l := range selectSurvivors(random, f.pendingLinks) {
		l.applyTo(entries)
	}
	for _, path := range slices.Sorted(maps.Keys(entries)) {
		_, wasCreated := f.entries[filepath.Dir(path)]
		_, hasSurvived := entries[filepath.Dir(path)]
		if entries[path] != nil && (hasSurvived || !wasCreated) {
			files[path] = entries[path].simulatePowerLoss(random)
		}
	}
	return files
}

// selectSurvivors returns none of changes, all, a prefix, or a shuffled subset.
func selectSurvivors[T any](random *rand.Rand, changes []T) []T {
	switch random.IntN(5) {
	case 0:
		return nil
	case 1:
		return changes
	case 2:
		return changes[:random.IntN(len(changes)+1)]
	}
	shuffled := slices.Clone(changes)
	random.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	return shuffled[:random.IntN(len(shuffled)+1)]
}

func (f *FS) addLink(l link) {
	l.applyTo(f.entries)
	f.pendingLinks = append(f.pendingLinks, l)
}

// OpenFile implements segment.FS. Of flag, only os.O_CREATE and os.O_TRUNC have an effect.
func (f *FS) OpenFile(path string, flag int) (segment.File, error) {
	if flag&os.O_CREATE != 0 {
		err := f.runOperation(Create, path, func(error) error {
			if f.entries[path] == nil {
				f.addLink(link{addedPath: path, inode: &inode{}})
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	node := f.entries[path]
	if node == nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	}
	if flag&os.O_TRUNC != 0 {
		node.addChange(change{isTruncation: true})
	}
	return &file{fs: f, path: path, inode: node}, nil
}

// MakeDirectory implements segment.FS.
func (f *FS) MakeDirectory(path string) error {
	return f.runOperation(Create, path, func(error) error {
		if _, exists := f.entries[path]; !exists {
			f.addLink(link{addedPath: path})
		}
		return nil
	})
}

// ListDirectory implements segment.FS.
func (f *FS) ListDirectory(path string) (names []string, err error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for entryPath := range f.entries {
		if filepath.Dir(entryPath) == path {
			names = append(names, filepath.Base(entryPath))
		}
	}
	slices.Sort(names)
	return names, nil
}

// SyncDirectory implements segment.FS.
func (f *FS) SyncDirectory(path string) error {
	return f.runOperation(SyncDirectory, path, func(error) error {
		f.pendingLinks = slices.DeleteFunc(f.pendingLinks, func(l link) bool {
			isInDirectory := filepath.Dir(cmp.Or(l.addedPath, l.removedPath)) == path
			if isInDirectory {
				l.applyTo(f.durableEntries)
			}
			return isInDirectory
		})
		return nil
	})
}

// Rename implements segment.FS, for a file within one directory.
func (f *FS) Rename(oldPath, newPath string) error { return f.moveFile(Rename, oldPath, newPath) }

// Remove implements segment.FS, for a file.
func (f *FS) Remove(path string) error { return f.moveFile(Remove, path, "") }

func (f *FS) moveFile(operation Operation, oldPath, newPath string) error {
	return f.runOperation(operation, oldPath, func(error) error {
		if f.entries[oldPath] == nil {
			return &fs.PathError{Op: string(operation), Path: oldPath, Err: fs.ErrNotExist}
		}
		f.addLink(link{oldPath, newPath, f.entries[oldPath]})
		return nil
	})
}
