package examples_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/devir-dev/devir/examples"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestExamplesRunAgainstServer(t *testing.T) {
	bin := t.TempDir()
	if out, err := exec.Command("go", "build", "-o", bin, "./agent", "./approver", "./auditor").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	server := servertest.New(t, examples.LoadOrg("hiring"))
	run := func(program, token, stdin string) string {
		cmd := exec.CommandContext(t.Context(), filepath.Join(bin, program))
		cmd.Env = append(os.Environ(), "DEVIR_URL="+server.App.URL(), "DEVIR_TOKEN="+token)
		cmd.Stdin = strings.NewReader(stdin)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", program, err, out)
		}
		return string(out)
	}

	id, state, _ := strings.Cut(run("agent", server.GetToken("recruitment_scheduler"), ""), " ")
	if state != "awaiting_approval\n" {
		t.Fatalf("the agent's request is %q", state)
	}
	if out := run("approver", server.GetToken("hr_manager"), "approve\n"); !strings.HasSuffix(out, id+" queued\n") {
		t.Fatalf("the approver printed %q", out)
	}
	replay, err := server.ClientFor(schemas.Operator).IssueReplayToken(t.Context(), "internal_audit")
	if err != nil {
		t.Fatal(err)
	}
	expect.Contains(t, run("auditor", replay.Text, ""), "devir.approval.granted.v1 "+id)
}
