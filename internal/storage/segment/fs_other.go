//go:build !linux

package segment

func (f osFile) SyncData() error { return f.Sync() }
