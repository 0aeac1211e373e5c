//go:build node

package node

import (
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func buildEnvironment(e *servertest.Env, id string) []string {
	return []string{"DEVIR_URL=" + e.HTTPURL, "DEVIR_TOKEN=" + e.GetToken(id)}
}

// buildPythonCommand runs an example with no site packages, and leaves no cache beside it.
func buildPythonCommand(file string, arguments ...string) []string {
	return append([]string{"python3", "-S", "-B", examplesDir + "python/" + file}, arguments...)
}

func TestCurlExample(t *testing.T) {
	e := startServer(t)
	out := startProgram(t, []string{"sh", examplesDir + "curl/hiring.sh"},
		"DEVIR_URL="+e.HTTPURL, "REQUESTER="+e.GetToken(requester), "APPROVER="+e.GetToken(approver), "WORKER="+e.GetToken(worker)).waitForOutput()
	expect.Contains(t, out, `"state":"completed"`, `"JOB-5"`)
}

func TestPythonExamples(t *testing.T) {
	e := startServer(t)
	startProgram(t, buildPythonCommand("worker.py"), buildEnvironment(e, worker)...)
	requesterProgram := startProgram(t, buildPythonCommand("requester.py", "5"), buildEnvironment(e, requester)...)
	approveFirst(e)
	expect.Equal(t, "the requester's output", requesterProgram.waitForOutput(), "JOB-001 JOB-002 JOB-003 JOB-004 JOB-005")
	e.WaitForState(e.Delegate(requester, worker, "query_salary", `{}`), schemas.Declined)
}

func TestTypeScriptExample(t *testing.T) {
	e := startServer(t)
	agent := startProgram(t, buildNodeCommand(examplesDir+"typescript/agent.ts"), buildEnvironment(e, worker)...)
	d := e.Delegate(requester, worker, "open_position", `{"count":2}`)
	child := e.TakeJob("db_agent")
	expect.Equal(t, "the child's parent", child.Parent, d.ID)
	e.ApproveAsk("data_controller", e.CompleteJob(child, `{"rows":[]}`))
	expect.Equal(t, "the agent's output", agent.readLine(), d.ID+" completed")
	expect.Equal(t, "the result", string(e.GetDelegation(requester, d.ID).Result), `{"postings":["JOB-1","JOB-2"]}`)
}
