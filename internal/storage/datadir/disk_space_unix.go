//go:build unix

package datadir

import "golang.org/x/sys/unix"

func getFreeBytes(path string) (uint64, error) {
	var fs unix.Statfs_t
	err := unix.Statfs(path, &fs)
	return uint64(fs.Bavail) * uint64(fs.Bsize), err //nolint:unconvert // The types differ between systems.
}
