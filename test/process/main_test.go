// Package process tests the real binaries as separate processes, and kills them.
package process

import (
	"slices"
	"testing"

	"github.com/devir-dev/devir/internal/cli/demo"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// The tests mostly wait for leases and elections, so more of them run at once than a small machine has cores.
func TestMain(m *testing.M) { proctest.RunTestsInParallel(m, 12) }

const hiringDir = "../../examples/orgs/hiring"

// startSingleProcess runs `devir up` on a data folder, at an address that stays the same when it is started again.
func startSingleProcess(t *testing.T, data string) (*proctest.Process, *servertest.Env) {
	t.Helper()
	p := proctest.StartAndWaitReady(t, proctest.Devir, "up", "--org", hiringDir, "--data", data, "--nats-listen", proctest.FindFreeAddress(t), "--http-listen", "127.0.0.1:0")
	return p, servertest.Attach(t, data)
}

// natsServer is the key under which startSeparateProcesses returns the NATS server.
const natsServer schemas.Service = "nats"

// startSeparateProcesses runs a stock nats-server, and each of the five services in a process of its own.
func startSeparateProcesses(t *testing.T) (map[schemas.Service]*proctest.Process, *servertest.Env) {
	t.Helper()
	data := t.TempDir()
	proctest.RunDevir(t, 0, "setup", "--data", data, "--nats-listen", proctest.FindFreeAddress(t))
	processes := map[schemas.Service]*proctest.Process{natsServer: proctest.StartAndWaitReady(t, proctest.NATSServer, "-c", data+"/nats-server.conf")}
	for _, service := range schemas.Services {
		processes[service] = proctest.StartAndWaitReady(t, proctest.Devir, "run", string(service), "--data", data)
	}
	proctest.RunDevir(t, 0, "apply", hiringDir, "--data", data)
	return processes, servertest.Attach(t, data)
}

// runDemoSteps runs each step of the demo as a subtest, and then checks the stream.
func runDemoSteps(t *testing.T, e *servertest.Env, between func(action string) error) {
	story, err := demo.Open(t.Context(), demo.Config{URL: e.URL, OperatorToken: e.GetToken(schemas.Operator), AfterAction: between})
	e.RequireNoError(err)
	defer story.Close()
	for _, step := range demo.Steps() {
		passed := t.Run(step.Title, func(t *testing.T) {
			if err := story.RunStep(t.Context(), step); err != nil {
				t.Fatal(err)
			}
		})
		if !passed {
			t.FailNow()
		}
	}
	requireNoRepeatedEvents(e)
}

// requireNoRepeatedEvents checks that no delegation was handed out, answered or reported twice.
func requireNoRepeatedEvents(e *servertest.Env) {
	e.T.Helper()
	once := []schemas.Kind{schemas.RequestSubmitted, schemas.RequestAccepted, schemas.ResultSubmitted, schemas.ResultPassed, schemas.ReportFiled}
	seen := map[string]bool{}
	for _, s := range e.ReadEvents() {
		key := s.Event.Delegation + " " + string(s.Event.Kind)
		if seen[key] && slices.Contains(once, s.Event.Kind) {
			e.T.Fatalf("the stream has %s twice", key)
		}
		seen[key] = true
	}
}

// requestPositions asks HR_assistant for some positions. Five or more need approval.
func requestPositions(e *servertest.Env, count string) *schemas.Delegation {
	e.T.Helper()
	return e.Delegate("recruitment_scheduler", "HR_assistant", "open_position", `{"count":`+count+`}`)
}

const onePosting = `{"postings":["JOB-001"]}`
