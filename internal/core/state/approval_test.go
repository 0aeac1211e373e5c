package state

import (
	"fmt"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func TestAllowedDecisionsOmitRedirectForInProcessJob(t *testing.T) {
	d := Delegation{Request: &Request{}, Job: &Job{}}
	d.Approval.Cause = schemas.CausePolicy
	d.Request.Execution.Worker = "shell"
	expect.Equal(t, "the decisions of an in-process job", fmt.Sprint(d.AllowedDecisions()), "[approve reject]")
	d.Request.Execution.Worker = ""
	expect.Equal(t, "the decisions of another job", fmt.Sprint(d.AllowedDecisions()), "[approve reject redirect]")
}
