package simulator

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"time"

	"github.com/devir-dev/devir/internal/testing/simulator/oracle"
	"github.com/devir-dev/devir/schemas"
)

// Callers choose their calls from the replayed stream, so most calls are valid when
// they are sent. They race because they are queued, often at different gateways.

// pickDelegation returns a delegation that satisfies predicate, or nil. It prefers focus,
// so that one delegation reaches its later states and receives concurrent calls.
func (s *simulation) pickDelegation(predicate func(*oracle.Delegation) bool) *oracle.Delegation {
	if s.focus != nil && predicate(s.focus) && !s.oneIn(4) {
		return s.focus
	}
	c := s.pickWhere(s.oracle.Delegations, predicate)
	s.focus = cmp.Or(c, s.focus)
	return c
}

func isOpen(c *oracle.Delegation) bool    { return c.FinalState == "" }
func isRunning(c *oracle.Delegation) bool { return c.Running }

func (s *simulation) pickWorker() string {
	if s.focus != nil && s.oneIn(2) {
		return s.focus.To
	}
	return s.pickRandom("payer", "payer", "payer", "writer", "writer", "helper")
}

func (s *simulation) sendRequest() {
	r := s.newRandomRequest()
	from := requester
	if s.replay.state.Global().IsPaused(from) && !s.oneIn(4) {
		return
	}
	if s.oneIn(8) {
		from, r.Parent = s.pickRandom("bob", "bob", "bob", "cem", "writer", "helper"), schemas.NoParent
	}
	r.Attach = s.oneIn(8)
	s.sendCall(from, schemas.VerbRequest, r)
	if s.oneIn(4) {
		// A concurrent second request competes with the first for the worker's totals and slots.
		s.sendCall(from, schemas.VerbRequest, r)
	}
}

// sendChildRequest has a worker request a child of its running job.
func (s *simulation) sendChildRequest() {
	if job := s.pickDelegation(isRunning); job != nil {
		r := s.newRandomRequest()
		r.Parent = job.ID
		if !s.oneIn(5) {
			r.To = cmp.Or(s.pickRandom(s.oracle.Rules().DelegatesTo(job.To)...), r.To)
		}
		s.childRequests[job.ID] = append(s.childRequests[job.ID], &r)
		s.sendCall(job.To, schemas.VerbRequest, r)
	}
}

func (s *simulation) newRandomRequest() schemas.Request {
	r := schemas.Request{To: s.pickWorker(), Skill: s.pickRandom(oracle.SkillPay, oracle.SkillPay, oracle.SkillWrite), Urgency: s.pickRandom(schemas.Urgencies...)}
	switch s.rand.IntN(45) {
	case 0:
		r.To = "stranger"
	case 1:
		r.Skill = "fire"
	case 2, 3, 4:
		r.Skill = "unlisted"
	case 5, 6, 7, 8:
		r.To, r.Skill = "payer", oracle.SkillRefund
	case 9, 10, 11, 12:
		r.Skill = oracle.SkillClaim
	}
	r.Input = s.newRandomInput(r.Skill)
	if r.Skill == oracle.SkillClaim && s.oneIn(2) {
		if earlier := s.pickWhere(s.oracle.Delegations, func(c *oracle.Delegation) bool { return !isOpen(c) }); earlier != nil {
			r.Input = fmt.Appendf(nil, `{"payment":%q}`, earlier.ID)
		}
	}
	if s.oneIn(6) {
		r.Deadline = s.now.Add(s.randomDuration(10 * time.Minute))
	}
	return r
}

func (s *simulation) newRandomInput(skill string) jsontext.Value {
	amount := s.pickRandom(1, 1, 2, 2, 3, 4, 5, 6, 7, 9)
	switch {
	case s.oneIn(40):
		return jsontext.Value(`{"amount":"lots"}`)
	case skill != oracle.SkillPay:
		return jsontext.Value(`{}`)
	case s.oneIn(6):
		return fmt.Appendf(nil, `{"amount":%d,"payee":%q}`, amount, s.pickRandom(people...))
	}
	return fmt.Appendf(nil, `{"amount":%d}`, amount)
}

func (s *simulation) sendTake() {
	c := s.pickDelegation(func(c *oracle.Delegation) bool { return s.replay.state.Get(c.ID).State() == schemas.Queued })
	if c == nil {
		return
	}
	s.sendCall(c.To, schemas.VerbTake, schemas.Take{})
	if s.oneIn(4) {
		s.sendCall(c.To, schemas.VerbTake, schemas.Take{})
	}
}

// sendWorkerUpdate sends progress, a failure or a result for a running attempt, or for one that has ended.
func (s *simulation) sendWorkerUpdate() {
	includeEnded := s.oneIn(4)
	c := s.pickDelegation(func(c *oracle.Delegation) bool {
		return c.Running || includeEnded && len(c.Workers) > 0 || s.replay.state.Get(c.ID).State() == schemas.Stuck
	})
	if c == nil {
		return
	}
	attempt := len(c.Workers)
	if s.oneIn(8) {
		attempt = 1 + s.rand.IntN(attempt)
	}
	worker, message := c.Workers[attempt-1], fmt.Sprint(oracle.WorkerTextMarker, "-", len(s.calls))
	if s.oneIn(3) {
		verb := s.pickRandom(schemas.VerbProgress, schemas.VerbDecline, schemas.VerbFail, schemas.VerbEscalate)
		s.sendCall(worker, verb, schemas.AttemptUpdate{ID: c.ID, Attempt: attempt, Message: message, Usage: s.drawUsage()})
		return
	}
	result := fmt.Appendf(nil, `{"score":%d,"text":%q}`, s.rand.IntN(9), message)
	switch s.rand.IntN(24) {
	case 0, 1:
		result = append(result[:len(result)-1], `,"undeclared":true}`...)
	case 2:
		result = fmt.Appendf(nil, `{"text":%q}`, message)
	}
	s.sendCall(worker, schemas.VerbResult, schemas.ResultRequest{ID: c.ID, Attempt: attempt, Result: result, Usage: s.drawUsage()})
}

// drawUsage returns nil, or a running total that may be lower than an earlier one and may exceed oracle.RunawayTokens.
func (s *simulation) drawUsage() *schemas.Usage {
	if s.oneIn(2) {
		return nil
	}
	return &schemas.Usage{Tokens: int64(s.rand.IntN(oracle.RunawayTokens + 10))}
}

func (s *simulation) sendCancel() {
	switch c := s.pickDelegation(isOpen); {
	case c == nil:
	case s.oneIn(5):
		s.sendCall(admin, schemas.VerbCancelMany, schemas.CancelManyRequest{To: c.To})
	default:
		s.sendCall(s.pickRandom(c.From, admin), schemas.VerbCancel, schemas.MessageRequest{ID: c.ID})
	}
}

// sendReportNote has a requester add to a report, and another acknowledge an outcome.
func (s *simulation) sendReportNote() {
	if c := s.pickDelegation(func(c *oracle.Delegation) bool { return !isOpen(c) }); c != nil {
		s.sendCall(c.From, schemas.VerbReport, schemas.MessageRequest{ID: c.ID, Message: "Noted."})
	}
	if c := s.pickWhere(s.oracle.Delegations, func(c *oracle.Delegation) bool { return !isOpen(c) && s.replay.state.Get(c.ID).AttachKey != "" }); c != nil {
		s.sendCall(c.From, schemas.VerbAcknowledge, schemas.AcknowledgeRequest{ID: c.ID})
	}
}

// sendGet has a requester read a delegation that may hold a worker's text.
func (s *simulation) sendGet() {
	if c := s.pickDelegation(func(c *oracle.Delegation) bool { return len(c.Workers) > 0 }); c != nil {
		s.sendCall(c.From, schemas.VerbGet, schemas.GetRequest{ID: c.ID, Detail: s.oneIn(2)})
	}
}

// repeatChildRequest has a later attempt of a job resend a request of an earlier attempt, with a new key.
func (s *simulation) repeatChildRequest() {
	job := s.pickDelegation(func(c *oracle.Delegation) bool { return c.Running && len(c.Workers) > 1 })
	if job == nil {
		return
	}
	if earlier := s.pickRandom(s.childRequests[job.ID]...); earlier != nil {
		s.sendCall(job.To, schemas.VerbRequest, earlier)
	}
}
