package a2a

import (
	"bytes"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/testing/a2atest"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// newRemoteOrgFiles makes clerk a remote agent with these settings.
func newRemoteOrgFiles(t *testing.T, settings string) policy.Files {
	return servertest.EditOrgFile(t, newOrgFiles(), "org.yaml", "name: Clerk", "a2a: {"+settings+"}")
}

func startRemote(t *testing.T, binding a2a.TransportProtocol, oldNew ...string) (*servertest.Env, *a2atest.Server) {
	t.Parallel()
	remote := a2atest.NewServer(t, binding)
	return servertest.New(t, servertest.EditOrgFile(t, newRemoteOrgFiles(t, "url: "+remote.URL), clerkFile, oldNew...)), remote
}

func requestPayment(e *servertest.Env) *schemas.Delegation {
	return e.Delegate("asker", "clerk", "pay", `{"amount":5}`)
}

// waitForTaskID waits until the delegation records the remote task's id.
func waitForTaskID(e *servertest.Env, d *schemas.Delegation, task *a2atest.Task) {
	e.T.Helper()
	servertest.WaitUntil(e.T, "the task's id is recorded", func() bool {
		remote := e.GetDelegation("owner", d.ID).Remote
		return remote != nil && remote.Task == string(task.TaskID)
	})
}

func cancelDelegation(e *servertest.Env, d *schemas.Delegation) {
	_, err := e.ClientFor("asker").CancelDelegation(e.T.Context(), d.ID, "")
	e.RequireNoError(err)
}

// waitUntilStuck returns the reason as the worker's responsible person sees it.
func waitUntilStuck(e *servertest.Env, d *schemas.Delegation) string {
	e.T.Helper()
	return e.GetDelegation("owner", e.WaitForState(d, schemas.Stuck).ID).Reason.Message
}

func isSendMessage(body []byte) bool {
	return bytes.Contains(body, []byte(`"ROLE_USER"`)) || bytes.Contains(body, []byte(`"message/send"`))
}

func TestConnectorLinksSDKClientToSDKServer(t *testing.T) {
	runOverBothVersions(t, func(t *testing.T, binding a2a.TransportProtocol) {
		e, remote := startRemote(t, binding)
		var wire atomic.Value
		remote.SetInterceptor(func(_ http.ResponseWriter, _ *http.Request, body []byte) bool {
			if isSendMessage(body) {
				wire.Store(string(body))
			}
			return false
		})
		readUntil := newStreamReader(t, dialAgent(e, "asker", "clerk", binding).SendStreamingMessage(t.Context(), newPayment(largeAmount)))
		readUntil("task TASK_STATE_AUTH_REQUIRED")
		d := e.GetDelegation("owner", e.ListAsks("owner")[0].Delegation)
		expect.Equal(t, "messages before the approval", remote.SendCount.Load(), 0)
		e.ApproveAsk("owner", d)

		task := remote.WaitForTask()
		expect.Contains(t, wire.Load().(string), `"data":{"amount":`+largeAmount+`}`, `"skill":"pay"`)
		task.Complete(newDataPart(`{"paid":` + largeAmount + `}`))
		readUntil("TASK_STATE_COMPLETED")
		expect.Equal(t, "the result", string(e.GetDelegation("asker", d.ID).Result), `{"paid":`+largeAmount+`}`)
	})
}

func TestConnectorExchangesPlainText(t *testing.T) {
	runOverBothVersions(t, func(t *testing.T, binding a2a.TransportProtocol) {
		e, remote := startRemote(t, binding)
		remote.Card.Capabilities.Streaming = false
		d := e.Delegate("asker", "clerk", "answer", `{"question":"Why?"}`)
		task := remote.WaitForTask()
		expect.Equal(t, "the part count", len(task.Message.Parts), 1)
		expect.Equal(t, "the text", task.Message.Parts[0].Text(), "Why?")
		task.SetStatus(a2a.TaskStateWorking, "Thinking.")
		servertest.WaitUntil(t, "the progress shows", func() bool { return e.GetDelegation("asker", d.ID).Message == "Thinking." })
		task.Complete(a2a.NewTextPart("Because."))
		expect.Equal(t, "the result", string(e.WaitForState(d, schemas.Completed).Result), `{"reply":"Because."}`)
	})
}

func TestConnectorAcceptsMessageAsResult(t *testing.T) {
	e, remote := startRemote(t, a2a.TransportProtocolHTTPJSON)
	remote.SetInterceptor(func(w http.ResponseWriter, _ *http.Request, body []byte) bool {
		if isSendMessage(body) {
			fmt.Fprint(w, `{"message":{"messageId":"m","role":"ROLE_AGENT","parts":[{"data":{"paid":5}}]}}`)
		}
		return isSendMessage(body)
	})
	expect.Equal(t, "the result", string(e.WaitForState(requestPayment(e), schemas.Completed).Result), `{"paid":5}`)
}

func TestConnectorSendsReworkFeedback(t *testing.T) {
	e, remote := startRemote(t, a2a.TransportProtocolJSONRPC)
	d := requestPayment(e)
	first := remote.WaitForTask()
	first.Complete(newDataPart(`{"paid":6}`))
	e.AnswerAsk("owner", d, schemas.Reply{Decision: schemas.Revise, Reason: "Pay 5."})
	second := remote.WaitForTask()
	expect.Equal(t, "the feedback", second.Message.Parts[1].Text(), "Pay 5.")
	expect.Equal(t, "the message's id is new", second.Message.ID != first.Message.ID, true)
	second.Complete(newDataPart(`{"paid":5}`))
	e.WaitForState(d, schemas.Completed)
}

func TestConnectorHonoursCapacityAndCancellation(t *testing.T) {
	runOverBothVersions(t, func(t *testing.T, binding a2a.TransportProtocol) {
		e, remote := startRemote(t, binding, "capacity: 2", "capacity: 1")
		first, second := requestPayment(e), requestPayment(e)
		waitForTaskID(e, first, remote.WaitForTask())
		expect.Equal(t, "the second job", e.GetDelegation("asker", second.ID).State, schemas.Queued)
		_, err := e.ClientFor("clerk").Take(t.Context(), schemas.Take{})
		e.RequireErrorCode(err, schemas.CodeForbidden)

		cancelDelegation(e, first)
		servertest.WaitUntil(t, "the task is cancelled", func() bool { return remote.CancelCount.Load() == 1 })
		waitForTaskID(e, second, remote.WaitForTask())
	})
}

func TestConnectorMapsFinalTaskStates(t *testing.T) {
	runOverBothVersions(t, func(t *testing.T, binding a2a.TransportProtocol) {
		e, remote := startRemote(t, binding)
		d := requestPayment(e)
		remote.WaitForTask().SetStatus(a2a.TaskStateRejected, "Not today.")
		expect.Contains(t, e.GetDelegation("owner", e.WaitForState(d, schemas.Declined).ID).Reason.Message, "Not today.")

		d = requestPayment(e)
		remote.WaitForTask().SetStatus(a2a.TaskStateFailed, "Broken.")
		remote.WaitForTask().SetStatus(a2a.TaskStateFailed, "Broken.")
		expect.Equal(t, "the attempts at a known failure", e.WaitForState(d, schemas.Failed).Attempt, 2)

		d = requestPayment(e)
		remote.WaitForTask().SetStatus(a2a.TaskStateInputRequired, "Which account?")
		expect.Contains(t, waitUntilStuck(e, d), "Which account?")

		d = requestPayment(e)
		remote.WaitForTask().Complete(newDataPart(`{"paid":5}`), newDataPart(`{"paid":6}`))
		expect.Contains(t, waitUntilStuck(e, d), "The work was done", "2 data parts")
	})
}

func TestConnectorResumesTaskAfterRestart(t *testing.T) {
	e, remote := startRemote(t, a2a.TransportProtocolJSONRPC)
	d := requestPayment(e)
	task := remote.WaitForTask()
	waitForTaskID(e, d, task)
	e.Restart()
	task.Complete(newDataPart(`{"paid":5}`))
	e.WaitForState(d, schemas.Completed)
	expect.Equal(t, "the messages", remote.SendCount.Load(), 1)
}

func TestConnectorResendsCancellationAfterRestart(t *testing.T) {
	e, remote := startRemote(t, a2a.TransportProtocolJSONRPC)
	d := requestPayment(e)
	waitForTaskID(e, d, remote.WaitForTask())
	remote.SetInterceptor(func(http.ResponseWriter, *http.Request, []byte) bool { panic(http.ErrAbortHandler) })
	cancelDelegation(e, d)
	e.Stop()
	remote.SetInterceptor(nil)
	e.Start()
	servertest.WaitUntil(t, "the task is cancelled", func() bool { return remote.CancelCount.Load() == 1 })
}

func TestConnectorDoesNotResendAfterUnknownOutcome(t *testing.T) {
	runOverBothVersions(t, func(t *testing.T, binding a2a.TransportProtocol) {
		e, remote := startRemote(t, binding)
		var arrived atomic.Int32
		remote.SetInterceptor(func(_ http.ResponseWriter, _ *http.Request, body []byte) bool {
			if isSendMessage(body) && arrived.Add(1) == 1 {
				panic(http.ErrAbortHandler)
			}
			return false
		})
		d := requestPayment(e)
		expect.Contains(t, waitUntilStuck(e, d), "may or may not have been done")
		e.Restart()
		expect.Equal(t, "the messages", arrived.Load(), 1)
		e.ApproveAsk("owner", d)
		remote.WaitForTask().Complete(newDataPart(`{"paid":5}`))
		expect.Equal(t, "the attempts", e.WaitForState(d, schemas.Completed).Attempt, 2)
	})
}

func TestConnectorRenewsLeaseOnlyWhileServerResponds(t *testing.T) {
	e, remote := startRemote(t, a2a.TransportProtocolJSONRPC, "capacity: 2", "capacity: 2\nlease: 5s")
	d := requestPayment(e)
	waitForTaskID(e, d, remote.WaitForTask())
	firstExpiry := e.GetDelegation("asker", d.ID).Waiting.Until
	servertest.WaitUntil(t, "the lease is renewed", func() bool {
		return e.GetDelegation("asker", d.ID).Waiting.Until.After(firstExpiry.Add(time.Second / 2))
	})

	remote.SetInterceptor(func(http.ResponseWriter, *http.Request, []byte) bool { panic(http.ErrAbortHandler) })
	e.Clock.AdvanceTo(e.GetDelegation("asker", d.ID).Waiting.Until)
	expect.Equal(t, "the reason, though the skill has Retries", e.WaitForState(d, schemas.Stuck).Reason.Code, schemas.ReasonLeaseLost)
	expect.Equal(t, "the messages", remote.SendCount.Load(), 1)
}

func TestConnectorRetriesBusyServer(t *testing.T) {
	e, remote := startRemote(t, a2a.TransportProtocolJSONRPC)
	var attemptCount atomic.Int32
	remote.SetInterceptor(func(w http.ResponseWriter, _ *http.Request, body []byte) bool {
		busy := isSendMessage(body) && attemptCount.Add(1) == 1
		if busy {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		return busy
	})
	d := requestPayment(e)
	remote.WaitForTask().Complete(newDataPart(`{"paid":5}`))
	expect.Equal(t, "the attempts", e.WaitForState(d, schemas.Completed).Attempt, 1)
}

func TestConnectorFollowsAgentURLChange(t *testing.T) {
	e := startServer(t)
	old, moved := a2atest.NewServer(t, a2a.TransportProtocolJSONRPC), a2atest.NewServer(t, a2a.TransportProtocolHTTPJSON)
	d := requestPayment(e)
	e.ApplyOrg(newRemoteOrgFiles(t, "url: "+old.URL))
	waitForTaskID(e, d, old.WaitForTask())
	e.ApplyOrg(newRemoteOrgFiles(t, "url: "+moved.URL))
	expect.Contains(t, waitUntilStuck(e, d), "no longer this agent's address")
	waitForTaskID(e, requestPayment(e), moved.WaitForTask())

	e.ApplyOrg(newOrgFiles())
	d = requestPayment(e)
	expect.Equal(t, "the job of an agent that is local again", e.TakeJob("clerk").ID, d.ID)
}

func TestTakeRefusesOutdatedRemote(t *testing.T) {
	e, old := startRemote(t, a2a.TransportProtocolJSONRPC)
	waitForTaskID(e, requestPayment(e), old.WaitForTask())
	snapshot, err := e.App.Gateway().ReadGlobalState(t.Context())
	e.RequireNoError(err)
	take := schemas.Take{Sender: snapshot.Global.LeaderTerms[schemas.Gateway].Instance, Remote: snapshot.Org.Agent("clerk").Remote.FormatSettings("")}
	_, err = e.ClientFor("clerk").Take(t.Context(), take)
	e.RequireNoError(err)
	for _, settings := range []string{"url: " + old.URL + "/moved", "credential: other, url: " + old.URL} {
		e.ApplyOrg(newRemoteOrgFiles(t, settings))
		_, err = e.ClientFor("clerk").Take(t.Context(), take)
		e.RequireErrorCode(err, schemas.CodeForbidden)
	}
}

func TestConnectorSkipsJobCancelledDuringRetry(t *testing.T) {
	e, remote := startRemote(t, a2a.TransportProtocolJSONRPC)
	var attemptCount atomic.Int32
	cancelled := make(chan struct{})
	remote.SetInterceptor(func(w http.ResponseWriter, _ *http.Request, body []byte) bool {
		busy := isSendMessage(body) && attemptCount.Add(1) <= 2
		if busy {
			<-cancelled
			w.WriteHeader(http.StatusTooManyRequests)
		}
		return busy
	})
	cancelledJob, otherJob := requestPayment(e), requestPayment(e)
	servertest.WaitUntil(t, "both are tried at once", func() bool { return attemptCount.Load() == 2 })
	cancelDelegation(e, cancelledJob)
	close(cancelled)
	waitForTaskID(e, otherJob, remote.WaitForTask())
	e.Stop()
	expect.Equal(t, "the tries", attemptCount.Load(), 3)
	e.Start()
}

func TestConnectorReportsHTTPStatusAsReason(t *testing.T) {
	runOverBothVersions(t, func(t *testing.T, binding a2a.TransportProtocol) {
		e, remote := startRemote(t, binding)
		remote.SetInterceptor(func(w http.ResponseWriter, _ *http.Request, body []byte) bool {
			if isSendMessage(body) {
				w.WriteHeader(http.StatusInternalServerError)
			}
			return isSendMessage(body)
		})
		expect.Contains(t, waitUntilStuck(e, requestPayment(e)),
			"The call to the remote agent clerk ended without a usable result. Details:", " 500", "may or may not have been done")
	})
}
