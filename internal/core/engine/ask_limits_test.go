package engine

import (
	"testing"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func TestCheckAskUsageEnforcesEachLimit(t *testing.T) {
	request := &state.Request{From: "clerk", Task: "12345"}
	for name, c := range map[string]struct {
		usage                 state.AskUsage
		isException, exceeded bool
	}{
		"last exception":                 {state.AskUsage{ExceptionCount: schemas.MaxOpenExceptions - 1}, true, false},
		"one exception too many":         {state.AskUsage{ExceptionCount: schemas.MaxOpenExceptions}, true, true},
		"approval beside the exceptions": {state.AskUsage{ExceptionCount: schemas.MaxOpenExceptions}, false, false},
		"last ask":                       {state.AskUsage{Count: schemas.MaxOpenAsks - 1}, false, false},
		"one ask too many":               {state.AskUsage{Count: schemas.MaxOpenAsks}, false, true},
		"last byte":                      {state.AskUsage{Bytes: schemas.MaxOpenAskBytes - 5}, false, false},
		"one byte too many":              {state.AskUsage{Bytes: schemas.MaxOpenAskBytes - 4}, false, true},
	} {
		_, exceeded := checkAskUsage(c.usage, request, c.isException)
		expect.Equal(t, name, exceeded, c.exceeded)
	}
}
