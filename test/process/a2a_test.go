package process

import (
	"bytes"
	"encoding/json/jsontext"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/devir-dev/devir/internal/testing/a2atest"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestConnectorFailsOverAfterAKill(t *testing.T) {
	t.Parallel()
	remote := a2atest.NewServer(t, a2a.TransportProtocolJSONRPC)
	processes, e := startSeparateProcesses(t)
	e.ApplyOrg(servertest.EditOrgFile(t, servertest.LoadExampleOrg(t, "hiring"), "org.yaml", "  HR_assistant:\n", "  HR_assistant:\n    a2a: {url: "+remote.URL+"}\n"))
	followed, task := requestPositions(e, "1"), remote.WaitForTask()
	servertest.WaitUntil(t, "the task's id is recorded", func() bool { return e.GetDelegation("hr_manager", followed.ID).Remote.Task != "" })
	proctest.StartAndWaitReady(t, proctest.Devir, "run", "gateway", "--data", e.DataDir, "--instance", "second")

	var swallowed atomic.Int32
	remote.SetInterceptor(func(_ http.ResponseWriter, r *http.Request, body []byte) bool {
		send := bytes.Contains(body, []byte("SendMessage"))
		if send {
			swallowed.Add(1)
			<-r.Context().Done()
		}
		return send
	})
	unknown := requestPositions(e, "1")
	servertest.WaitUntil(t, "the message has arrived", func() bool { return swallowed.Load() > 0 })
	if terms := countConnectorTerms(e); terms != 1 {
		t.Fatalf("%d gateways have begun to send", terms)
	}
	processes[schemas.Gateway].Kill()

	expect.Contains(t, e.WaitForState(unknown, schemas.Stuck).Reason.Message, "ended without a usable result")
	task.Complete(a2a.NewDataPart(jsontext.Value(onePosting)))
	e.WaitForState(followed, schemas.Completed)
	if remote.SendCount.Load() != 1 || swallowed.Load() != 1 || countConnectorTerms(e) != 2 {
		t.Fatalf("the jobs were sent %d and %d times, in %d terms", remote.SendCount.Load(), swallowed.Load(), countConnectorTerms(e))
	}
}

func countConnectorTerms(e *servertest.Env) (terms int) {
	for _, s := range e.ReadEvents() {
		if s.Event.Kind == schemas.TermStarted && s.Event.Source == schemas.Gateway {
			terms++
		}
	}
	return terms
}
