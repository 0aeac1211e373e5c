//go:build unix

package cluster

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"syscall"

	"github.com/devir-dev/devir/internal/testing/subprocess"
	"github.com/devir-dev/devir/schemas"
)

// Member is a NATS node or an instance of a service, across its restarts. It is safe for concurrent use.
type Member struct {
	Name    string
	Service schemas.Service
	// URL is a node's client URL, or an instance's HTTP URL.
	URL string

	binDir, program string
	args            []string

	mu        sync.Mutex
	processes []*subprocess.Process
	// shouldRun is false once the latest process has been killed or stopped.
	shouldRun bool
}

// Start starts the member, and waits until it is ready.
func (m *Member) Start(ctx context.Context) error {
	p, err := subprocess.StartProcess(m.binDir, m.program, m.args...)
	if err != nil {
		return err
	}
	m.mu.Lock()
	m.processes, m.shouldRun = append(m.processes, p), true
	m.mu.Unlock()
	return p.WaitUntilReady(ctx)
}

// getLatestProcess returns the latest process, or nil, and sets m.shouldRun.
func (m *Member) getLatestProcess(shouldRun bool) *subprocess.Process {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.shouldRun = shouldRun
	if len(m.processes) == 0 {
		return nil
	}
	return m.processes[len(m.processes)-1]
}

// Kill ends the member with SIGKILL.
func (m *Member) Kill() {
	if p := m.getLatestProcess(false); p != nil {
		p.Kill()
	}
}

// Stop sends SIGINT and waits until the member exits. It returns an error unless the exit code is 0.
func (m *Member) Stop(ctx context.Context) error {
	p := m.getLatestProcess(false)
	if err := p.Signal(syscall.SIGINT); err != nil {
		return err
	}
	exitCode, err := p.WaitForExit(ctx)
	if exitCode != 0 {
		return fmt.Errorf("%s stopped with exit code %d", m.Name, exitCode)
	}
	return err
}

// Suspend sends SIGSTOP. The member's connections stay open, as during a long pause of its machine.
func (m *Member) Suspend() error { return m.getLatestProcess(true).Signal(syscall.SIGSTOP) }

// Resume undoes Suspend.
func (m *Member) Resume() error { return m.getLatestProcess(true).Signal(syscall.SIGCONT) }

func (m *Member) ensureRunning(ctx context.Context) error {
	if m.getLatestProcess(false).HasExited() {
		return m.Start(ctx)
	}
	return m.Resume()
}

func (m *Member) checkCrash() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.shouldRun && m.processes[len(m.processes)-1].HasExited() {
		return fmt.Errorf("%s exited unexpectedly:\n%s", m.Name, getLastLines(m.processes[len(m.processes)-1].Output()))
	}
	return nil
}

// Log returns the output of all the member's processes.
func (m *Member) Log() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	var log strings.Builder
	for _, p := range m.processes {
		fmt.Fprintf(&log, "$ %s\n%s", p, p.Output())
	}
	return log.String()
}

// LogTail returns the last 20 lines of Log.
func (m *Member) LogTail() string { return getLastLines(m.Log()) }

func getLastLines(text string) string {
	lines := strings.SplitAfter(text, "\n")
	return strings.Join(lines[max(0, len(lines)-20):], "")
}

// IsLeader reports whether an instance can write to the stream now.
func (m *Member) IsLeader(ctx context.Context) bool { return m.getReadiness(ctx) == "ready" }

// IsStandby reports whether an instance is on standby.
func (m *Member) IsStandby(ctx context.Context) bool { return m.getReadiness(ctx) == "standing by" }

func (m *Member) getReadiness(ctx context.Context) string {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, m.URL+"/readyz", nil)
	if err != nil {
		return ""
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // A truncated body matches no state.
	return strings.TrimSpace(string(text))
}

// PID is the process id of a member that is running.
func (m *Member) PID() int { return m.getLatestProcess(true).PID() }
