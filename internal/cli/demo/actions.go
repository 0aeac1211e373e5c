package demo

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"slices"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

// devirName labels the output lines that describe the server's own actions.
const devirName = "Devir"

func newRequest(to, skill, input string) schemas.Request {
	return schemas.Request{To: to, Skill: skill, Input: jsontext.Value(input)}
}

func (s *Story) submitRequest(from string, r schemas.Request) *schemas.Delegation {
	d := mustGet(s.clients[from].Delegate(s.ctx, r))
	s.requests = append(s.requests, d)
	s.printAction(from, "asks %s for %s %s", r.To, r.Skill, r.Input)
	return d
}

// waitForState waits until d's requester sees it in this state, and returns what it sees.
func (s *Story) waitForState(d *schemas.Delegation, state schemas.State) *schemas.Delegation {
	s.waitUntil(fmt.Sprintf("%s to be %s", d.ID, state), func() bool {
		d = mustGet(s.clients[d.From].GetDelegation(s.ctx, d.ID))
		requireTrue(d.State == state || !d.State.IsFinal(), "%s ended as %s, not %s: %v", d.ID, d.State, state, d.Reason)
		return d.State == state
	})
	return d
}

func (s *Story) requireDenied(d *schemas.Delegation, code schemas.ReasonCode) *schemas.Delegation {
	d = s.waitForState(d, schemas.Denied)
	requireTrue(d.Reason != nil && d.Reason.Code == code, "%s was denied for %v, not for %s", d.ID, d.Reason, code)
	s.requireNoJob(d.To)
	return d
}

func requireVerdict(d *schemas.Delegation, ruling schemas.VerdictKind) *schemas.Verdict {
	requireTrue(d.Verdict != nil && d.Verdict.Kind == ruling, "the verdict on %s is %v, not %s", d.ID, d.Verdict, ruling)
	return d.Verdict
}

// formatRule names the line of policy that decided.
func formatRule(rules []schemas.Rule) string {
	requireTrue(len(rules) > 0 && rules[0].File != "" && rules[0].Line > 0, "no rule is cited with its file and line: %v", rules)
	return fmt.Sprintf("%q, %s:%d", rules[0].Name, rules[0].File, rules[0].Line)
}

// takeJob has d's worker take its next job, which must be the first attempt at d.
func (s *Story) takeJob(d *schemas.Delegation) *schemas.Delegation {
	job := mustGet(s.clients[d.To].Take(s.ctx, schemas.Take{Wait: schemas.Duration(waitTimeout)}))
	requireTrue(job != nil, "%s was given no job", d.To)
	requireTrue(job.ID == d.ID && job.Attempt == 1, "%s was given attempt %d at %s, not the first at %s", d.To, job.Attempt, job.ID, d.ID)
	s.printAction(d.To, "takes the job")
	return job
}

func (s *Story) requireNoJob(worker string) {
	job := mustGet(s.clients[worker].Take(s.ctx, schemas.Take{}))
	requireTrue(job == nil, "%s was given a job that it should not have: %+v", worker, job)
}

func (s *Story) submitResult(job *schemas.Delegation, result string) {
	d := mustGet(s.clients[job.To].Complete(s.ctx, job, jsontext.Value(result)))
	requireTrue(!d.Late, "the result of %s counted as late", job.ID)
	s.printAction(job.To, "hands in %s", result)
}

// requireCompleted waits until d's requester has exactly this result.
func (s *Story) requireCompleted(d *schemas.Delegation, result string) {
	d = s.waitForState(d, schemas.Completed)
	requireTrue(render.FormatJSON(d.Result) == render.FormatJSON(jsontext.Value(result)), "%s got %s, not %s", d.From, d.Result, result)
}

// requireResult is requireCompleted, and also prints the result.
func (s *Story) requireResult(d *schemas.Delegation, result string) {
	s.requireCompleted(d, result)
	s.printLine(d.From, "gets the result")
}

// runJob has d's worker do it, and its requester get the result.
func (s *Story) runJob(d *schemas.Delegation, result string) {
	s.submitResult(s.takeJob(d), result)
	s.requireResult(d, result)
}

// newPostings returns HR_assistant's result: one new posting for each position that the job asks for.
func (s *Story) newPostings(job *schemas.Delegation) (result string) {
	var input struct {
		Count int `json:"count"`
	}
	panicOnError(json.Unmarshal(job.Input, &input))
	postings := make([]string, input.Count)
	for i := range postings {
		s.postings++
		postings[i] = fmt.Sprintf("JOB-%03d", s.postings)
	}
	return render.FormatJSON(mustGet(json.Marshal(map[string][]string{"postings": postings})))
}

// waitForAsk waits until person has an ask of this kind about d.
func (s *Story) waitForAsk(person string, d *schemas.Delegation, kind schemas.AskKind) *schemas.Ask {
	ask := s.waitForItem(fmt.Sprintf("%s to be asked about %s", person, d.ID),
		func() ([]*schemas.Ask, error) { return client.Collect(s.clients[person].Asks(s.ctx), 0) },
		func(a *schemas.Ask) bool { return a.Delegation == d.ID })
	requireTrue(ask.Kind == kind, "%s was asked for %s, not for %s", person, ask.Kind, kind)
	requireTrue(slices.Equal(ask.WaitingFor, []string{person}), "%v can answer, not %s alone", ask.WaitingFor, person)
	return ask
}

func (s *Story) answerAsk(ask *schemas.Ask, reply schemas.Reply, narration string) {
	person := ask.WaitingFor[0]
	reply.Ask = ask.ID
	mustGet(s.clients[person].Reply(s.ctx, reply))
	s.printAction(person, "%s", narration)
}

// waitForReport waits until person has the report of d, with this summary.
func (s *Story) waitForReport(person string, d *schemas.Delegation, summary string) *schemas.Report {
	return s.waitForItem(fmt.Sprintf("%s to get the report of %s", person, d.ID),
		func() ([]*schemas.Delegation, error) {
			return client.Collect(s.clients[person].ListReports(s.ctx, schemas.ListRequest{}), 0)
		},
		func(r *schemas.Delegation) bool {
			return r.ID == d.ID && r.Report != nil && r.Report.Summary == summary
		},
	).Report
}
