// Package proctest runs the real devir and nats-server binaries for tests, as processes that can be killed.
package proctest

import (
	"context"
	"flag"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/subprocess"
)

// The programs that RunTests builds.
const (
	Devir      = subprocess.Devir
	NATSServer = subprocess.NATSServer
)

// waitTimeout is the timeout of every wait. It is far longer than a passing test needs.
const waitTimeout = 3 * time.Minute

// BinDir is the directory that holds the programs while RunTests runs.
var BinDir string

// RunTests builds the programs, at the versions in go.mod, and runs a package's tests.
func RunTests(m *testing.M) {
	var err error
	if BinDir, err = os.MkdirTemp("", "devir-bin"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(BinDir)
	if err := subprocess.BuildPrograms(context.Background(), BinDir); err != nil {
		panic(err)
	}
	m.Run()
}

// RunTestsInParallel is RunTests with testCount, instead of GOMAXPROCS, as the default of the -parallel flag.
func RunTestsInParallel(m *testing.M, testCount int) {
	if err := flag.Set("test.parallel", strconv.Itoa(testCount)); err != nil {
		panic(err)
	}
	RunTests(m)
}

// NewWaitContext returns a context that is cancelled after waitTimeout, or when the test ends.
func NewWaitContext(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	t.Cleanup(cancel)
	return ctx
}

// Process is one run of a program. It is killed when the test ends.
type Process struct {
	*subprocess.Process
	t testing.TB
}

// StartAndWaitReady starts a program and waits until it logs that it is ready.
func StartAndWaitReady(t testing.TB, program string, args ...string) *Process {
	t.Helper()
	p := StartProcess(t, program, args...)
	if err := p.WaitUntilReady(NewWaitContext(t)); err != nil {
		t.Fatal(err)
	}
	return p
}

// StartProcess starts a program and does not wait.
func StartProcess(t testing.TB, program string, args ...string) *Process {
	t.Helper()
	p, err := subprocess.StartProcess(BinDir, program, args...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("output of %s:\n%s", p, p.Output())
		}
	})
	return &Process{p, t}
}

// RunDevir runs devir until it exits, and returns its output. It fails the test unless the exit code is expectedCode.
func RunDevir(t testing.TB, expectedCode int, args ...string) string {
	t.Helper()
	p := StartProcess(t, Devir, args...)
	code := p.WaitForExitCode()
	if code != expectedCode {
		t.Fatalf("devir %s exited with code %d, expected %d", strings.Join(args, " "), code, expectedCode)
	}
	return p.Output()
}

// Restart starts a new process with p's command line, and waits until it is ready.
func (p *Process) Restart() *Process {
	p.t.Helper()
	program, args := p.Command()
	return StartAndWaitReady(p.t, program, args...)
}

// Signal sends the process a signal, unless it has exited.
func (p *Process) Signal(signal os.Signal) {
	if err := p.Process.Signal(signal); err != nil {
		p.t.Error(err)
	}
}

// WaitForExitCode waits until the process exits, and returns its exit code.
func (p *Process) WaitForExitCode() int {
	p.t.Helper()
	status, err := p.WaitForExit(NewWaitContext(p.t))
	if err != nil {
		p.t.Fatal(err)
	}
	return status
}

// FindFreeAddress is subprocess.FindFreeAddress, and fails the test on an error.
func FindFreeAddress(t testing.TB) string {
	t.Helper()
	address, err := subprocess.FindFreeAddress()
	if err != nil {
		t.Fatal(err)
	}
	return address
}
