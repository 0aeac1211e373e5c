package process

import (
	"encoding/json/jsontext"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestEditThatATotalDeniesIsRefusedAcrossProcesses(t *testing.T) {
	t.Parallel()
	_, e := startSeparateProcesses(t)
	e.ApplyOrg(servertest.EditOrgFile(t, servertest.LoadExampleOrg(t, "hiring"), assistantPolicy,
		"| Five or more", "| Limit | open_position | `total(count, 30 days) > 6` | deny |\n| Five or more"))
	d := requestPositions(e, "5")
	var approvers []string
	servertest.WaitUntil(t, "an approver is asked", func() bool {
		approvers = e.GetDelegation(d.From, d.ID).WaitingFor
		return len(approvers) > 0
	})
	askID := e.WaitForAsk(approvers[0], d).ID
	_, err := e.ClientFor(approvers[0]).Reply(t.Context(), schemas.Reply{Ask: askID, Decision: schemas.Approve, Input: jsontext.Value(`{"count":7}`)})
	e.RequireErrorCode(err, schemas.CodeBadRequest)
	expect.Contains(t, err.Error(), "Limit")
	expect.Equal(t, "the ask's id", e.WaitForAsk(approvers[0], d).ID, askID)
}
