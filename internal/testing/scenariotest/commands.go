package scenariotest

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// runCommand returns an error if c is malformed. An error reply to a call is output instead.
func (s *system) runCommand(c command) error {
	name, args, _ := strings.Cut(c.text, " ")
	id, rest, _ := strings.Cut(args, " ")
	if name == "commits" {
		s.printf("%v", s.commitSizes)
		return nil
	}
	s.commitSizes = nil
	switch name {
	case "policy":
		s.org.policies[id] = c.body
	case "person":
		s.org.people[id] = rest
	case "agent":
		s.org.agents[id] = rest
	case "section":
		s.org.sections[id] = rest
	case "remove":
		delete(s.org.people, id)
		delete(s.org.agents, id)
	case "apply":
		return s.applyOrg(args != "unchecked")
	case "advance", "stall", "restart":
		return s.runTimeCommand(name, args)
	case "unreachable":
		s.engine.SetUnreachable(args == "true")
		return s.runOps()
	case "standby":
		s.engine.SetStandby(args == "true")
		return s.runOps()
	case "stop", "start":
		return s.setStopped(strings.Fields(args), name == "stop")
	case "loads":
		return s.runLoadsCommand(args)
	case "checkpoint":
		return s.writeCheckpoint()
	case "append":
		return errors.Join(s.appendEvents(c.body), s.runOps())
	case "conflict":
		s.conflicting = c.body
		return s.runCall(args)
	case "repeat":
		return s.repeatCall(id, rest)
	case "state":
		s.printState(id, strings.Fields(rest))
	case "access":
		return s.printAccess(s.getID(id))
	case "timer":
		s.printf("next timer: %s", formatTime(s.engine.NextWakeTime()))
	default:
		return s.runCall(c.text)
	}
	return nil
}

// applyOrg applies s.org. Unless isChecked, a policy with errors is suspended instead of rejected.
func (s *system) applyOrg(isChecked bool) error {
	files, compile := s.org.buildFiles(), policy.CompileStored
	if isChecked {
		compile = policy.Compile
	}
	org, err := compile(files)
	if err != nil {
		return err
	}
	return s.runInTx(func(tx *engine.Tx) error {
		_, err := s.gateway.ApplyAtStart(tx, files, org)
		return err
	})
}

func (s *system) runInTx(fn func(*engine.Tx) error) error {
	var opErr error
	err := s.runOps(engine.Op{Run: func(tx *engine.Tx) func(*engine.ReadTx) {
		opErr = fn(tx)
		return nil
	}})
	return errors.Join(err, opErr)
}

func (s *system) runTimeCommand(name, durationText string) error {
	if name == "restart" && durationText == "" {
		durationText = "0s"
	}
	duration, err := time.ParseDuration(durationText)
	if err != nil {
		return err
	}
	end := s.now.Add(duration)
	if name == "advance" {
		return s.advanceTo(end)
	}
	s.now = end
	if name == "restart" {
		return s.restart()
	}
	s.engine.AddStall(duration)
	return s.runOps()
}

func (s *system) advanceTo(end time.Time) error {
	for next := s.engine.NextWakeTime(); !next.IsZero() && !next.After(end); next = s.engine.NextWakeTime() {
		s.now = next
		outputCount := len(s.output)
		err := s.runOps()
		if err != nil {
			return err
		}
		if len(s.output) > outputCount {
			s.output = slices.Insert(s.output, outputCount, "at "+formatTime(next))
		}
	}
	s.now = end
	return nil
}

func (s *system) restart() error {
	err := s.writeCheckpoint()
	if err != nil {
		return err
	}
	s.state, _, err = s.store.Load()
	if err != nil {
		return err
	}
	s.buildEngine()
	var terms []string
	for _, service := range s.engine.Services {
		terms = append(terms, fmt.Sprintf("%s %s instance: restarted", service.Name(), schemas.TermStarted))
	}
	outputCount := len(s.output)
	err = s.appendEvents(terms)
	s.output = s.output[:outputCount]
	return errors.Join(err, s.runOps())
}

func (s *system) setStopped(names []string, isStopped bool) error {
	for _, name := range names {
		if name != "all" && !slices.Contains(schemas.Services, schemas.Service(name)) {
			return fmt.Errorf("unknown service %q", name)
		}
		for _, service := range schemas.Services {
			if name == "all" || name == string(service) {
				s.stopped[service] = isStopped
			}
		}
	}
	s.buildEngine()
	return s.runOps()
}

func (s *system) repeatCall(countText, call string) error {
	count, err := strconv.Atoi(countText)
	for ; count > 0 && err == nil; count-- {
		err = s.runCall(call)
	}
	return err
}
