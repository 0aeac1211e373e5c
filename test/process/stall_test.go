package process

import (
	"syscall"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// requireLeaseSurvivesStall suspends victim for longer than a job's lease, and requires that the job goes on.
func requireLeaseSurvivesStall(t *testing.T, e *servertest.Env, target *proctest.Process) {
	e.ApplyOrg(servertest.EditOrgFile(t, servertest.LoadExampleOrg(t, "hiring"), assistantPolicy, "capacity: 3", "capacity: 3\nlease: 4s"))
	d, job := requestPositions(e, "1"), e.TakeJob("HR_assistant")
	target.Signal(syscall.SIGSTOP)
	resumeAt := job.Waiting.Until.Add(time.Second)
	servertest.WaitUntil(t, "the lease would have ended", func() bool { return time.Now().After(resumeAt) })
	target.Signal(syscall.SIGCONT)
	servertest.WaitUntil(t, "the lease is extended or lost", func() bool {
		current := e.GetDelegation(d.From, d.ID)
		return current.State != schemas.Running || current.Waiting.Until.After(resumeAt)
	})
	expect.Equal(t, "Late", e.CompleteJob(job, onePosting).Late, false)
	e.WaitForState(d, schemas.Completed)

	// A worker that is really silent still loses its lease.
	silent := requestPositions(e, "1")
	e.TakeJob("HR_assistant")
	e.WaitForState(silent, schemas.Stuck)
}

func TestStallOfUpDoesNotCountAgainstALease(t *testing.T) {
	t.Parallel()
	server, e := startSingleProcess(t, t.TempDir())
	requireLeaseSurvivesStall(t, e, server)
}

func TestStallOfOneProcessDoesNotCountAgainstALease(t *testing.T) {
	t.Parallel()
	for _, target := range []schemas.Service{schemas.Gateway, schemas.CapacityTracker, natsServer} {
		t.Run(string(target), func(t *testing.T) {
			t.Parallel()
			processes, e := startSeparateProcesses(t)
			requireLeaseSurvivesStall(t, e, processes[target])
		})
	}
}
