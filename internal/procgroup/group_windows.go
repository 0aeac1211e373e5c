package procgroup

import (
	"os/exec"
	"strconv"
	"syscall"
)

// Run runs cmd out of reach of the console's Ctrl+C, which is for the
// drain. Cancellation kills it with its descendants.
func Run(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
	cmd.Cancel = func() error {
		return exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(cmd.Process.Pid)).Run()
	}
	return cmd.Run()
}
