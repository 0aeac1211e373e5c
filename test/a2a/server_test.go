package a2a

import (
	"errors"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/devir-dev/devir/internal/testing/a2atest"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestCardShowsOnlyWhatTheCallerMayAskFor(t *testing.T) {
	e := startServer(t)
	skills := func(caller, agent string) (ids string) {
		card, err := dialAgent(e, caller, agent, a2a.TransportProtocolJSONRPC).GetExtendedAgentCard(t.Context(), &a2a.GetExtendedAgentCardRequest{})
		e.RequireNoError(err)
		expect.Equal(t, "push notifications", card.Capabilities.PushNotifications, false)
		for _, skill := range card.Skills {
			ids += fmt.Sprint(skill.ID, skill.InputModes)
		}
		return ids
	}
	expect.Equal(t, "asker's skills", skills("asker", "clerk"), "pay[application/json]answer[text/plain application/json]")
	expect.Contains(t, skills("owner", "CLERK"), "audit")
	expect.Equal(t, "a stranger's skills", skills("stranger", "clerk"), "")

	for _, httpClient := range []*http.Client{http.DefaultClient, a2atest.NewHTTPClient(e.GetToken("stranger"))} {
		existing := fetchHTTP(e, httpClient, "GET", formatEndpoint(e, "clerk")+".well-known/agent-card.json", "")
		expect.Contains(t, existing, "200 OK", `"scheme":"Bearer"`)
		expect.Equal(t, "the card of no agent", strings.ReplaceAll(fetchHTTP(e, httpClient, "GET", formatEndpoint(e, "ghost"), ""), "ghost", "clerk"), existing)
	}
	expect.Contains(t, fetchHTTP(e, a2atest.NewHTTPClient("asker.wrong"), "GET", formatEndpoint(e, "clerk"), ""), "401")
	expect.Contains(t, fetchHTTP(e, http.DefaultClient, "POST", formatEndpoint(e, "clerk"), "{}"), "401")
	expect.Contains(t, fetchHTTP(e, http.DefaultClient, "GET", formatEndpoint(e, "clerk")+"tasks", ""), "401")
}

func TestServerMapsTextMessageToPlainTextField(t *testing.T) {
	runOverBothVersions(t, func(t *testing.T, binding a2a.TransportProtocol) {
		e := startServer(t)
		c, req := dialAgent(e, "asker", "clerk", binding), newMessage("", a2a.NewTextPart("pay 5 USD"))
		req.Config, req.Message.ContextID = nil, "chat-1"
		replies := make(chan a2a.SendMessageResult)
		go func() { reply, _ := c.SendMessage(t.Context(), req); replies <- reply }()
		job := e.TakeJob("clerk")
		expect.Equal(t, "the skill", job.Skill, "answer")
		expect.Equal(t, "the input", string(job.Input), `{"question":"pay 5 USD"}`)
		e.CompleteJob(job, `{"reply":"No."}`)

		task := (<-replies).(*a2a.Task)
		expect.Equal(t, "the task's id", string(task.ID), job.ID)
		expect.Equal(t, "the context", task.ContextID, "chat-1")
		expect.Equal(t, "the state", task.Status.State, a2a.TaskStateCompleted)
		expect.Equal(t, "the part count", len(task.Artifacts[0].Parts), 1)
		expect.Equal(t, "the text", task.Artifacts[0].Parts[0].Text(), "No.")
		expect.Equal(t, "the field", task.Artifacts[0].Parts[0].Metadata["field"], any("reply"))
		expect.Equal(t, "the history length", len(task.History), 0)
		expect.Equal(t, "a resent message's task", sendMessage(e, c, req).ID, task.ID)
		e.RequireNoJob("clerk")
	})
}

func TestServerPreservesNumberPrecision(t *testing.T) {
	runOverBothVersions(t, func(t *testing.T, binding a2a.TransportProtocol) {
		e := startServer(t)
		req := newPayment(largeAmount)
		req.Config = nil
		task := sendMessage(e, dialAgent(e, "asker", "clerk", binding), req)
		expect.Equal(t, "the state", task.Status.State, a2a.TaskStateAuthRequired)
		expect.Contains(t, task.Status.Message.Parts[0].Text(), "approval by owner")
		e.ApproveAsk("owner", getDelegation(e, task))
		job := e.TakeJob("clerk")
		expect.Equal(t, "the input", string(job.Input), `{"amount":`+largeAmount+`}`)
		e.CompleteJob(job, `{"paid":`+largeAmount+`}`)
		expect.Contains(t, fetchHTTP(e, a2atest.NewHTTPClient(e.GetToken("asker")), "GET", formatEndpoint(e, "clerk")+"tasks/"+job.ID, ""), `"data":{"paid":`+largeAmount+`}`)
	})
}

// newStreamReader returns a function that reads events until their text contains expected, and returns that text.
func newStreamReader(t *testing.T, events iter.Seq2[a2a.Event, error]) func(expected string) string {
	next, stop := iter.Pull2(events)
	t.Cleanup(stop)
	return func(expected string) (read string) {
		t.Helper()
		for !strings.Contains(read, expected) {
			event, err, open := next()
			switch event := event.(type) {
			case *a2a.Task:
				read += "task " + event.Status.State.String() + "\n"
			case *a2a.TaskArtifactUpdateEvent:
				read += fmt.Sprintln("artifact", event.Artifact.Parts[0].Text())
			case *a2a.TaskStatusUpdateEvent:
				read += event.Status.State.String()
				if event.Status.Message != nil {
					read += " " + event.Status.Message.Parts[0].Text()
				}
				read += "\n"
			default:
				read += fmt.Sprint("end ", err)
				if !open && !strings.Contains(read, expected) {
					t.Fatalf("the stream ended without %q:\n%s", expected, read)
				}
			}
		}
		return read
	}
}

func TestServerResumesStreamAfterRestart(t *testing.T) {
	runOverBothBindings(t, func(t *testing.T, binding a2a.TransportProtocol) {
		e := startServer(t)
		readUntil := newStreamReader(t, dialAgent(e, "asker", "clerk", binding).SendStreamingMessage(t.Context(), newMessage("", a2a.NewTextPart("Why?"))))
		readUntil("task TASK_STATE_SUBMITTED")
		job := e.TakeJob("clerk")
		_, err := e.ClientFor("clerk").Progress(t.Context(), job, "Halfway.")
		e.RequireNoError(err)
		readUntil("TASK_STATE_WORKING Halfway.")

		e.Restart()
		readUntil("end")
		c := dialAgent(e, "asker", "clerk", binding)
		readUntil = newStreamReader(t, c.SubscribeToTask(t.Context(), &a2a.SubscribeToTaskRequest{ID: a2a.TaskID(job.ID)}))
		readUntil("task TASK_STATE_WORKING")
		e.CompleteJob(job, `{"reply":"Because."}`)
		expect.Contains(t, readUntil("end"), "artifact Because.\nTASK_STATE_COMPLETED\nend <nil>")
		newStreamReader(t, c.SubscribeToTask(t.Context(), &a2a.SubscribeToTaskRequest{ID: a2a.TaskID(job.ID)}))("The task has ended")
	})
}

func TestServerHidesResultInReview(t *testing.T) {
	e := startServer(t)
	task := sendMessage(e, dialAgent(e, "asker", "clerk", a2a.TransportProtocolJSONRPC), newPayment("5"))
	e.CompleteJob(e.TakeJob("clerk"), `{"paid":777123}`)
	response := fetchHTTP(e, a2atest.NewHTTPClient(e.GetToken("asker")), "GET", formatEndpoint(e, "clerk")+"tasks/"+string(task.ID), "")
	expect.Contains(t, response, "TASK_STATE_WORKING", `"state":"in_review"`)
	expect.NotContains(t, response, ":777123")
}

func TestServerListsAndCancelsTasks(t *testing.T) {
	runOverBothBindings(t, func(t *testing.T, binding a2a.TransportProtocol) {
		e := startServer(t)
		c := dialAgent(e, "asker", "clerk", binding)
		e.Delegate("broker", "clerk", "pay", `{"amount":1}`)
		done := e.TakeJob("clerk")
		e.CompleteJob(done, `{"paid":1}`)
		first, second, third := sendMessage(e, c, newPayment("1")), sendMessage(e, c, newPayment("2")), sendMessage(e, c, newPayment("3"))
		for range 2 {
			cancelled, err := c.CancelTask(t.Context(), &a2a.CancelTaskRequest{ID: second.ID})
			e.RequireNoError(err)
			expect.Equal(t, "the state", cancelled.Status.State, a2a.TaskStateCanceled)
		}
		list := func(req a2a.ListTasksRequest) (pages []any) {
			for options := true; options; options = req.PageToken != "" {
				page, err := c.ListTasks(t.Context(), &req)
				e.RequireNoError(err)
				for _, task := range page.Tasks {
					pages = append(pages, task.ID)
				}
				pages, req.PageToken = append(pages, page.TotalSize), page.NextPageToken
			}
			return pages
		}
		expect.Equal(t, "all", fmt.Sprint(list(a2a.ListTasksRequest{PageSize: 2})), fmt.Sprint([]any{third.ID, first.ID, 3, second.ID, 3}))
		expect.Equal(t, "by state", fmt.Sprint(list(a2a.ListTasksRequest{Status: a2a.TaskStateCanceled})), fmt.Sprint([]any{second.ID, 1}))
		expect.Equal(t, "by context", fmt.Sprint(list(a2a.ListTasksRequest{ContextID: first.ContextID})), fmt.Sprint([]any{first.ID, 1}))

		_, err := c.CancelTask(t.Context(), &a2a.CancelTaskRequest{ID: a2a.TaskID(done.ID)})
		expect.Equal(t, "another's task is not found", errors.Is(err, a2a.ErrTaskNotFound), true)
		_, err = c.GetTask(t.Context(), &a2a.GetTaskRequest{ID: a2a.TaskID(done.ID)})
		expect.Equal(t, "another's task is not found", errors.Is(err, a2a.ErrTaskNotFound), true)
		_, err = dialAgent(e, "broker", "clerk", binding).CancelTask(t.Context(), &a2a.CancelTaskRequest{ID: a2a.TaskID(done.ID)})
		expect.Equal(t, "an ended task cannot be cancelled", errors.Is(err, a2a.ErrTaskNotCancelable), true)
	})
}

func TestServerReturnsDenialAsRejectedTask(t *testing.T) {
	e := startServer(t)
	for _, c := range []struct {
		from   string
		req    *a2a.SendMessageRequest
		reason schemas.ReasonCode
	}{
		{"asker", newMessage("audit", newDataPart(`{}`)), schemas.ReasonNotAllowed},
		{"asker", newPayment(`"5"`), schemas.ReasonInvalid},
		{"asker", newPayment(`1,"amount":2`), schemas.ReasonInvalid},
		{"asker", newPayment(`1e999`), schemas.ReasonInvalid},
		{"asker", newMessage("pay", a2a.NewTextPart("5 USD")), schemas.ReasonInvalid},
		{"stranger", newMessage("", a2a.NewTextPart("Hello")), schemas.ReasonNotInList},
	} {
		task := sendMessage(e, dialAgent(e, c.from, "clerk", a2a.TransportProtocolJSONRPC), c.req)
		expect.Equal(t, "the state", task.Status.State, a2a.TaskStateRejected)
		expect.Equal(t, "the reason", getDelegation(e, task).Reason.Code, c.reason)
	}
}

func TestServerStoresNothingForInvalidMessage(t *testing.T) {
	e := startServer(t)
	c, open := dialAgent(e, "asker", "clerk", a2a.TransportProtocolJSONRPC), newPayment(largeAmount)
	task := sendMessage(e, c, open)
	changed := func(change func(*a2a.SendMessageRequest)) *a2a.SendMessageRequest {
		req := newPayment("1")
		change(req)
		return req
	}
	before := len(e.ReadEvents())
	for req, expected := range map[*a2a.SendMessageRequest]error{
		newMessage("", newDataPart(`{"amount":1}`)):                                          a2a.ErrInvalidParams,
		newMessage("pay", newDataPart(`{}`), newDataPart(`{}`)):                              a2a.ErrInvalidParams,
		newMessage("pay", newDataPart(`[1]`)):                                                a2a.ErrInvalidParams,
		newMessage("pay"):                                                                    a2a.ErrInvalidParams,
		newMessage("pay", nil):                                                               a2a.ErrInvalidParams,
		newMessage("pay", a2a.NewRawPart([]byte("x"))):                                       a2a.ErrUnsupportedContentType,
		changed(func(r *a2a.SendMessageRequest) { r.Message.ID = open.Message.ID }):          a2a.ErrInvalidParams,
		changed(func(r *a2a.SendMessageRequest) { r.Message.SetMeta("estimate", 5) }):        a2a.ErrInvalidParams,
		changed(func(r *a2a.SendMessageRequest) { r.Message.TaskID = task.ID }):              a2a.ErrUnsupportedOperation,
		changed(func(r *a2a.SendMessageRequest) { r.Message.TaskID = "nothing" }):            a2a.ErrTaskNotFound,
		changed(func(r *a2a.SendMessageRequest) { r.Config.PushConfig = &a2a.PushConfig{} }): a2a.ErrPushNotificationNotSupported,
	} {
		if _, err := c.SendMessage(t.Context(), req); !errors.Is(err, expected) {
			t.Errorf("%+v: got %v, expected %v", req.Message, err, expected)
		}
	}
	_, err := dialAgent(e, "asker", "broker", a2a.TransportProtocolJSONRPC).SendMessage(t.Context(), newMessage("", a2a.NewTextPart("work")))
	expect.Contains(t, fmt.Sprint(err), "metadata.skill", "You may ask broker for: work.")

	post := func(body string) string {
		return fetchHTTP(e, a2atest.NewHTTPClient(e.GetToken("asker")), "POST", formatEndpoint(e, "clerk")+"message:send", body)
	}
	expect.Contains(t, post(`{"message":{"messageId":"m","role":"ROLE_USER","metadata":{"skill":"pay"},"parts":[{"DATA":{"amount":1}}]}}`), "400")
	expect.Contains(t, post(`{"message":`), "400")
	expect.Contains(t, post(strings.Repeat(" ", schemas.MaxCommandBytes+1)), "too_large")
	expect.Equal(t, "the events", len(e.ReadEvents()), before)
}

func TestServerEndsStreamOfRevokedToken(t *testing.T) {
	runOverBothVersions(t, func(t *testing.T, binding a2a.TransportProtocol) {
		e := startServer(t)
		readUntil := newStreamReader(t, dialAgent(e, "asker", "clerk", binding).SendStreamingMessage(t.Context(), newPayment("1")))
		readUntil("task TASK_STATE_SUBMITTED")
		revokeTokens(e, "asker")
		readUntil("end")
	})
}

func revokeTokens(e *servertest.Env, id string) {
	_, err := e.ClientFor(schemas.Operator).RevokeToken(e.T.Context(), id)
	e.RequireNoError(err)
}
