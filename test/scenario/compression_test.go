package scenario

import (
	"testing"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// waitForCheckpoint makes the server write a checkpoint, after which it compresses the delegations that have open asks.
func waitForCheckpoint(e *servertest.Env) {
	e.T.Helper()
	_, err := e.ClientFor("chief").GetCheckpoint(e.T.Context(), schemas.CheckpointRequest{})
	e.RequireNoError(err)
}

func TestCompressedDelegationsBehaveAsBefore(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "total(n, ever) > 10 | deny", "always | approve: legal")))
	first, second := submitRequest(e, "1"), submitRequest(e, "2", func(r *schemas.Request) { r.Task = "Sipariş ver" })
	third := submitRequest(e, "3")
	readAll := func() string {
		var lists [][]*schemas.Delegation
		for _, filter := range []schemas.Filter{{}, {Person: "legal"}, {State: schemas.AwaitingApproval, Since: second.Created}, {To: "c"}} {
			list, err := client.Collect(e.ClientFor("a").ListDelegations(t.Context(), schemas.ListRequest{Filter: filter, Limit: 2}), 0)
			e.RequireNoError(err)
			lists = append(lists, list)
		}
		status, err := e.ClientFor("chief").GetStatus(t.Context())
		e.RequireNoError(err)
		text, err := schemas.Marshal([]any{lists, e.ListAsks("legal"), e.GetDelegation("a", second.ID), status.Asks})
		e.RequireNoError(err)
		return string(text)
	}
	before := readAll()
	waitForCheckpoint(e)
	expect.Equal(t, "what callers see", readAll(), before)

	e.ApplyOrg(newOrgFiles(newWorkerPolicy("", "total(n, ever) > 9 | deny", "always | approve: legal")))
	waitForCheckpoint(e)
	requireFinalState(e, submitRequest(e, "4"), schemas.Denied, schemas.ReasonRule)
	expect.Equal(t, "the approved request", e.ApproveAsk("legal", first).State, schemas.Queued)
	cancelled, err := e.ClientFor("a").CancelMany(t.Context(), schemas.CancelManyRequest{State: schemas.AwaitingApproval})
	e.RequireNoError(err)
	expect.Equal(t, "the number cancelled", cancelled.Count, 2)
	requireFinalState(e, third, schemas.Cancelled, schemas.ReasonCancelled)
	expect.Equal(t, "the open asks", len(e.ListAsks("legal")), 0)
}
