package a2a

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/devir-dev/devir/internal/storage/stream"
	"github.com/devir-dev/devir/internal/testing/a2atest"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestConnectorJoinsAppendedChunks(t *testing.T) {
	e, remote := startRemote(t, a2a.TransportProtocolJSONRPC)
	d := e.Delegate("asker", "clerk", "answer", `{"question":"How much?"}`)
	remote.WaitForTask().StreamChunks("Pay 12", "50 EUR")
	expect.Equal(t, "the result", string(e.WaitForState(d, schemas.Completed).Result), `{"reply":"Pay 1250 EUR"}`)
}

func TestConnectorReadsAnswerFromHistory(t *testing.T) {
	runOverBothVersions(t, func(t *testing.T, binding a2a.TransportProtocol) {
		e, remote := startRemote(t, binding)
		d := e.Delegate("asker", "clerk", "answer", `{"question":"Why?"}`)
		task := remote.WaitForTask()
		task.SetStatus(a2a.TaskStateWorking, "Looking it up.")
		task.SetStatus(a2a.TaskStateWorking, "Because.")
		task.SetState(a2a.TaskStateCompleted)
		expect.Equal(t, "the result", string(e.WaitForState(d, schemas.Completed).Result), `{"reply":"Because."}`)
	})
}

func TestConnectorExchangesJSONWithTextOnlyAgent(t *testing.T) {
	e, remote := startRemote(t, a2a.TransportProtocolJSONRPC)
	d := requestPayment(e)
	task := remote.WaitForTask()
	expect.Equal(t, "the text part", task.Message.Parts[1].Text(), "Skill: pay\nInput: {\"amount\":5}")
	task.Complete(a2a.NewTextPart(`{"paid": 5}`))
	expect.Equal(t, "the result", string(e.WaitForState(d, schemas.Completed).Result), `{"paid":5}`)

	d = requestPayment(e)
	remote.WaitForTask().Complete(a2a.NewTextPart("I paid five dollars."))
	expect.Contains(t, waitUntilStuck(e, d), "The work was done", "needs paid", "I paid five dollars.")
}

func TestServerIgnoresDuplicateInputText(t *testing.T) {
	remoteEnv := startServer(t)
	localEnv := servertest.New(t, newRemoteOrgFiles(t, "credential: far, url: "+formatEndpoint(remoteEnv, "clerk")))
	directory := filepath.Join(localEnv.DataDir, "a2a-credentials")
	localEnv.RequireNoError(os.MkdirAll(directory, 0o700))
	localEnv.RequireNoError(os.WriteFile(filepath.Join(directory, "far"), []byte(remoteEnv.HTTPURL+" "+remoteEnv.GetToken("asker")), 0o600))
	d := requestPayment(localEnv)
	job := remoteEnv.TakeJob("clerk")
	expect.Equal(t, "the task", job.Task, "")
	remoteEnv.CompleteJob(job, `{"paid":5}`)
	localEnv.WaitForState(d, schemas.Completed)
}

func TestConnectorSubmitsLateResultAfterRefusedCancellation(t *testing.T) {
	e, remote := startRemote(t, a2a.TransportProtocolJSONRPC)
	var refusalCount atomic.Int32
	remote.SetInterceptor(func(w http.ResponseWriter, _ *http.Request, body []byte) bool {
		isCancel := strings.Contains(string(body), `"CancelTask"`)
		if isCancel {
			refusalCount.Add(1)
			fmt.Fprint(w, `{"jsonrpc":"2.0","id":"1","error":{"code":-32002,"message":"Too late."}}`)
		}
		return isCancel
	})
	d := requestPayment(e)
	task := remote.WaitForTask()
	waitForTaskID(e, d, task)
	cancelDelegation(e, d)
	servertest.WaitUntil(t, "the cancellation is refused", func() bool { return refusalCount.Load() == 1 })
	task.Complete(newDataPart(`{"paid":900177}`))
	servertest.WaitUntil(t, "the result is stored", func() bool {
		return slices.ContainsFunc(e.ReadEvents(), func(event stream.StoredEvent) bool { return strings.Contains(string(event.Bytes), `"paid":900177`) })
	})
}

func TestServerRepeatsReasonInHistory(t *testing.T) {
	e := startServer(t)
	c := dialAgent(e, "asker", "clerk", a2a.TransportProtocolJSONRPC)
	denied := sendMessage(e, c, newMessage("audit", newDataPart(`{}`)))
	expect.Equal(t, "the history length", len(denied.History), 1)
	expect.Equal(t, "the reason", denied.History[0].Parts[0].Text(), e.GetDelegation("asker", string(denied.ID)).Reason.Message)
	expect.Contains(t, sendMessage(e, c, newPayment(largeAmount)).History[0].Parts[0].Text(), "approval by owner")

	task, err := c.GetTask(t.Context(), &a2a.GetTaskRequest{ID: denied.ID, HistoryLength: new(0)})
	e.RequireNoError(err)
	expect.Equal(t, "the history length under historyLength 0", len(task.History), 0)
}

func TestListTasksEndsPageAtArtifactLimit(t *testing.T) {
	e := startServer(t)
	const taskCount = 18
	for range taskCount {
		e.Delegate("asker", "clerk", "answer", `{"question":"Why?"}`)
		d := e.CompleteJob(e.TakeJob("clerk"), `{"reply":"`+strings.Repeat("x", 250_000)+`"}`)
		expect.Equal(t, "the state", d.State, schemas.Completed)
	}
	c := dialAgent(e, "asker", "clerk", a2a.TransportProtocolJSONRPC)
	first, err := c.ListTasks(t.Context(), &a2a.ListTasksRequest{IncludeArtifacts: true})
	e.RequireNoError(err)
	expect.Equal(t, "the first page's length", len(first.Tasks), taskCount-1)
	second, err := c.ListTasks(t.Context(), &a2a.ListTasksRequest{IncludeArtifacts: true, PageToken: first.NextPageToken})
	e.RequireNoError(err)
	expect.Equal(t, "the second page's length", len(second.Tasks), 1)
}

func TestServerIgnoresEmptyMetadataValue(t *testing.T) {
	e := startServer(t)
	request := newPayment("1")
	request.Message.SetMeta("estimate", "")
	request.Message.SetMeta("deadline", "")
	task := sendMessage(e, dialAgent(e, "asker", "clerk", a2a.TransportProtocolJSONRPC), request)
	expect.Equal(t, "the state", task.Status.State, a2a.TaskStateSubmitted)
}

func TestServerRefusesSubscriptionWithoutStream(t *testing.T) {
	e := startServer(t)
	ended := e.Delegate("asker", "clerk", "audit", `{}`).ID
	const jsonRPC = `{"jsonrpc":"2.0","id":1,"method":"SubscribeToTask","params":{"id":%q}}`
	for _, c := range []struct {
		path, body string
		status     int
		expected   string
	}{
		{"tasks/unknown:subscribe", "", http.StatusNotFound, "TASK_NOT_FOUND"},
		{"tasks/" + ended + ":subscribe", "", http.StatusBadRequest, "UNSUPPORTED_OPERATION"},
		{"message:stream", "{}", http.StatusBadRequest, "messageId"},
		{"", fmt.Sprintf(jsonRPC, "unknown"), http.StatusOK, `"code":-32001`},
		{"", fmt.Sprintf(jsonRPC, ended), http.StatusOK, `"code":-32004`},
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, formatEndpoint(e, "clerk")+c.path, strings.NewReader(c.body))
		e.RequireNoError(err)
		request.Header.Set("A2A-Version", "1.0")
		request.Header.Set("Accept", "text/event-stream")
		response, err := a2atest.NewHTTPClient(e.GetToken("asker")).Do(request)
		e.RequireNoError(err)
		body, err := io.ReadAll(response.Body)
		e.RequireNoError(err)
		e.RequireNoError(response.Body.Close())
		expect.Equal(t, "the status of "+c.path+c.body, response.StatusCode, c.status)
		expect.Equal(t, "the content type", response.Header.Get("Content-Type"), "application/json")
		expect.Contains(t, string(body), c.expected)
	}
}
