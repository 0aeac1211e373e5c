package loadgen

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/server/app"
	"github.com/devir-dev/devir/schemas"
)

// Stack is a Devir server with a requester and a worker, each on its own TCP connection with its own token.
type Stack struct {
	server    *app.App
	requester *client.Client
	request   schemas.Request
	// closers are called last to first.
	closers []func() error
}

// Start brings up a stack in the empty directory data, with capacity for inFlight concurrent delegations.
func Start(ctx context.Context, via Interface, data string, inFlight, inputSize int) (*Stack, error) {
	s := &Stack{request: schemas.Request{To: workerID, Skill: skill, Input: BuildInput(inputSize), Wait: schemas.Duration(25 * time.Second)}}
	if err := s.startComponents(ctx, via, data, inFlight); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Stack) startComponents(ctx context.Context, via Interface, data string, inFlight int) (err error) {
	files := BuildOrg(inFlight)
	if via.Worker == nil {
		url, stop, err := serveRemote()
		if err != nil {
			return err
		}
		s.closers = append(s.closers, stop)
		files["org.yaml"] = strings.Replace(files["org.yaml"], "worker: {", "worker: {a2a: {url: "+url+"}, ", 1)
	}
	if s.server, err = app.StartAll(ctx, app.Config{DataDir: data, Org: files, NATSListen: "127.0.0.1:0", HTTPListen: "127.0.0.1:0"}); err != nil {
		return err
	}
	s.closers = append(s.closers, s.server.Close)
	s.requester, err = s.connectAs(ctx, requesterID, via.Requester)
	if err != nil || via.Worker == nil {
		return err
	}
	worker, err := s.connectAs(ctx, workerID, via.Worker)
	if err != nil {
		return err
	}
	var working errgroup.Group
	ctx, drain := context.WithCancel(ctx)
	s.closers = append(s.closers, func() error { drain(); return working.Wait() })
	var placed any = jsontext.Value(result)
	working.Go(func() error {
		return worker.Work(ctx, func(context.Context, *client.Job) (any, error) { return placed, nil }, client.WorkConfig{Parallel: inFlight})
	})
	return nil
}

func (s *Stack) connectAs(ctx context.Context, id string, dial Dial) (*client.Client, error) {
	operator, err := dialNATS(ctx, s.server, s.server.OperatorToken())
	if err != nil {
		return nil, err
	}
	defer operator.Close()
	token, err := operator.IssueToken(ctx, id)
	if err != nil {
		return nil, err
	}
	c, err := dial(ctx, s.server, token.Text)
	if err == nil {
		s.closers = append(s.closers, func() error { c.Close(); return nil })
	}
	return c, err
}

// Delegate is the operation for Run: one delegation, from its request until its requester has the result.
func (s *Stack) Delegate(ctx context.Context) error {
	d, err := s.requester.Delegate(ctx, s.request)
	if err == nil && !d.State.IsFinal() {
		d, err = s.requester.Wait(ctx, d.ID)
	}
	if err == nil && d.State != schemas.Completed {
		return fmt.Errorf("delegation %s ended as %s: %v", d.ID, d.State, d.Reason)
	}
	return err
}

// Close stops the worker and the server.
func (s *Stack) Close() (err error) {
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	return err
}
