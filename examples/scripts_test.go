//go:build node

package examples_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/devir-dev/devir/examples"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func runScript(t *testing.T, command string, env ...string) (string, error) {
	words := strings.Fields(command)
	cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestScriptApprovesOnlyItsOwnRequest(t *testing.T) {
	e := servertest.New(t, examples.LoadOrg("hiring"))
	other := e.Delegate("recruitment_scheduler", "HR_assistant", "open_position", `{"count":7}`)
	out, err := runScript(t, "sh curl/hiring.sh", "DEVIR_URL="+e.HTTPURL,
		"REQUESTER="+e.GetToken("recruitment_scheduler"), "APPROVER="+e.GetToken("hr_manager"), "WORKER="+e.GetToken("HR_assistant"))
	if err != nil || !strings.Contains(out, `"state":"completed"`) {
		t.Fatalf("%v\n%s", err, out)
	}
	if state := e.GetDelegation(other.From, other.ID).State; state != schemas.AwaitingApproval {
		t.Errorf("the earlier request is %s", state)
	}
}

func TestScriptsNameMissingVariables(t *testing.T) {
	const python = "python3 -S -B python/requester.py 3"
	for _, c := range []struct{ command, env, expected string }{
		{"sh curl/hiring.sh", "", "a token of recruitment_scheduler"},
		{python, "", "Set DEVIR_TOKEN"},
		{python, "DEVIR_TOKEN=a.b DEVIR_URL=nats://127.0.0.1:4222", "set it to the HTTP address"},
	} {
		if out, err := runScript(t, c.command, strings.Fields(c.env)...); err == nil || !strings.Contains(out, c.expected) {
			t.Errorf("%s %s: %v\n%s", c.env, c.command, err, out)
		}
	}
}
