package demo

import (
	"slices"
	"strings"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

// Step is one part of the demo.
type Step struct {
	Number int
	Title  string
	run    func(*Story)
}

// Steps lists the steps in order.
func Steps() []Step {
	return []Step{
		{1, "Routine work needs no person", runRoutineStep},
		{2, "A larger request waits for approval", runApprovalStep},
		{3, "Some work is forbidden", runProhibitionStep},
		{4, "Work outside an agent's skills goes to the common manager", runExceptionsStep},
		{5, "A result is held for review", runReviewStep},
		{6, "High risk needs a named approver", runRiskStep},
		{7, "A full agent's work waits for a slot", runCapacityStep},
		{8, "Incomplete and misdirected requests are refused", runRefusalsStep},
		{9, "Everything is on record", runAuditLogStep},
	}
}

var approveReply = schemas.Reply{Decision: schemas.Approve}

func runRoutineStep(s *Story) {
	d := s.submitRequest(scheduler, newRequest(assistant, "open_position", `{"count": 3}`))
	requireVerdict(s.waitForState(d, schemas.Queued), schemas.VerdictAllow)
	s.printLine(devirName, "allows it")
	job := s.takeJob(d)
	s.submitResult(job, s.newPostings(job))
	s.requireResult(d, `{"postings": ["JOB-001", "JOB-002", "JOB-003"]}`)

	report := s.waitForReport(talentLead, d, "")
	requireTrue(report.InNameOf == scheduler, "the report came in the name of %s", report.InNameOf)
	s.printLine(talentLead, "gets the report, in the name of %s", report.InNameOf)
	const summary = "Three engineering roles are posted."
	mustGet(s.clients[scheduler].AddReportSummary(s.ctx, d.ID, summary))
	s.printAction(scheduler, "adds its own summary: %q", summary)
	s.waitForReport(talentLead, d, summary)
}

func runApprovalStep(s *Story) {
	d := s.submitRequest(scheduler, newRequest(assistant, "open_position", `{"count": 5}`))
	ask := s.waitForAsk(hrManager, d, schemas.AskApproval)
	s.printAction(devirName, "asks %s: %s", hrManager, formatRule(ask.Rules))

	s.requireNoJob(assistant)
	_, err := s.clients[assistant].GetDelegation(s.ctx, d.ID)
	requireTrue(client.CodeOf(err) == schemas.CodeNotFound, "%s can read the request before its approval (%v)", assistant, err)
	s.printLine(assistant, "has no job, and cannot even see the request")

	s.answerAsk(ask, approveReply, "approves")
	job := s.takeJob(d)
	result := s.newPostings(job)
	s.submitResult(job, result)
	s.requireResult(d, result)
}

func runProhibitionStep(s *Story) {
	d := s.submitRequest(scheduler, newRequest(assistant, "change_salary", `{"title": "Engineer"}`))
	d = s.requireDenied(d, schemas.ReasonProhibited)
	s.printLine(devirName, "denies it: %s", formatRule(requireVerdict(d, schemas.VerdictDeny).Rules))
}

func runExceptionsStep(s *Story) {
	const result = `{"report": "Eight roles are open."}`
	d, ask := askForReport(s, "Hiring this quarter")
	s.answerAsk(ask, approveReply, "allows it this once")
	s.submitResult(s.takeJob(d), result)
	s.answerAsk(s.waitForAsk(dataController, d, schemas.AskReview), approveReply, "passes it: even an exception is reviewed")
	s.requireResult(d, result)

	d, ask = askForReport(s, "Hiring by team")
	s.answerAsk(ask, schemas.Reply{Decision: schemas.Redirect, To: writer}, "redirects it to "+writer)
	d = s.waitForState(d, schemas.Queued)
	requireTrue(d.To == writer, "the redirected request is queued at %s", d.To)
	s.runJob(d, `{"report": "All eight are in engineering."}`)

	d, ask = askForReport(s, "Hiring next year")
	s.answerAsk(ask, schemas.Reply{Decision: schemas.Reject, Reason: "Two reports are enough."}, "refuses it")
	s.requireDenied(d, schemas.ReasonRejected)
}

func askForReport(s *Story, topic string) (*schemas.Delegation, *schemas.Ask) {
	r := newRequest(database, "write_report", `{"topic": "`+topic+`"}`)
	r.Urgency, r.Estimate, r.Resources = schemas.UrgencyNormal, new(schemas.Duration(2*time.Hour)), []string{"HR database"}
	d := s.submitRequest(scheduler, r)
	ask := s.waitForAsk(peopleDirector, d, schemas.AskException)
	s.requireNoJob(database)
	s.printAction(devirName, "asks %s, who is above both: %s may not write reports", peopleDirector, database)
	return d, ask
}

func runReviewStep(s *Story) {
	const result = `{"rows": ["Engineering: 8"]}`
	d := s.submitRequest(scheduler, newRequest(database, "query_database", `{"question": "Open positions by team"}`))
	s.submitResult(s.takeJob(d), result)
	ask := s.waitForAsk(dataController, d, schemas.AskReview)
	requireTrue(render.FormatJSON(ask.Result) == result, "%s is shown %s", dataController, ask.Result)
	held := s.waitForState(d, schemas.InReview)
	requireTrue(held.Result == nil, "%s sees %s before the review", scheduler, held.Result)
	s.printAction(devirName, "withholds it from %s: %s", scheduler, formatRule(ask.Rules))

	s.answerAsk(ask, approveReply, "reads the result, and passes it")
	s.requireResult(d, result)
}

func runRiskStep(s *Story) {
	d := s.submitRequest(assistant, newRequest(payments, "transfer_money", `{"amount": 15000.50, "payee": "Agency"}`))
	ask := s.waitForAsk(financeDirector, d, schemas.AskApproval)
	requireTrue(ask.Risk == schemas.RiskHigh, "the transfer's risk is %q", ask.Risk)
	s.requireNoJob(payments)
	s.printAction(devirName, "rates the risk %s, and asks %s", ask.Risk, financeDirector)
	s.answerAsk(ask, approveReply, "approves")
	s.runJob(d, `{"receipt": "TR-0001"}`)
}

func runCapacityStep(s *Story) {
	const slots = 3
	onePosition := newRequest(assistant, "open_position", `{"count": 1}`)
	var jobs []*schemas.Delegation
	for range slots {
		jobs = append(jobs, s.takeJob(s.submitRequest(scheduler, onePosition)))
	}
	fourth := s.submitRequest(scheduler, onePosition)
	s.waitForState(fourth, schemas.Queued)
	s.requireNoJob(assistant)
	s.printLine(devirName, "keeps the fourth queued: all %d slots of %s are in use", slots, assistant)

	for i := range slots + 1 {
		result := s.newPostings(jobs[i])
		s.submitResult(jobs[i], result)
		s.requireCompleted(jobs[i], result)
		if i == 0 {
			s.printLine(devirName, "gives the free slot to the fourth")
			jobs = append(jobs, s.takeJob(fourth))
		}
	}
}

func runRefusalsStep(s *Story) {
	refused := func(r schemas.Request, code schemas.ReasonCode, mentions ...string) {
		message := s.requireDenied(s.submitRequest(scheduler, r), code).Reason.Message
		for _, word := range mentions {
			requireTrue(strings.Contains(message, word), "the reason does not name %s: %s", word, message)
		}
		s.printLine(devirName, "refuses it: %s", message)
	}
	refused(newRequest(writer, "write_report", `{"topic": "Hiring"}`), schemas.ReasonInvalid, "urgency", "estimate", "resources")
	refused(newRequest(payments, "transfer_money", `{"amount": 100, "payee": "Agency"}`), schemas.ReasonNotInList, assistant, database, writer)
}

func runAuditLogStep(s *Story) {
	list := schemas.ListRequest{Agent: assistant}
	rows := [][]string{{"   TIME", "REQUESTER", "WORKER", "SKILL", "POLICY CHECK", "RESULT", "RECORDED BY", "OBSERVER"}}
	for _, d := range s.requests {
		if d.From != assistant && d.To != assistant {
			continue
		}
		r := s.waitForItem("the record of "+d.ID,
			func() ([]*schemas.AuditRecord, error) {
				return client.Collect(s.clients[hrManager].ListAuditRecords(s.ctx, list), 0)
			},
			func(r *schemas.AuditRecord) bool { return r.Delegation == d.ID })
		checkRecord(r, mustGet(s.clients[d.From].GetDelegation(s.ctx, d.ID)))
		ruling, _, _ := strings.Cut(r.PolicyCheck, ";")
		rows = append(rows, []string{
			"   " + r.Time.Local().Format(time.TimeOnly), r.From, r.To, r.Skill, ruling, string(r.State), r.RecordedBy, r.Observer,
		})
	}
	s.printLine(hrManager, "reads the log of %s: %d delegations", assistant, len(rows)-1)
	render.WriteTable(s.config.Out, append([][]string{nil}, rows...))
}

func checkRecord(r *schemas.AuditRecord, d *schemas.Delegation) {
	requireTrue(r.From == d.From && r.To == d.To && r.Skill == d.Skill && r.State == d.State, "the record %+v differs from %+v", r, d)
	requireTrue(!r.Time.IsZero() && !slices.Contains([]string{r.PolicyCheck, r.RecordedBy, r.Observer}, ""), "the record %+v is incomplete", r)
	if d.State == schemas.Completed && d.To == assistant {
		requireTrue(render.FormatJSON(r.Result) == render.FormatJSON(d.Result), "the record has the result %s, not %s", r.Result, d.Result)
		requireTrue(r.RecordedBy == assistant && r.Observer == hrManager, "%s recorded it and %s observes it", r.RecordedBy, r.Observer)
	}
}
