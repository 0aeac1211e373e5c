package subprocess

import "syscall"

// newChildProcAttr has the kernel kill the child when its parent dies. The child's own process group
// keeps Ctrl-C from reaching it, so that the parent can stop its children in order.
func newChildProcAttr() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
