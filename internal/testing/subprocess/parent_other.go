//go:build !linux

package subprocess

import "syscall"

func newChildProcAttr() *syscall.SysProcAttr { return nil }
