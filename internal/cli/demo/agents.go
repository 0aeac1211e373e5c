package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/schemas"
)

// sampleRequest is a request that the simulated agents send repeatedly.
type sampleRequest struct {
	from, to, skill, input, task string
	urgency                      schemas.Urgency
	hours                        int
	// approver is the person who will be asked about it, or "".
	approver string
}

// openAskSamples is how many of sampleRequests have an open ask when Serve becomes ready.
const openAskSamples = 5

var sampleRequests = []sampleRequest{
	{from: scheduler, to: assistant, skill: "open_position", input: `{"count": 8, "title": "Support engineer"}`, approver: hrManager,
		urgency: schemas.UrgencyHigh, task: "The night shift starts in March, and needs eight people trained by then."},
	{from: scheduler, to: assistant, skill: "open_position", input: `{"count": 6, "title": "Warehouse associate"}`, approver: hrManager,
		task: "Seasonal roles for the new depot."},
	{from: assistant, to: payments, skill: "transfer_money", input: `{"amount": 48500.00, "payee": "Recruitment agency"}`, approver: financeDirector,
		task: "Placement fee for two engineers, as agreed in the contract."},
	{from: scheduler, to: database, skill: "write_report", input: `{"topic": "Offer acceptance this quarter"}`, approver: peopleDirector, hours: 2},
	{from: scheduler, to: writer, skill: "write_report", input: `{"topic": "Hiring plan for next year"}`, approver: talentLead, hours: 12},
	{from: scheduler, to: assistant, skill: "query_salary", input: `{"title": "Backend engineer"}`},
	{from: scheduler, to: assistant, skill: "open_position", input: `{"count": 2, "title": "Data analyst"}`},
	{from: scheduler, to: writer, skill: "write_report", input: `{"topic": "This week's interviews"}`, hours: 1},
	{from: scheduler, to: assistant, skill: "open_position", input: `{"count": 1, "title": "Office manager"}`},
	{from: scheduler, to: assistant, skill: "change_salary", input: `{"title": "Recruiter"}`},
	{from: scheduler, to: assistant, skill: "open_position", input: `{"count": 5, "title": "Summer intern"}`, approver: hrManager,
		urgency: schemas.UrgencyLow, task: "The university fair is next month."},
}

func (e sampleRequest) toRequest() schemas.Request {
	r := newRequest(e.to, e.skill, e.input)
	r.Task, r.Urgency, r.Parent = e.task, e.urgency, schemas.NoParent
	if e.hours > 0 {
		r.Estimate, r.Resources = new(schemas.Duration(time.Duration(e.hours)*time.Hour)), []string{"HR database"}
		if r.Urgency == "" {
			r.Urgency = schemas.UrgencyNormal
		}
	}
	return r
}

// matchesAsk reports whether an ask is about this request.
func (e sampleRequest) matchesAsk(a *schemas.Ask) bool { return render.FormatJSON(a.Input) == e.input }

const (
	// requestInterval and maxJobDuration keep workers busy enough to watch.
	requestInterval = 2 * time.Second
	maxJobDuration  = 12 * time.Second
)

// simulatedAgents sends requests and runs jobs as the organisation's agents.
type simulatedAgents struct {
	clients  map[string]*client.Client
	postings atomic.Int64
	// lookupInProgress is set while a job waits on the database, so that an absent reviewer cannot fill every slot.
	lookupInProgress atomic.Bool
}

// sendRequests cycles through sampleRequests. It skips those with an open ask, so that the number of asks is bounded.
func (o *simulatedAgents) sendRequests(ctx context.Context) error {
	for i := openAskSamples; ; i++ {
		e := sampleRequests[i%len(sampleRequests)]
		if e.approver != "" {
			asks, err := client.Collect(o.clients[e.approver].Asks(ctx), 0)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(asks, e.matchesAsk) {
				continue
			}
		}
		if _, err := o.clients[e.from].Delegate(ctx, e.toRequest()); err != nil {
			return err
		}
		if !retry.Sleep(ctx, requestInterval) {
			return context.Cause(ctx)
		}
	}
}

// jobResult has the result fields of every skill.
type jobResult struct {
	Postings []string `json:"postings,omitzero"`
	Rows     []string `json:"rows,omitzero"`
	Band     string   `json:"band,omitzero"`
	Report   string   `json:"report,omitzero"`
	Receipt  string   `json:"receipt,omitzero"`
}

// maxPostings bounds the postings that a request from the console can generate.
const maxPostings = 100

func (o *simulatedAgents) handleJob(ctx context.Context, job *client.Job) (any, error) {
	var input struct {
		Count int    `json:"count"`
		Topic string `json:"topic"`
	}
	if err := job.Bind(&input); err != nil {
		return nil, err
	}
	if job.Skill == "query_salary" {
		if err := o.requestLookup(ctx); err != nil {
			return nil, err
		}
	}
	if !retry.Sleep(ctx, maxJobDuration/4+rand.N(maxJobDuration*3/4)) {
		return nil, context.Cause(ctx)
	}
	switch job.Skill {
	case "open_position":
		postings := make([]string, min(input.Count, maxPostings))
		for i := range postings {
			postings[i] = fmt.Sprintf("JOB-%03d", o.postings.Add(1))
		}
		return jobResult{Postings: postings}, nil
	case "query_salary":
		return jobResult{Band: "B4"}, nil
	case "query_database":
		return jobResult{Rows: []string{"B3: 14 people", "B4: 9 people"}}, nil
	case "write_report":
		return jobResult{Report: input.Topic + ": on plan, with engineering two weeks behind."}, nil
	case "transfer_money":
		return jobResult{Receipt: "TR-" + job.ID[:6]}, nil
	}
	return nil, nil
}

// requestLookup sends a child request of the current job to the database agent, whose answer a person must review.
func (o *simulatedAgents) requestLookup(ctx context.Context) error {
	if !o.lookupInProgress.CompareAndSwap(false, true) {
		return nil
	}
	defer o.lookupInProgress.Store(false)
	child, err := o.clients[assistant].Delegate(ctx, newRequest(database, "query_database", `{"question": "Current salaries, by band"}`))
	if err == nil {
		_, err = o.clients[assistant].Wait(ctx, child.ID)
	}
	return err
}
