package datadir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// SyncFiles makes every file and directory under d durable.
func (d *Dir) SyncFiles() error {
	return filepath.WalkDir(d.Path, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "lost+found":
			// Only root may open it.
			return filepath.SkipDir
		}
		return syncPath(path, entry.IsDir())
	})
}

// MoveToParent makes every file under d durable, moves d's entries into its parent directory, and removes d.
// Until d is removed, Create refuses a parent in which d is named RestoreDirName.
func (d *Dir) MoveToParent() error {
	err := d.SyncFiles()
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(d.Path)
	if err != nil {
		return err
	}
	parent := filepath.Dir(d.Path)
	for _, entry := range entries {
		err = os.Rename(d.FilePath(entry.Name()), filepath.Join(parent, entry.Name()))
		if err != nil {
			return err
		}
	}
	return errors.Join(syncPath(parent, true), os.Remove(d.Path), syncPath(parent, true))
}

// syncPath calls fsync. Windows can sync only a file that is open for writing, and has no need to sync a directory.
func syncPath(path string, isDirectory bool) error {
	mode := os.O_RDWR
	if isDirectory {
		if runtime.GOOS == "windows" {
			return nil
		}
		mode = os.O_RDONLY
	}
	file, err := os.OpenFile(path, mode, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
