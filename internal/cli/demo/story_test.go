package demo_test

import (
	"strings"
	"testing"

	"github.com/devir-dev/devir/examples"
	"github.com/devir-dev/devir/internal/cli/demo"
	"github.com/devir-dev/devir/internal/testing/servertest"
)

func TestStory(t *testing.T) {
	t.Parallel()
	server := servertest.New(t, examples.LoadOrg("hiring"))
	story, err := demo.Open(t.Context(), demo.Config{URL: server.App.URL(), OperatorToken: server.App.OperatorToken(), Out: t.Output()})
	if err != nil {
		t.Fatal(err)
	}
	defer story.Close()
	for _, step := range demo.Steps() {
		// Later steps build on this one, so it runs even if -run leaves its subtest out.
		err := story.RunStep(t.Context(), step)
		t.Run(step.Title, func(t *testing.T) {
			if err != nil {
				t.Error(err)
			}
		})
		if err != nil {
			t.FailNow()
		}
	}
}

func TestStorySurvivesRestarts(t *testing.T) {
	t.Parallel()
	server := servertest.New(t, examples.LoadOrg("hiring"))
	restarts := 0
	restart := func(action string) error {
		if strings.HasPrefix(action, "Devir asks hr_manager") || strings.HasPrefix(action, "Devir rates the risk") {
			server.Restart()
			restarts++
		}
		return nil
	}
	if _, err := demo.Run(t.Context(), demo.Config{URL: server.App.URL(), OperatorToken: server.App.OperatorToken(), AfterAction: restart}); err != nil {
		t.Fatal(err)
	}
	if restarts != 2 {
		t.Errorf("the server restarted %d times, expected 2", restarts)
	}
}

func TestStoryNoticesAWeakerPolicy(t *testing.T) {
	t.Parallel()
	const path = "agents/HR_assistant/policy.md"
	org := examples.LoadOrg("hiring")
	org[path] = strings.Replace(org[path], "capacity: 3", "capacity: 4", 1)
	server := servertest.New(t, org)
	_, err := demo.Run(t.Context(), demo.Config{URL: server.App.URL(), OperatorToken: server.App.OperatorToken()})
	if err == nil || !strings.HasPrefix(err.Error(), "step 7") {
		t.Errorf("got %v, expected step 7 to fail", err)
	}
}
