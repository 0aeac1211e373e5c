package scenario

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

// This many callers fill several commits in a row, which smaller tests do not.
func TestConcurrentRequestersEachGetTheirResultOnce(t *testing.T) {
	callerCount := expect.ScaleCount(500)
	e := startServer(t, newOrgFiles(newWorkerPolicy("capacity: 1000")))
	a, b := e.ClientFor("a"), e.ClientFor("b")
	working, stop := context.WithCancel(t.Context())
	var work, requests errgroup.Group
	work.Go(func() error {
		return b.Work(working, func(_ context.Context, job *client.Job) (any, error) {
			return map[string]string{"out": job.Task}, nil
		}, client.WorkConfig{})
	})
	for i := range callerCount {
		requests.Go(func() error {
			task := fmt.Sprint("number ", i)
			d, err := a.Delegate(t.Context(), schemas.Request{To: "b", Skill: "work", Task: task, Input: []byte(`{"n":1}`)})
			if err == nil {
				d, err = a.Wait(t.Context(), d.ID)
			}
			if err == nil && string(d.Result) != `{"out":"`+task+`"}` {
				return fmt.Errorf("%s is %s, with the result %s", task, d.State, d.Result)
			}
			return err
		})
	}
	err := requests.Wait()
	stop()
	e.RequireNoError(errors.Join(err, work.Wait()))

	events := 0
	for _, s := range e.ReadEvents() {
		if s.Event.Delegation != "" {
			events++
		}
	}
	expect.Equal(t, "the number of events", events, 7*callerCount)
}
