package process

import (
	"encoding/json/jsontext"
	"net/http"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

const assistantPolicy = "agents/HR_assistant/policy.md"

func TestRequestsAreAcceptedWhileEveryServiceIsDown(t *testing.T) {
	t.Parallel()
	processes, e := startSeparateProcesses(t)
	services := schemas.Services[:4]
	for _, service := range services {
		processes[service].Kill()
	}
	d := requestPositions(e, "1")
	if d.State != schemas.Requested {
		t.Fatalf("with no policy-checker it is %s", d.State)
	}
	expect.Contains(t, d.Waiting.For, "policy-checker")
	e.RequireNoJob("HR_assistant")
	for _, service := range services {
		processes[service].Restart()
	}
	e.CompleteJob(e.TakeJob("HR_assistant"), onePosting)
	e.WaitForState(d, schemas.Completed)
}

func TestTotalHoldsAcrossProcesses(t *testing.T) {
	t.Parallel()
	_, e := startSeparateProcesses(t)
	e.ApplyOrg(servertest.EditOrgFile(t, servertest.LoadExampleOrg(t, "hiring"), assistantPolicy,
		"| Five or more", "| Limit | open_position | `total(count, 30 days) > 5` | deny |\n| Five or more"))
	scheduler, made := e.ClientFor("recruitment_scheduler"), make([]*schemas.Delegation, 40)
	var requests errgroup.Group
	for i := range made {
		requests.Go(func() (err error) {
			made[i], err = scheduler.Delegate(t.Context(), schemas.Request{To: "HR_assistant", Skill: "open_position", Input: jsontext.Value(`{"count":1}`)})
			return err
		})
	}
	e.RequireNoError(requests.Wait())
	states := map[schemas.State]int{}
	for _, d := range made {
		servertest.WaitUntil(t, "it is evaluated", func() bool { d = e.GetDelegation(d.From, d.ID); return d.State != schemas.Requested })
		states[d.State]++
	}
	if states[schemas.Queued] != 5 || states[schemas.Denied] != 35 {
		t.Fatalf("the states are %v", states)
	}
}

func TestOutageOfTheGatewayOrOfNATSDoesNotCountAgainstALease(t *testing.T) {
	t.Parallel()
	processes, e := startSeparateProcesses(t)
	e.ApplyOrg(servertest.EditOrgFile(t, servertest.LoadExampleOrg(t, "hiring"), assistantPolicy, "capacity: 3", "capacity: 3\nlease: 4s"))
	for _, target := range []schemas.Service{schemas.Gateway, natsServer} {
		d, job := requestPositions(e, "1"), e.TakeJob("HR_assistant")
		processes[target].Kill()
		servertest.WaitUntil(t, "the lease would have ended", func() bool { return time.Now().After(job.Waiting.Until) })
		processes[target] = processes[target].Restart()
		if e.CompleteJob(job, onePosting).Late {
			t.Fatalf("after an outage of %s the result was late", target)
		}
		e.WaitForState(d, schemas.Completed)
	}
}

func TestOperatorWaitsForAServerThatStartsAfterAKill(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	server := proctest.StartAndWaitReady(t, proctest.Devir, "up", "--org", hiringDir, "--data", data, "--nats-listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0")
	servertest.Attach(t, data)
	server.Kill()

	// The directory still has the address of the server that was killed.
	issue := proctest.StartProcess(t, proctest.Devir, "token", "issue", "db_agent", "--data", data)
	server.Restart()
	if issue.WaitForExitCode() != 0 {
		t.Fatal("the command did not wait for the server")
	}
}

func TestUpWritesServerFileLocksDataDirAndStopsCleanly(t *testing.T) {
	t.Parallel()
	server, e := startSingleProcess(t, t.TempDir())
	dir, err := datadir.Open(e.DataDir)
	e.RequireNoError(err)
	announced, err := dir.ReadServerFile()
	e.RequireNoError(err)
	for _, path := range []string{"/healthz", "/readyz"} {
		response, err := http.Get(announced.HTTPURL + path)
		e.RequireNoError(err)
		response.Body.Close()
		if response.StatusCode != http.StatusOK {
			t.Fatalf("%s gave %s", path, response.Status)
		}
	}
	expect.Contains(t, proctest.RunDevir(t, 1, "up", "--data", e.DataDir, "--nats-listen", "127.0.0.1:0"), "in use by another devir process")
	expect.Contains(t, proctest.RunDevir(t, 1, "up", "--data", t.TempDir(), "--nats-listen", e.URL[len("nats://"):]), "address already in use", "--nats-listen")
	expect.Contains(t, proctest.RunDevir(t, 0, "token", "issue", "db_agent", "--data", e.DataDir), "db_agent.")

	server.Signal(syscall.SIGTERM)
	if server.WaitForExitCode() != 0 {
		t.Fatal("a clean stop failed")
	}
	expect.Contains(t, proctest.RunDevir(t, 1, "token", "issue", "db_agent", "--data", e.DataDir), "no server is running")
}
