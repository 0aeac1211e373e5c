package scenariotest

import (
	"fmt"

	"github.com/devir-dev/devir/services/policychecker"
)

// newChecker returns a policy-checker whose loads run at once or, while s.postponedLoads is not nil, at "loads finish".
func (s *system) newChecker() *policychecker.Checker {
	if s.postponedLoads == nil {
		return policychecker.New(s.store)
	}
	return policychecker.NewWithBackground(s.store, policychecker.Background{
		ReadArchivedSeq: func() (uint64, error) {
			meta, err := s.store.ReadMeta()
			return meta.Seq, err
		},
		Start: func(load func()) { s.postponedLoads = append(s.postponedLoads, load) },
	})
}

func (s *system) runLoadsCommand(action string) error {
	switch action {
	case "postpone":
		s.postponedLoads = []func(){}
		s.buildEngine()
	case "run", "finish":
		for _, load := range s.postponedLoads {
			load()
		}
		s.postponedLoads = s.postponedLoads[:0]
		if action == "run" {
			return nil
		}
	default:
		return fmt.Errorf("loads takes postpone, run or finish, not %q", action)
	}
	return s.runOps()
}
