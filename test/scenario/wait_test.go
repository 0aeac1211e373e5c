package scenario

import (
	"testing"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func TestRequestWithWaitReturnsOutcome(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "n == 9 | deny", "n == 2 | review: legal")))
	a := e.ClientFor("a")
	request := func(n string, wait time.Duration) *schemas.Delegation {
		r := schemas.Request{To: "b", Skill: "work", Input: []byte(`{"n":` + n + `}`), Wait: schemas.Duration(wait)}
		d, err := a.Delegate(t.Context(), r, client.Key(n))
		if err != nil {
			t.Error(err)
		}
		return d
	}
	expect.Equal(t, "a denial", request("9", time.Minute).State, schemas.Denied)

	outcome := make(chan *schemas.Delegation)
	go func() { outcome <- request("1", time.Minute) }()
	e.CompleteJob(e.TakeJob("b"), `{"out":"one"}`)
	expect.Equal(t, "the result", string((<-outcome).Result), `{"out":"one"}`)
	expect.Equal(t, "a retry with another wait", request("1", 0).State, schemas.Completed)

	expect.Equal(t, "the state when the time is up", request("2", time.Millisecond).State, schemas.Queued)
	e.CompleteJob(e.TakeJob("b"), `{"out":"held"}`)
	expect.Equal(t, "a held result", string(request("2", time.Millisecond).Result), "")
}
