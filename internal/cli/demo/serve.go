package demo

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/schemas"
)

// people lists everyone in org.yaml, those with most to see first.
var people = []string{hrManager, peopleDirector, financeDirector, dataController, talentLead, "coo", "internal_audit"}

const linkLifetime = schemas.Duration(24 * time.Hour)

// SignInLink is one person's link to the console.
type SignInLink struct {
	Person string `json:"person"`
	// Asks is the number of their open asks.
	Asks int    `json:"asks"`
	URL  string `json:"url"`
}

// Serve runs the steps without output, to create history, and then runs the simulated agents until ctx ends.
// It calls ready once there are asks to answer. From then on it answers none itself.
func Serve(ctx context.Context, config Config, ready func([]SignInLink) error) error {
	s, err := Open(ctx, config)
	if err != nil {
		return err
	}
	defer s.Close()
	for _, step := range append(Steps(), Step{Title: "Asks are left open", run: createOpenAsks}) {
		if err := s.RunStep(ctx, step); err != nil {
			return err
		}
	}
	seats, err := issueSignInLink(ctx, config)
	if err == nil {
		err = ready(seats)
	}
	if err != nil {
		return err
	}
	office := &simulatedAgents{clients: s.clients}
	office.postings.Store(int64(s.postings))
	abort := make(chan struct{})
	group, working := errgroup.WithContext(ctx)
	context.AfterFunc(working, func() { close(abort) })
	for _, agent := range []string{assistant, database, writer, payments} {
		group.Go(func() error { return s.clients[agent].Work(working, office.handleJob, client.WorkConfig{Abort: abort}) })
	}
	group.Go(func() error { return office.sendRequests(working) })
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func issueSignInLink(ctx context.Context, config Config) (seats []SignInLink, err error) {
	operator, err := client.Connect(client.Config{URL: config.URL, Token: config.OperatorToken})
	if err != nil {
		return nil, err
	}
	defer operator.Close()
	overview, err := operator.GetStatus(ctx)
	if err != nil {
		return nil, err
	}
	asks := map[string]int{}
	for _, load := range overview.Asks {
		asks[load.Person] = load.Open
	}
	for _, person := range people {
		link, err := operator.IssueSignInLink(ctx, person, linkLifetime)
		if err != nil {
			return nil, err
		}
		seats = append(seats, SignInLink{Person: person, Asks: asks[person], URL: link.URL})
	}
	return seats, nil
}

// createOpenAsks opens at least one ask for each approver, and one of every kind.
func createOpenAsks(s *Story) {
	refused := s.waitForAsk(hrManager, s.submitRequest(scheduler, newRequest(assistant, "open_position", `{"count": 20, "title": "Sales associate"}`)), schemas.AskApproval)
	s.answerAsk(refused, schemas.Reply{Decision: schemas.Reject, Reason: "The budget covers ten at most."}, "refuses it")

	job := s.takeJob(s.submitRequest(scheduler, newRequest(assistant, "open_position", `{"count": 3, "title": "Product designer"}`)))
	s.submitResult(job, fmt.Sprintf(`{"postings": ["JOB-%03d", "JOB-%03d"]}`, s.postings+1, s.postings+2))
	s.postings += 2
	s.waitForAsk(hrManager, job, schemas.AskReview)

	job = s.takeJob(s.submitRequest(scheduler, newRequest(assistant, "query_salary", `{"title": "Staff data scientist"}`)))
	mustGet(s.clients[assistant].Escalate(s.ctx, job, "No salary band exists for this title. Should I use the band of a principal engineer?"))
	s.waitForAsk(hrManager, job, schemas.AskStuck)

	job = s.takeJob(s.submitRequest(scheduler, newRequest(database, "query_database", `{"question": "Time to hire, by team"}`)))
	s.submitResult(job, `{"rows": ["Engineering: 41 days", "Sales: 23 days", "Support: 17 days"]}`)
	s.waitForAsk(dataController, job, schemas.AskReview)

	for _, e := range sampleRequests[:openAskSamples] {
		s.submitRequest(e.from, e.toRequest())
		s.waitForItem(e.approver+" to be asked", func() ([]*schemas.Ask, error) { return client.Collect(s.clients[e.approver].Asks(s.ctx), 0) }, e.matchesAsk)
	}
}
