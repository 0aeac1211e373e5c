package process

import (
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestReportHasSpendAcrossProcesses(t *testing.T) {
	t.Parallel()
	processes, e := startSeparateProcesses(t)
	e.ApplyOrg(servertest.EditOrgFile(t, servertest.LoadExampleOrg(t, "hiring"), assistantPolicy,
		"| Five or more", "| Limit | open_position | `total(count, 30 days) > 8` | deny |\n| Five or more"))
	e.WaitForState(requestPositions(e, "2"), schemas.Queued)
	getSpend := func() *schemas.Spend {
		report, err := e.ClientFor(schemas.Operator).GetAuditReport(t.Context(), schemas.AuditReportRequest{Agent: "HR_assistant"})
		e.RequireNoError(err)
		return report.Spend
	}
	spend := getSpend()
	expect.Equal(t, "unavailable", spend.Unavailable, false)
	expect.Equal(t, "value", spend.Limits[0].Values[0], schemas.SpendValue{Value: "2", Percent: 25})
	processes[schemas.PolicyChecker].Kill()
	expect.Equal(t, "unavailable without a policy-checker", getSpend().Unavailable, true)
}
