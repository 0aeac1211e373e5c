package engine

import (
	"time"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
)

// CheckHold evaluates the hold rules for the cleared job d, at s.Now or at notBefore if that is later. notBefore is the
// time of another process's decision on d, so that two processes with different clocks do not undo each other's decisions.
func (s GlobalSnapshot) CheckHold(d *state.Delegation, notBefore time.Time) policy.HoldStatus {
	if !s.Org.HasHoldRules(d.Request.To, d.Request.Skill) {
		return policy.HoldStatus{}
	}
	now := s.Now
	if notBefore.After(now) {
		now = notBefore
	}
	return s.Org.CheckHold(BuildClearedRequest(d), now)
}
