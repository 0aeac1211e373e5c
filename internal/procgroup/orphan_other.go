//go:build unix && !linux

package procgroup

import "syscall"

func newProcessAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
