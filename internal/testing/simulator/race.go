package simulator

import (
	"github.com/devir-dev/devir/internal/testing/simulator/oracle"
	"github.com/devir-dev/devir/schemas"
)

// raceScenario is an interleaving that random scheduling seldom produces. After setup,
// an append that follows from delayed is held back while the concurrent actions run.
type raceScenario struct {
	setup      []func(*simulation)
	delayed    func(*simulation)
	concurrent []func(*simulation)
}

func listActions(list ...func(*simulation)) []func(*simulation) { return list }

var raceScenarios = []raceScenario{
	{listActions((*simulation).requestLowUrgencyJob), (*simulation).sendTake, listActions((*simulation).pauseWorker)},
	{listActions((*simulation).requestLowUrgencyJob), (*simulation).sendTake, listActions((*simulation).applyRandomOrg)},
	{listActions((*simulation).requestLowUrgencyJob), (*simulation).sendTake, listActions((*simulation).sendTake)},
	{
		listActions((*simulation).requestLowUrgencyJob, (*simulation).sendTake, (*simulation).requestLowUrgencyJob),
		(*simulation).sendTake,
		listActions((*simulation).requestCriticalJob, (*simulation).sendTake),
	},
	{listActions((*simulation).requestLowUrgencyJob, (*simulation).sendTake), (*simulation).sendChildRequest, listActions((*simulation).sendCancel)},
	{listActions((*simulation).requestLowUrgencyJob, (*simulation).sendTake), (*simulation).sendWorkerUpdate, listActions((*simulation).sendWorkerUpdate)},
	{listActions((*simulation).requestLowUrgencyJob, (*simulation).sendTake), (*simulation).sendWorkerUpdate, listActions((*simulation).skipTime)},
	{listActions((*simulation).requestLowUrgencyJob, (*simulation).sendTake), (*simulation).skipTime, listActions((*simulation).sendWorkerUpdate)},
	{listActions((*simulation).requestLowUrgencyJob, (*simulation).sendTake), (*simulation).sendWorkerUpdate, listActions((*simulation).applyRandomOrg)},
	{
		listActions((*simulation).requestLowUrgencyJob, (*simulation).sendTake, (*simulation).sendChildRequest),
		(*simulation).freezeTracker,
		listActions((*simulation).cancelParent, (*simulation).sendTake),
	},
	{nil, (*simulation).sendRequest, listActions((*simulation).sendPause)},
	{nil, (*simulation).sendRequest, listActions((*simulation).startCompetitor, (*simulation).sendRequest)},
	{listActions((*simulation).sendRequest), (*simulation).answerAsk, listActions((*simulation).answerAsk)},
	{listActions((*simulation).sendRequest), (*simulation).answerAsk, listActions((*simulation).applyRandomOrg)},
	{listActions((*simulation).sendRequest), (*simulation).answerAsk, listActions((*simulation).skipTime)},
	{listActions((*simulation).sendWaitingTake), (*simulation).requestLowUrgencyJob, listActions((*simulation).sendRequest, (*simulation).loseAck)},
	{nil, (*simulation).requestLowUrgencyJob, listActions((*simulation).sendWaitingTake, (*simulation).requestCriticalJob)},
	{nil, (*simulation).requestLowUrgencyJob, listActions((*simulation).pauseRequester)},
	{
		listActions((*simulation).applyOneSlotOrg, (*simulation).requestLowUrgencyJob),
		(*simulation).sendTake,
		listActions((*simulation).requestCriticalJob, (*simulation).sendTake),
	},
	{listActions((*simulation).applyOneSlotOrg), (*simulation).createDeadlock, nil},
	{nil, (*simulation).declineChildAtHelper, nil},
	{nil, (*simulation).retryJobWithChild, listActions((*simulation).repeatChildRequest)},
	{listActions((*simulation).sendRequest), (*simulation).applyRandomOrg, listActions((*simulation).applyRandomOrg)},
	{nil, (*simulation).sendCancel, listActions((*simulation).sendTake, (*simulation).answerAsk)},
}

func (s *simulation) runRace() {
	race := s.pickRandom(raceScenarios...)
	s.runActions(race.setup)
	// The caller's append is the first. The services' appends follow it.
	s.appendsUntilFault, s.scheduledFault = s.pickRandom(1, 1, 1, 2, 3), s.pickRandom(faultDelay, faultDelay, faultTimeoutThenStore)
	s.runActions(listActions(race.delayed))
	s.appendsUntilFault = 0
	s.runActions(race.concurrent)
	for _, pending := range s.inflight {
		pending.delayed = false
	}
}

func (s *simulation) runActions(list []func(*simulation)) {
	for _, run := range list {
		run(s)
		s.runSteps(stepsPerAction)
	}
}

func (s *simulation) requestLowUrgencyJob() {
	s.sendCall(requester, schemas.VerbRequest, newSmallPayment("payer", schemas.UrgencyLow))
}

func (s *simulation) requestCriticalJob() {
	s.sendCall(requester, schemas.VerbRequest, newSmallPayment("payer", schemas.UrgencyCritical))
}

// newSmallPayment returns a request that most variants allow without an approval.
func newSmallPayment(to string, urgency schemas.Urgency) schemas.Request {
	return schemas.Request{To: to, Skill: oracle.SkillPay, Input: []byte(`{"amount":1}`), Urgency: urgency}
}

// createDeadlock gives two workers a job each, and has every running job request a child from the other worker.
func (s *simulation) createDeadlock() {
	for _, worker := range []string{"payer", "writer"} {
		s.startJob(newSmallPayment(worker, ""))
	}
	other := map[string]string{"payer": "writer", "writer": "payer"}
	for _, job := range s.oracle.Delegations {
		if job.Running && other[job.To] != "" {
			child := newSmallPayment(other[job.To], "")
			child.Parent = job.ID
			s.sendCall(job.To, schemas.VerbRequest, child)
		}
	}
}

// startJob sends request, and then a take by its worker.
func (s *simulation) startJob(request schemas.Request) {
	s.sendCall(requester, schemas.VerbRequest, request)
	s.runSteps(stepsPerAction)
	s.sendCall(request.To, schemas.VerbTake, schemas.Take{})
	s.runSteps(stepsPerAction)
}

// retryJobWithChild starts a job that may be retried, has it request a child and fail, and takes its second attempt.
func (s *simulation) retryJobWithChild() {
	s.startJob(schemas.Request{To: "writer", Skill: oracle.SkillWrite})
	job := s.pickDelegation(func(d *oracle.Delegation) bool { return d.Running && d.To == "writer" && d.Skill == oracle.SkillWrite })
	if job == nil {
		return
	}
	child := newSmallPayment("payer", "")
	child.Parent = job.ID
	s.childRequests[job.ID] = append(s.childRequests[job.ID], &child)
	s.sendCall(job.To, schemas.VerbRequest, child)
	s.sendCall(job.To, schemas.VerbFail, schemas.AttemptUpdate{ID: job.ID, Attempt: len(job.Workers)})
	s.runSteps(stepsPerAction)
	s.sendCall(job.To, schemas.VerbTake, schemas.Take{})
}

// declineChildAtHelper has the only worker without a fallback decline a job.
func (s *simulation) declineChildAtHelper() {
	s.startJob(newSmallPayment("payer", ""))
	s.sendCall("payer", schemas.VerbRequest, newSmallPayment("helper", ""))
	s.runSteps(stepsPerAction)
	s.sendCall("helper", schemas.VerbTake, schemas.Take{})
	s.runSteps(stepsPerAction)
	job := s.pickDelegation(func(d *oracle.Delegation) bool { return d.Running && d.To == "helper" })
	if job != nil {
		s.sendCall(job.To, schemas.VerbDecline, schemas.AttemptUpdate{ID: job.ID, Attempt: len(job.Workers)})
	}
}

func (s *simulation) applyOneSlotOrg() { s.applyOrg(getOrgVariantByName("one slot")) }

func (s *simulation) pauseRequester() {
	s.sendCall(admin, schemas.VerbPause, schemas.PauseRequest{Agent: requester})
}

func (s *simulation) pauseWorker() {
	s.sendCall(admin, schemas.VerbPause, schemas.PauseRequest{Agent: "payer"})
}

// freezeTracker delays the cascade from a parent's cancellation to its children.
func (s *simulation) freezeTracker() {
	s.freezeProcessWhere(func(p *process) bool { return p.isUp() && p.hasService(schemas.CapacityTracker) })
}

func (s *simulation) cancelParent() {
	if job := s.pickDelegation(func(c *oracle.Delegation) bool { return s.replay.state.HasOpenChildren(c.ID) }); job != nil {
		s.sendCall(admin, schemas.VerbCancel, schemas.MessageRequest{ID: job.ID})
	}
}
