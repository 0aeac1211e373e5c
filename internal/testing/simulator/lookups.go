package simulator

import (
	"fmt"

	"github.com/devir-dev/devir/internal/testing/simulator/oracle"
	"github.com/devir-dev/devir/schemas"
)

// advanceRefund makes the next call that a refund needs, or requests one. Random calls alone rarely answer a lookup before its timeout.
func (s *simulation) advanceRefund() {
	lookup := s.pickWhere(s.oracle.Delegations, func(c *oracle.Delegation) bool { return c.IsLookup && isOpen(c) })
	refund := s.pickWhere(s.oracle.Delegations, func(c *oracle.Delegation) bool {
		return c.Skill == oracle.SkillRefund && s.replay.state.Get(c.ID).State() == schemas.Queued
	})
	switch {
	case lookup != nil && lookup.Running:
		// These scores need no review, and differ in whether the refund needs an approval.
		result := fmt.Appendf(nil, `{"score":%d,"text":""}`, s.pickRandom(6, 8, 8))
		s.sendCall(lookup.To, schemas.VerbResult, schemas.ResultRequest{ID: lookup.ID, Attempt: len(lookup.Workers), Result: result})
	case lookup != nil:
		s.sendCall(lookup.To, schemas.VerbTake, schemas.Take{})
	case refund != nil:
		s.sendCall(refund.To, schemas.VerbTake, schemas.Take{})
	default:
		s.sendCall(requester, schemas.VerbRequest, schemas.Request{To: "payer", Skill: oracle.SkillRefund})
	}
}
