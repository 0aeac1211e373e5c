package a2a

import (
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func TestServerAppliesFreshMetadata(t *testing.T) {
	e := startServer(t)
	job := takeNewJob(e, "asker")
	child := delegateOverA2A(e, "vault", job.ID)
	_, err := e.ClientFor("clerk").Escalate(t.Context(), job, "")
	e.RequireNoError(err)
	e.ApproveAsk("owner", job)
	e.TakeJob("clerk")

	request := newMessage("work", newDataPart(`{}`))
	request.Message.SetMeta("fresh", true)
	task := sendMessage(e, dialAgent(e, "clerk", "vault", a2a.TransportProtocolJSONRPC), request)
	expect.Equal(t, "a fresh request is the earlier child", string(task.ID) == child.ID, false)
	expect.Equal(t, "the id without fresh", delegateOverA2A(e, "vault", job.ID).ID, child.ID)
}

func TestServerExpiresZeroDeadline(t *testing.T) {
	e := startServer(t)
	request := newPayment("1")
	request.Message.SetMeta("deadline", "0001-01-01T00:00:00Z")
	task := sendMessage(e, dialAgent(e, "asker", "clerk", a2a.TransportProtocolJSONRPC), request)
	e.WaitForState(getDelegation(e, task), schemas.Expired)
}
