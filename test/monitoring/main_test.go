// Package monitoring tests what the real binaries show an operator: metrics, spans, logs and status.
package monitoring

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestMain(m *testing.M) { proctest.RunTests(m) }

const (
	hiringDir = "../../examples/orgs/hiring"
	scheduler = "recruitment_scheduler"
	assistant = "HR_assistant"
	// marker is in every word and value that a user gives.
	marker  = "zq7private"
	posting = `{"postings":["` + marker + `"]}`
)

// instance is a process that serves HTTP.
type instance struct {
	*proctest.Process
	url string
}

func startProcess(t *testing.T, args ...string) instance {
	t.Helper()
	address := proctest.FindFreeAddress(t)
	return instance{proctest.StartAndWaitReady(t, proctest.Devir, append(args, "--http-listen", address)...), "http://" + address}
}

func startSingleProcess(t *testing.T, flags ...string) (instance, *servertest.Env) {
	t.Helper()
	data := t.TempDir()
	server := startProcess(t, append([]string{"up", "--org", hiringDir, "--data", data, "--nats-listen", proctest.FindFreeAddress(t)}, flags...)...)
	return server, servertest.Attach(t, data)
}

// startServicePairs runs a NATS server and two processes of each service, of which the first leads. It applies no organisation.
func startServicePairs(t *testing.T) (map[schemas.Service][]instance, *servertest.Env) {
	t.Helper()
	data := t.TempDir()
	proctest.RunDevir(t, 0, "setup", "--data", data, "--nats-listen", proctest.FindFreeAddress(t))
	proctest.StartAndWaitReady(t, proctest.NATSServer, "-c", filepath.Join(data, "nats-server.conf"))
	instances := map[schemas.Service][]instance{}
	for _, name := range []string{"a", "b"} {
		for _, service := range schemas.Services {
			instances[service] = append(instances[service], startProcess(t, "run", string(service), "--data", filepath.Join(data, string(service)), "--instance", name))
		}
	}
	return instances, servertest.Attach(t, data)
}

// requestPositions asks for some positions. Five or more need approval.
func requestPositions(e *servertest.Env, count string) *schemas.Delegation {
	e.T.Helper()
	return e.Delegate(scheduler, assistant, "open_position", `{"count":`+count+`,"title":"`+marker+`"}`, func(r *schemas.Request) { r.Task = marker })
}

func withParent(job *schemas.Delegation) func(*schemas.Request) {
	return func(r *schemas.Request) { r.Parent = job.ID }
}

func requireMatch(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Fatalf("nothing matches %q in:\n%s", pattern, text)
		}
	}
}
