package state_test

import (
	"testing"

	"github.com/devir-dev/devir/internal/testing/scenariotest"
)

func TestScenarioFiles(t *testing.T) { scenariotest.RunFiles(t) }
