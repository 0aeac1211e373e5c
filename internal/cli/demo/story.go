// Package demo runs a scripted sequence of delegations on a server that has the hiring
// organisation in force, as its agents and people, and checks every claim that it prints.
//
// It waits on conditions and relies on no push, so it holds for one process or
// five, and through restarts of the server.
package demo

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

// The ids of the agents and people in org.yaml.
const (
	scheduler       = "recruitment_scheduler"
	assistant       = "HR_assistant"
	database        = "db_agent"
	writer          = "report_writer"
	payments        = "payments_agent"
	talentLead      = "talent_lead"
	hrManager       = "hr_manager"
	peopleDirector  = "people_director"
	dataController  = "data_controller"
	financeDirector = "finance_director"
)

var callerIDs = []string{
	scheduler, assistant, database, writer, payments,
	talentLead, hrManager, peopleDirector, dataController, financeDirector,
}

// waitTimeout bounds each wait for a condition.
const waitTimeout = 30 * time.Second

// textWidth is the column at which output wraps.
const textWidth = 94

// Config configures a run of the demo.
type Config struct {
	URL           string
	OperatorToken string
	// Out receives the text output. By default it is discarded.
	Out io.Writer
	// AfterAction, if set, is called after each command that the server has
	// acknowledged, and between finding an ask and answering it. It may restart
	// the server at the same address. Its error ends the step.
	AfterAction func(action string) error
}

// Story holds a client for each caller, and the results of the steps so far. It is not safe for concurrent use.
type Story struct {
	config  Config
	clients map[string]*client.Client
	// ctx and step are those of the running step.
	ctx  context.Context
	step int

	postings int
	requests []*schemas.Delegation
	lines    []Line
}

// Line is one line of output.
type Line struct {
	// Step counts from 1.
	Step int    `json:"step"`
	Who  string `json:"who"`
	Text string `json:"text"`
}

// Run runs every step, and returns the output.
func Run(ctx context.Context, config Config) ([]Line, error) {
	s, err := Open(ctx, config)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	for _, step := range Steps() {
		if err := s.RunStep(ctx, step); err != nil {
			return nil, err
		}
	}
	return s.lines, nil
}

// Open issues a token for each of callerIDs, and connects a client with it.
func Open(ctx context.Context, config Config) (*Story, error) {
	operator, err := client.Connect(client.Config{URL: config.URL, Token: config.OperatorToken})
	if err != nil {
		return nil, err
	}
	defer operator.Close()
	if config.Out == nil {
		config.Out = io.Discard
	}
	s := &Story{config: config, clients: map[string]*client.Client{}}
	for _, id := range callerIDs {
		c, err := operator.ConnectAs(ctx, id)
		if err != nil {
			s.Close()
			return nil, err
		}
		s.clients[id] = c
	}
	return s, nil
}

// Close closes the clients.
func (s *Story) Close() {
	for _, c := range s.clients {
		c.Close()
	}
}

// RunStep runs one step. The steps build on each other, so run them in order.
func (s *Story) RunStep(ctx context.Context, step Step) (err error) {
	s.ctx, s.step = ctx, step.Number
	defer func() {
		switch r := recover().(type) {
		case nil:
		case stepFailure:
			err = fmt.Errorf("step %d (%s): %w", step.Number, step.Title, r.error)
		default:
			panic(r)
		}
	}()
	fmt.Fprintf(s.config.Out, "\n%d. %s\n", step.Number, step.Title)
	step.run(s)
	return nil
}

// stepFailure is the panic value that unwinds a step to RunStep, so that steps need no error checks.
type stepFailure struct{ error }

func panicOnError(err error) {
	if err != nil {
		panic(stepFailure{err})
	}
}

func mustGet[T any](value T, err error) T {
	panicOnError(err)
	return value
}

// requireTrue fails the step with the formatted message unless ok.
func requireTrue(ok bool, format string, args ...any) {
	if !ok {
		panicOnError(fmt.Errorf(format, args...))
	}
}

// waitUntil polls until ready returns true.
func (s *Story) waitUntil(what string, ready func() bool) {
	for deadline := time.Now().Add(waitTimeout); !ready(); time.Sleep(5 * time.Millisecond) {
		panicOnError(s.ctx.Err())
		requireTrue(time.Now().Before(deadline), "waited %s in vain for %s", waitTimeout, what)
	}
}

// waitForItem polls a list until one of its items matches.
func (s *Story) waitForItem[T any](what string, list func() ([]T, error), matches func(T) bool) T {
	var items []T
	s.waitUntil(what, func() bool {
		items = mustGet(list())
		return slices.ContainsFunc(items, matches)
	})
	return items[slices.IndexFunc(items, matches)]
}

func (s *Story) printLine(who, format string, args ...any) {
	line := Line{Step: s.step, Who: who, Text: fmt.Sprintf(format, args...)}
	s.lines = append(s.lines, line)
	for text := render.EscapeLine(line.Text); text != ""; who = "" {
		end := len(text)
		if end > textWidth {
			end = cmp.Or(strings.LastIndexByte(text[:textWidth], ' ')+1, end)
		}
		fmt.Fprintf(s.config.Out, "   %-*s  %s\n", len(scheduler), who, strings.TrimSpace(text[:end]))
		text = text[end:]
	}
}

// printAction prints an action, and then calls Config.AfterAction.
func (s *Story) printAction(who, format string, args ...any) {
	s.printLine(who, format, args...)
	if s.config.AfterAction != nil {
		panicOnError(s.config.AfterAction(who + " " + fmt.Sprintf(format, args...)))
	}
}
