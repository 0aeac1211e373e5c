//go:build unix

package chaos

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/simulator/oracle"
	"github.com/devir-dev/devir/schemas"
)

const (
	// spareTakers is how many more loops each worker has than slots.
	spareTakers = 8
	// takeWait is long enough that most faults find takes waiting.
	takeWait = schemas.Duration(2 * time.Second)
	askPoll  = 50 * time.Millisecond
)

// load runs the callers. They use the public client, and leave all resending to it.
type load struct {
	history
	scale
	seed    uint64
	clients map[string]*client.Client
	// erasable holds the delegations that requesters have offered to the eraser.
	erasable chan erasableRequest
	// closed counts the delegations whose requesters have seen them end.
	closed atomic.Int64
	// stopRequests tells requesters to start no more, and drained tells the rest that every request has ended.
	stopRequests, drained atomic.Bool
	keys, actors          atomic.Uint64
}

func newLoad(seed uint64, s scale) *load {
	return &load{seed: seed, scale: s, erasable: make(chan erasableRequest, eraseBatchSize)}
}

func (l *load) connectClients(ctx context.Context, operator *client.Client) (err error) {
	l.startedAt, l.clients = time.Now(), map[string]*client.Client{schemas.Operator: operator}
	for _, id := range slices.Concat(workers, people, []string{requester}) {
		c, err := operator.ConnectAs(ctx, id)
		if err != nil {
			return err
		}
		l.clients[id] = c
	}
	return nil
}

func (l *load) close() {
	for id, c := range l.clients {
		if id != schemas.Operator {
			c.Close()
		}
	}
}

// run returns once stopRequests is set and every call has been answered.
func (l *load) run(ctx context.Context) error {
	all, ctx := errgroup.WithContext(ctx)
	var requesting atomic.Int64
	repeat := func(id string, step func(*actor, context.Context) error, until *atomic.Bool, then func()) {
		a := l.newActor(id)
		all.Go(func() (err error) {
			defer then()
			for err == nil && !until.Load() {
				err = step(a, ctx)
			}
			return err
		})
	}
	requesting.Store(int64(l.inFlight()))
	for range l.inFlight() {
		repeat(requester, (*actor).runRequester, &l.stopRequests, func() { l.drained.CompareAndSwap(false, requesting.Add(-1) == 0) })
	}
	for _, worker := range slices.Repeat(workers, l.workerCapacity()+spareTakers) {
		repeat(worker, (*actor).runWorker, &l.drained, func() {})
	}
	for _, person := range people {
		repeat(person, (*actor).runApprover, &l.drained, func() {})
	}
	repeat(schemas.Operator, (*actor).runEraser, &l.stopRequests, func() {})
	return all.Wait()
}

// actor is one loop of one caller, with its own stream of choices.
type actor struct {
	*load
	*client.Client
	rand *rand.Rand
}

func (l *load) newActor(id string) *actor {
	return &actor{l, l.clients[id], rand.New(rand.NewPCG(l.seed, l.actors.Add(1)))}
}

func (a *actor) drawPercent(n int) bool { return a.rand.IntN(100) < n }

type sendCall = func(key client.Option) (*schemas.Delegation, error)

// newCommand returns a command with a new key.
func (a *actor) newCommand(verb schemas.Verb, about string, content jsontext.Value) Call {
	return Call{Caller: a.ID(), Verb: verb, Key: "k" + strconv.FormatUint(a.keys.Add(1), 10), About: about, Content: content}
}

// sendCommand sends a command. If repeat is set it is sent again once it has been answered.
func (a *actor) sendCommand(call Call, repeat bool, send sendCall) (*schemas.Delegation, error) {
	d, err := a.recordCall(call, send)
	if d != nil && repeat {
		_, err = a.recordCall(call, send)
	}
	return d, err
}

func (a *actor) sendRead(ctx context.Context, id string, get func(context.Context, string) (*schemas.Delegation, error)) error {
	_, err := a.recordCall(Call{Caller: a.ID(), Verb: schemas.VerbGet, About: id}, func(client.Option) (*schemas.Delegation, error) { return get(ctx, id) })
	return err
}

// runRequester makes one delegation, and waits until it is final.
func (a *actor) runRequester(ctx context.Context) error {
	nextRequestAt := time.Now().Add(a.minRequestInterval())
	defer func() { time.Sleep(time.Until(nextRequestAt)) }()
	skills := []string{oracle.SkillPay, oracle.SkillWrite, plain, plain, plain, plain, plain}
	marker := fmt.Sprintf("marker%016x", a.rand.Uint64())
	r := schemas.Request{
		To: workers[a.rand.IntN(len(workers))], Skill: skills[a.rand.IntN(len(skills))], Input: fmt.Appendf(nil, `{"amount":%d,"note":%q}`, 1+a.rand.IntN(5), marker),
	}
	call, send := a.newCommand(schemas.VerbRequest, "", r.Input), func(key client.Option) (*schemas.Delegation, error) { return a.Delegate(ctx, r, key) }
	d, err := a.sendCommand(call, a.drawPercent(5), send)
	if d == nil {
		return err
	}
	offer, isOfferedWhileOpen := erasableRequest{Erasure{ID: d.ID, Marker: marker}, call, send}, a.drawPercent(3)
	if isOfferedWhileOpen {
		a.offerForErasure(offer)
	}
	if a.drawPercent(5) {
		// The pause spreads cancellations over the steps of a delegation.
		time.Sleep(time.Duration(a.rand.IntN(400)) * time.Millisecond)
		_, err = a.sendCommand(a.newCommand(schemas.VerbCancel, d.ID, nil), a.drawPercent(5), func(key client.Option) (*schemas.Delegation, error) { return a.CancelDelegation(ctx, d.ID, "", key) })
	}
	if err == nil {
		err = a.sendRead(ctx, d.ID, a.Wait)
	}
	a.closed.Add(1)
	// An erased payment must stay in its worker's total.
	if !isOfferedWhileOpen && (r.Skill == oracle.SkillPay && a.drawPercent(50) || a.drawPercent(2)) {
		a.offerForErasure(offer)
	}
	if err == nil && a.drawPercent(20) {
		err = a.sendRead(ctx, d.ID, a.GetDelegation)
	}
	return err
}

// runWorker takes one job, and hands it in or fails it.
func (a *actor) runWorker(ctx context.Context) error {
	job, err := a.sendCommand(a.newCommand(schemas.VerbTake, "", nil), a.drawPercent(5), func(key client.Option) (*schemas.Delegation, error) {
		return a.Take(ctx, schemas.Take{Wait: takeWait}, key)
	})
	if err != nil || job == nil || job.State != schemas.Running {
		return err
	}
	if a.drawPercent(3) {
		_, err = a.sendCommand(a.newCommand(schemas.VerbFail, job.ID, nil), false, func(key client.Option) (*schemas.Delegation, error) { return a.Fail(ctx, job, "", key) })
		return err
	}
	result := fmt.Appendf(nil, `{"score":%d,"text":"%s-%d %s"}`, a.rand.IntN(10), oracle.WorkerTextMarker, a.rand.Uint32(), markerPattern.Find(job.Input))
	_, err = a.sendCommand(a.newCommand(schemas.VerbResult, job.ID, result), a.drawPercent(5), func(key client.Option) (*schemas.Delegation, error) { return a.Complete(ctx, job, result, key) })
	return err
}

// runApprover replies to all of a person's open asks at once.
func (a *actor) runApprover(ctx context.Context) error {
	asks, err := client.Collect(a.Asks(ctx), 0)
	if err != nil {
		return err
	}
	var replies errgroup.Group
	for _, ask := range asks {
		reply := schemas.Reply{Ask: ask.ID, Decision: schemas.Approve}
		switch {
		case a.drawPercent(10):
			reply.Decision = schemas.Reject
		case ask.Kind == schemas.AskReview && !ask.Unreleased && a.drawPercent(20):
			reply.Decision, reply.Reason = schemas.Revise, "Again."
		}
		replies.Go(func() error {
			_, err := a.sendCommand(a.newCommand(schemas.VerbReply, ask.Delegation, nil), false, func(key client.Option) (*schemas.Delegation, error) { return a.Reply(ctx, reply, key) })
			return err
		})
	}
	time.Sleep(askPoll)
	return replies.Wait()
}
