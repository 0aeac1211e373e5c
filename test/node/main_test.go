//go:build node

package node

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestMain(m *testing.M) { proctest.RunTests(m) }

const (
	examplesDir = "../../examples/"
	requester   = "recruitment_scheduler"
	worker      = "HR_assistant"
	approver    = "hr_manager"
)

// startServer runs `devir up` with the hiring organisation.
func startServer(t *testing.T) *servertest.Env {
	t.Parallel()
	data, address := t.TempDir(), proctest.FindFreeAddress(t)
	proctest.StartAndWaitReady(t, proctest.Devir, "up", "--org", examplesDir+"orgs/hiring", "--data", data, "--nats-listen", "127.0.0.1:0", "--http-listen", address)
	e := servertest.Attach(t, data)
	e.HTTPURL = "http://" + address
	return e
}

// program is a subprocess that is killed when its test ends or times out.
type program struct {
	t     *testing.T
	cmd   *exec.Cmd
	lines *bufio.Scanner
}

// startProgram runs command with variables added to its environment. Its stderr goes to the test's log.
func startProgram(t *testing.T, command []string, variables ...string) *program {
	t.Helper()
	cmd := exec.CommandContext(proctest.NewWaitContext(t), command[0], command[1:]...)
	cmd.Env, cmd.Stderr = append(os.Environ(), variables...), t.Output()
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	return &program{t, cmd, bufio.NewScanner(stdout)}
}

func buildNodeCommand(fileAndArguments ...string) []string {
	return append([]string{"node"}, fileAndArguments...)
}

// readLine waits for the next line of output.
func (p *program) readLine() string {
	p.t.Helper()
	if !p.lines.Scan() {
		p.t.Fatalf("%s ended with %v", p.cmd, p.cmd.Wait())
	}
	return p.lines.Text()
}

// waitForOutput waits for the program to succeed, and returns the rest of its output.
func (p *program) waitForOutput() string {
	p.t.Helper()
	var lines []string
	for p.lines.Scan() {
		lines = append(lines, p.lines.Text())
	}
	if err := p.cmd.Wait(); err != nil {
		p.t.Fatalf("%s: %v", p.cmd, err)
	}
	return strings.Join(lines, "\n")
}

// approveFirst approves the first request about which the approver is asked.
func approveFirst(e *servertest.Env) *schemas.Delegation {
	e.T.Helper()
	servertest.WaitUntil(e.T, approver+" is asked", func() bool { return len(e.ListAsks(approver)) > 0 })
	return e.ApproveAsk(approver, &schemas.Delegation{ID: e.ListAsks(approver)[0].Delegation})
}
