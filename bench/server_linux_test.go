package bench

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/internal/testing/subprocess"
)

// buildPrograms lets b and its sub-benchmarks run the real binaries.
func buildPrograms(b *testing.B) {
	proctest.BinDir = b.TempDir()
	mustGet(0, subprocess.BuildPrograms(b.Context(), proctest.BinDir))(b)
}

// server is `devir up` in a process of its own, so that its memory and CPU time are its alone.
type server struct {
	*servertest.Env
	process *proctest.Process
}

func startServer(b *testing.B, files policy.Files) *server {
	org, data := b.TempDir(), b.TempDir()
	for name, text := range files {
		mustGet(0, os.MkdirAll(filepath.Dir(filepath.Join(org, name)), 0o700))(b)
		mustGet(0, os.WriteFile(filepath.Join(org, name), []byte(text), 0o600))(b)
	}
	web := proctest.FindFreeAddress(b)
	process := proctest.StartAndWaitReady(b, proctest.Devir, "up", "--org", org, "--data", data, "--nats-listen", proctest.FindFreeAddress(b), "--http-listen", web)
	s := &server{servertest.Attach(b, data), process}
	s.HTTPURL = "http://" + web
	return s
}

// restart stops the server with a signal, and returns how long it then takes to be ready again.
func (s *server) restart(signal syscall.Signal) time.Duration {
	s.process.Signal(signal)
	s.process.WaitForExitCode()
	began := time.Now()
	s.process = s.process.Restart()
	return time.Since(began)
}

func (s *server) readProcFile(file string) string {
	return string(mustGet(os.ReadFile(fmt.Sprintf("/proc/%d/%s", s.process.PID(), file)))(s.T))
}

// getMegabytes leaves out the mapped pages of bbolt files, which are only the kernel's cache.
func (s *server) getMegabytes() float64 {
	kilobytes := regexp.MustCompile(`RssAnon:\s*(\d+)`).FindStringSubmatch(s.readProcFile("status"))[1]
	return mustGet(strconv.ParseFloat(kilobytes, 64))(s.T) / 1024
}

// getCPUTime is utime and stime, which Linux counts in hundredths of a second.
func (s *server) getCPUTime() time.Duration {
	fields := strings.Fields(s.readProcFile("stat"))
	ticks := mustGet(strconv.Atoi(fields[13]))(s.T) + mustGet(strconv.Atoi(fields[14]))(s.T)
	return time.Duration(ticks) * 10 * time.Millisecond
}

func (s *server) bytesOnDisk() (size int64) {
	s.RequireNoError(filepath.Walk(s.DataDir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return err
	}))
	return size
}

// startWorker runs an agent's jobs until the returned function is called.
func startWorker(e *servertest.Env, agent string, parallel int, handler client.Handler) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	worker, done := e.ClientFor(agent), make(chan error, 1)
	go func() { done <- worker.Work(ctx, handler, client.WorkConfig{Parallel: parallel}) }()
	return func() {
		cancel()
		e.RequireNoError(<-done)
	}
}

// runRepeatedly runs operation count times, a thousand at once.
func runRepeatedly(b *testing.B, count int64, operation func(context.Context) error) {
	var done atomic.Int64
	loops, ctx := errgroup.WithContext(b.Context())
	for range 1000 {
		loops.Go(func() (err error) {
			for err == nil && done.Add(1) <= count {
				err = operation(ctx)
			}
			return err
		})
	}
	mustGet(0, loops.Wait())(b)
}
