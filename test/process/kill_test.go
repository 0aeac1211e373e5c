package process

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestDemoSurvivesAKillAfterEveryAction(t *testing.T) {
	t.Parallel()
	server, e := startSingleProcess(t, t.TempDir())
	runDemoWithKills(t, e, func(int) {
		server.Kill()
		server = server.Restart()
	})
}

// runDemoWithKills calls killAndRestart after each action of the demo or, with -short, after every fourth.
func runDemoWithKills(t *testing.T, e *servertest.Env, killAndRestart func(killIndex int)) {
	actionsPerKill, actionCount, killCount := 1, 0, 0
	if testing.Short() {
		actionsPerKill = 4
	}
	runDemoSteps(t, e, func(string) error {
		if actionCount%actionsPerKill == 0 {
			killAndRestart(killCount)
			killCount++
		}
		actionCount++
		return nil
	})
	if expected := expect.ScaleCount(30); killCount < expected {
		t.Fatalf("there were %d kills, expected at least %d", killCount, expected)
	}
}

func TestDemoRunsInFiveProcesses(t *testing.T) {
	t.Parallel()
	_, e := startSeparateProcesses(t)
	runDemoSteps(t, e, nil)
}

func TestDemoSurvivesAKillOfEachProcess(t *testing.T) {
	t.Parallel()
	processes, e := startSeparateProcesses(t)
	targets := append([]schemas.Service{natsServer}, schemas.Services...)
	runDemoWithKills(t, e, func(killIndex int) {
		target := targets[killIndex%len(targets)]
		processes[target].Kill()
		processes[target] = processes[target].Restart()
	})
}

// The kills come at arbitrary points, also inside commits and checkpoints.
func TestKillsUnderLoadLoseNothingAndRepeatNothing(t *testing.T) {
	t.Parallel()
	requesters, each, kills := 24, expect.ScaleCount(25), expect.ScaleCount(5)
	server, e := startSingleProcess(t, t.TempDir())
	scheduler, assistant := e.ClientFor("recruitment_scheduler"), e.ClientFor("HR_assistant")

	working, stop := context.WithCancel(t.Context())
	var worker, requests errgroup.Group
	var runs, completed atomic.Int64
	worker.Go(func() error {
		return assistant.Work(working, func(context.Context, *client.Job) (any, error) {
			runs.Add(1)
			return jsontext.Value(onePosting), nil
		}, client.WorkConfig{})
	})
	for r := range requesters {
		requests.Go(func() error {
			for i := range each {
				request := schemas.Request{To: "HR_assistant", Skill: "open_position", Input: jsontext.Value(`{"count":1}`)}
				d, err := scheduler.Delegate(t.Context(), request, client.Key(strconv.Itoa(r*each+i)))
				if err == nil {
					d, err = scheduler.Wait(t.Context(), d.ID)
				}
				if err != nil || d.State != schemas.Completed {
					return fmt.Errorf("got %+v and %w", d, err)
				}
				completed.Add(1)
			}
			return nil
		})
	}
	for kill := range kills {
		servertest.WaitUntil(t, "more work is done", func() bool { return int(completed.Load()) >= (kill+1)*requesters*each/(kills+1) })
		server.Kill()
		server = server.Restart()
	}
	e.RequireNoError(requests.Wait())
	stop()
	e.RequireNoError(worker.Wait())

	log, err := client.Collect(e.ClientFor("internal_audit").ListAuditRecords(t.Context(), schemas.ListRequest{}), 0)
	e.RequireNoError(err)
	if int(runs.Load()) != requesters*each || len(log) != requesters*each {
		t.Fatalf("%d requests led to %d runs and %d records", requesters*each, runs.Load(), len(log))
	}
	requireNoRepeatedEvents(e)
}
