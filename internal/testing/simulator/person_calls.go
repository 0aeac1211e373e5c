package simulator

import (
	"time"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/testing/simulator/oracle"
	"github.com/devir-dev/devir/schemas"
)

// answerAsk has one person answer an ask, or two concurrently.
func (s *simulation) answerAsk() {
	c := s.pickDelegation(func(c *oracle.Delegation) bool { return c.AskID != "" && s.replay.state.Get(c.ID).Approval.Ask != nil })
	if c == nil {
		return
	}
	s.sendAnswer(c)
	if s.oneIn(4) {
		s.sendAnswer(c)
	}
}

func (s *simulation) sendAnswer(c *oracle.Delegation) {
	d := s.replay.state.Get(c.ID)
	person := s.pickRandom(s.newOperatorViewer().ListAnswerers(d)...)
	if person == "" || s.oneIn(10) {
		person = s.pickRandom(s.pickRandom(people...), s.pickRandom(people...), c.From)
	}
	r := schemas.Reply{Ask: c.AskID, Decision: schemas.Approve}
	if s.oneIn(3) || d.Job.HasLateResult || d.State() == schemas.InReview && s.oneIn(3) {
		decisions := d.AllowedDecisions()
		r.Decision = s.pickRandom(s.pickRandom(decisions...), findRarestDecision(decisions))
	}
	switch {
	case r.Decision == schemas.Redirect:
		r.To = s.pickRandom(workers...)
	case r.Decision == schemas.Approve && d.State() == schemas.AwaitingApproval && s.oneIn(5):
		r.Input = s.newRandomInput(c.Skill)
	}
	if d.Job.Result != nil || d.Job.HasLateResult {
		r.Reason = "It says " + string(d.Job.Result) + string(d.Job.LateResult)
	}
	s.sendCall(person, schemas.VerbReply, r)
}

// findRarestDecision returns the decision that the fewest asks take, so that runs reach it often enough.
func findRarestDecision(decisions []schemas.Decision) schemas.Decision {
	if decisions[0] == schemas.Accept {
		return schemas.Accept
	}
	return decisions[len(decisions)-1]
}

// recordAsk passes d's new ask to the oracle, as the first person who can answer it sees it.
func (s *simulation) recordAsk(d *state.Delegation) {
	viewer := s.newOperatorViewer()
	if answerers := viewer.ListAnswerers(d); len(answerers) > 0 {
		viewer.ID = answerers[0]
		s.oracle.RecordAsk(viewer.ProjectAsk(d))
	}
}

func (s *simulation) nameDeputy() {
	deputy := schemas.Deputy{ID: s.pickRandom(people...), From: s.now, Until: s.now.Add(s.randomDuration(time.Hour))}
	if s.oneIn(6) {
		deputy = schemas.Deputy{}
	}
	s.sendCall(s.pickRandom("bob", s.pickRandom(people...)), schemas.VerbDeputy, deputy)
}

func (s *simulation) sendPause() {
	agent := s.pickRandom("", requester, s.pickWorker(), s.pickWorker())
	s.sendCall(admin, schemas.VerbPause, schemas.PauseRequest{Agent: agent, All: agent == ""})
}

func (s *simulation) resumeAll() {
	paused := s.replay.state.Global().ListPauses()
	if paused.All {
		s.sendCall(admin, schemas.VerbResume, schemas.PauseRequest{All: true})
	}
	for _, agent := range paused.Agents {
		s.sendCall(admin, schemas.VerbResume, schemas.PauseRequest{Agent: agent})
	}
}
