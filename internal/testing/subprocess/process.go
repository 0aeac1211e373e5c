// Package subprocess builds the real devir and nats-server programs, and runs them as processes that can be killed.
package subprocess

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// The programs that BuildPrograms builds.
const (
	Devir      = "devir"
	NATSServer = "nats-server"
)

// BuildPrograms copies the programs, at the versions in go.mod, to binDir. The working directory must be inside the module.
// Unlike `go build`, `go run` keeps the linked executable in the build cache, so test packages share one link.
func BuildPrograms(ctx context.Context, binDir string) error {
	for program, pkg := range map[string]string{Devir: "github.com/devir-dev/devir/cmd/devir", NATSServer: "github.com/nats-io/nats-server/v2"} {
		output, err := exec.CommandContext(ctx, "go", "run", "-exec", "cp -f", pkg, filepath.Join(binDir, program)).CombinedOutput()
		if err != nil {
			return fmt.Errorf("building %s: %w\n%s", program, err, output)
		}
	}
	return nil
}

// Process is one run of a program. It is safe for concurrent use.
type Process struct {
	cmd    *exec.Cmd
	output lockedBuffer
	exited chan struct{}
}

// StartProcess starts a program from binDir, and does not wait.
func StartProcess(binDir, program string, args ...string) (*Process, error) {
	p := &Process{cmd: exec.Command(filepath.Join(binDir, program), args...), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = &p.output, &p.output, newChildProcAttr()
	if program == Devir {
		// GOGC is meant for the test's process. It would turn off the tuning that devir ships with.
		p.cmd.Env = append(os.Environ(), "GOGC=")
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // WaitForExit reports the status.
	}()
	return p, nil
}

// WaitUntilReady waits until the program logs that it is ready. It returns an error if the program exits first.
func (p *Process) WaitUntilReady(ctx context.Context) error {
	ready := func() bool { return strings.Contains(p.Output(), " is ready") }
	err := WaitUntil(ctx, p.String()+" is ready", func() bool { return p.HasExited() || ready() })
	if err == nil && !ready() {
		return fmt.Errorf("%s exited:\n%s", p, p.Output())
	}
	return err
}

// Command returns the program's name and its arguments.
func (p *Process) Command() (program string, args []string) {
	return filepath.Base(p.cmd.Path), p.cmd.Args[1:]
}

func (p *Process) String() string {
	program, args := p.Command()
	return program + " " + strings.Join(args, " ")
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends the process a signal, unless it has exited.
func (p *Process) Signal(signal os.Signal) error {
	if err := p.cmd.Process.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

// Kill sends SIGKILL, and waits until the process has exited.
func (p *Process) Kill() {
	_ = p.Signal(os.Kill) // A parent may always kill its child.
	<-p.exited
}

// HasExited reports whether the process has exited.
func (p *Process) HasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// WaitForExit waits until the process exits, and returns its exit code.
func (p *Process) WaitForExit(ctx context.Context) (int, error) {
	select {
	case <-p.exited:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("waiting until %s exits: %w", p, context.Cause(ctx))
	}
}

// Output returns what the process has written so far to stdout and stderr.
func (p *Process) Output() string {
	p.output.mu.Lock()
	defer p.output.mu.Unlock()
	return p.output.text.String()
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

// WaitUntil polls condition until it returns true. If ctx ends first, it returns an error that includes description.
// The interval is a tenth of the elapsed time, from 5 to 50 ms, so that a long wait for a timeout costs little CPU.
func WaitUntil(ctx context.Context, description string, condition func() bool) error {
	start := time.Now()
	for !condition() {
		interval := min(max(time.Since(start)/10, 5*time.Millisecond), 50*time.Millisecond)
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return fmt.Errorf("waiting until %s: %w", description, context.Cause(ctx))
		}
	}
	return nil
}
