package client_test

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/examples"
	"github.com/devir-dev/devir/internal/server/app"
	"github.com/devir-dev/devir/schemas"
)

// A requester delegates work to a worker, and waits for the result.
func Example() {
	connect, stop := startHiringServer()
	defer stop()
	scheduler, assistant := connect("recruitment_scheduler"), connect("HR_assistant")

	ctx, drain := context.WithCancel(context.Background())
	drained := make(chan error)
	go func() { drained <- assistant.Work(ctx, openPositions, client.WorkConfig{}) }()

	d, err := scheduler.Delegate(ctx, schemas.Request{To: "HR_assistant", Skill: "open_position", Input: jsontext.Value(`{"count": 2}`)})
	if err != nil {
		log.Panic(err)
	}
	if d, err = scheduler.Wait(ctx, d.ID); err != nil {
		log.Panic(err)
	}
	fmt.Println(d.State, d.Result)

	drain()
	if err := <-drained; err != nil {
		log.Panic(err)
	}
	// Output: completed {"postings":["JOB-001","JOB-002"]}
}

func openPositions(_ context.Context, job *client.Job) (any, error) {
	if job.Skill != "open_position" {
		return nil, client.Decline("I only open positions.")
	}
	var input struct{ Count int }
	if err := job.Bind(&input); err != nil {
		return nil, err
	}
	postings := make([]string, input.Count)
	for i := range postings {
		postings[i] = fmt.Sprintf("JOB-%03d", i+1)
	}
	return map[string][]string{"postings": postings}, nil
}

// A person receives an ask, and approves less than was requested.
func ExampleClient_Reply() {
	connect, stop := startHiringServer()
	defer stop()
	scheduler, manager, assistant := connect("recruitment_scheduler"), connect("hr_manager"), connect("HR_assistant")
	ctx := context.Background()

	pushes := mustSucceed(manager.Watch(ctx))
	mustSucceed(scheduler.Delegate(ctx, schemas.Request{To: "HR_assistant", Skill: "open_position", Input: jsontext.Value(`{"count": 8}`)}))
	ask := (<-pushes).Ask
	fmt.Println(ask.Kind, "because of:", ask.Rules[0].Name)

	mustSucceed(manager.Reply(ctx, schemas.Reply{Ask: ask.ID, Decision: schemas.Approve, Input: jsontext.Value(`{"count": 4}`)}))
	job := mustSucceed(assistant.Take(ctx, schemas.Take{Wait: schemas.Duration(time.Minute)}))
	fmt.Println(job.Input)
	// Output:
	// approval because of: Five or more positions
	// {"count":4,"title":"Engineer"}
}

// A key makes a request safe to repeat, even from a program that has restarted.
func ExampleKey() {
	connect, stop := startHiringServer()
	defer stop()
	scheduler, ctx := connect("recruitment_scheduler"), context.Background()

	request := schemas.Request{To: "HR_assistant", Skill: "open_position", Input: jsontext.Value(`{"count": 3}`)}
	first := mustSucceed(scheduler.Delegate(ctx, request, client.Key("spring-round")))
	again := mustSucceed(scheduler.Delegate(ctx, request, client.Key("spring-round")))
	fmt.Println(first.ID == again.ID)

	request.Input = jsontext.Value(`{"count": 4}`)
	_, err := scheduler.Delegate(ctx, request, client.Key("spring-round"))
	fmt.Println(client.CodeOf(err))
	// Output:
	// true
	// key_reused
}

// startHiringServer is the equivalent of `devir up --org examples/orgs/hiring`. A real program calls client.Connect.
func startHiringServer() (connect func(id string) *client.Client, stop func()) {
	ctx, data := context.Background(), mustSucceed(os.MkdirTemp("", "devir-example-"))
	server := mustSucceed(app.StartAll(ctx, app.Config{DataDir: data, Org: examples.LoadOrg("hiring"), NATSListen: "127.0.0.1:0", HTTPListen: "127.0.0.1:0"}))
	clients := []*client.Client{mustSucceed(client.Connect(client.Config{URL: server.URL(), Token: server.OperatorToken()}))}
	connect = func(id string) *client.Client {
		clients = append(clients, mustSucceed(clients[0].ConnectAs(ctx, id)))
		return clients[len(clients)-1]
	}
	return connect, func() {
		for _, c := range clients {
			c.Close()
		}
		_ = server.Close()
		_ = os.RemoveAll(data)
	}
}
