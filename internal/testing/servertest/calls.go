package servertest

import (
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"testing"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/examples"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// LoadExampleOrg returns the files of an organisation in examples/orgs.
func LoadExampleOrg(t testing.TB, name string) policy.Files {
	t.Helper()
	return examples.LoadOrg(name)
}

// Delegate sends a request as from. Each of options may modify the request first.
func (e *Env) Delegate(from, to, skill, input string, options ...func(*schemas.Request)) *schemas.Delegation {
	e.T.Helper()
	request := schemas.Request{To: to, Skill: skill, Input: jsontext.Value(input)}
	for _, option := range options {
		option(&request)
	}
	d, err := e.ClientFor(from).Delegate(e.T.Context(), request)
	e.RequireNoError(err)
	return d
}

// GetDelegation returns the delegation id as viewer sees it.
func (e *Env) GetDelegation(viewer, id string) *schemas.Delegation {
	e.T.Helper()
	d, err := e.ClientFor(viewer).GetDelegation(e.T.Context(), id)
	e.RequireNoError(err)
	return d
}

// WaitForState waits until d is in state, and returns it as its requester sees it. It fails if d ends in another state.
func (e *Env) WaitForState(d *schemas.Delegation, state schemas.State) *schemas.Delegation {
	e.T.Helper()
	WaitUntil(e.T, fmt.Sprintf("%s is %s", d.ID, state), func() bool {
		d = e.GetDelegation(d.From, d.ID)
		if d.State.IsFinal() && d.State != state {
			e.T.Fatalf("%s ended as %s (%+v), expected %s", d.ID, d.State, d.Reason, state)
		}
		return d.State == state
	})
	return d
}

// TakeJob waits for worker's next job.
func (e *Env) TakeJob(worker string) *schemas.Delegation {
	e.T.Helper()
	job, err := e.ClientFor(worker).Take(e.T.Context(), schemas.Take{Wait: schemas.Duration(WaitTimeout)})
	e.RequireNoError(err)
	if job == nil {
		e.T.Fatalf("%s got no job", worker)
	}
	return job
}

// RequireNoJob fails the test if worker can take a job now.
func (e *Env) RequireNoJob(worker string) {
	e.T.Helper()
	job, err := e.ClientFor(worker).Take(e.T.Context(), schemas.Take{})
	e.RequireNoError(err)
	if job != nil {
		e.T.Fatalf("%s got job %s, expected none", worker, job.ID)
	}
}

// CompleteJob submits result, which is JSON, as job's worker.
func (e *Env) CompleteJob(job *schemas.Delegation, result string) *schemas.Delegation {
	e.T.Helper()
	d, err := e.ClientFor(job.To).Complete(e.T.Context(), job, jsontext.Value(result))
	e.RequireNoError(err)
	return d
}

// ListAsks lists person's open asks.
func (e *Env) ListAsks(person string) []*schemas.Ask {
	e.T.Helper()
	asks, err := client.Collect(e.ClientFor(person).Asks(e.T.Context()), 0)
	e.RequireNoError(err)
	return asks
}

// WaitForAsk waits until person is asked about d.
func (e *Env) WaitForAsk(person string, d *schemas.Delegation) (ask *schemas.Ask) {
	e.T.Helper()
	WaitUntil(e.T, fmt.Sprintf("%s is asked about %s", person, d.ID), func() bool {
		asks := e.ListAsks(person)
		if i := slices.IndexFunc(asks, func(a *schemas.Ask) bool { return a.Delegation == d.ID }); i >= 0 {
			ask = asks[i]
		}
		return ask != nil
	})
	return ask
}

// AnswerAsk waits until person is asked about d, and sends reply to that ask.
func (e *Env) AnswerAsk(person string, d *schemas.Delegation, reply schemas.Reply) *schemas.Delegation {
	e.T.Helper()
	reply.Ask = e.WaitForAsk(person, d).ID
	d, err := e.ClientFor(person).Reply(e.T.Context(), reply)
	e.RequireNoError(err)
	return d
}

// ApproveAsk is AnswerAsk with the decision approve.
func (e *Env) ApproveAsk(person string, d *schemas.Delegation) *schemas.Delegation {
	e.T.Helper()
	return e.AnswerAsk(person, d, schemas.Reply{Decision: schemas.Approve})
}
