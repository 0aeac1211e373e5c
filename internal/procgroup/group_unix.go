//go:build unix

package procgroup

import (
	"os/exec"
	"runtime"
	"syscall"
)

// Run runs cmd in a process group of its own. Cancellation sends the
// group SIGTERM, and whatever is left of it once cmd has ended is killed.
func Run(cmd *exec.Cmd) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = newProcessAttributes()
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	if err := cmd.Start(); err != nil {
		return err
	}
	defer syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) //nolint:errcheck // Usually nothing is left.
	return cmd.Wait()
}
