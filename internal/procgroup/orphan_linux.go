package procgroup

import "syscall"

// newProcessAttributes also stops the command if the thread that started it dies, since its job will then be given out again.
func newProcessAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
