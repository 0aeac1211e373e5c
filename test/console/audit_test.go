package console

import (
	"encoding/json/jsontext"
	"testing"

	"github.com/devir-dev/devir/schemas"
)

func TestAuditPageShowsEditAndReview(t *testing.T) {
	e := startServer(t)
	d := requestPurchase(e, "9000")
	e.AnswerAsk("manager", d, schemas.Reply{Decision: schemas.Approve, Input: jsontext.Value(`{"thing":"<b>Desk","price":400}`)})
	e.CompleteJob(e.TakeJob("buyer"), `{"receipt":"too long"}`)
	e.ApproveAsk("manager", d)
	e.WaitForState(d, schemas.Completed)

	b := signIn(e, "manager")
	b.getPage("/audit").requireText("Approval: Approved, Edited · Manager", "9000 → 400", "Desk → <b>Desk", "Review: Approved · Manager", "Dear", "No receipt")
	b.getPage("/audit/log.csv").requireText(",manager,manager,", `""from"":9000,""to"":400`)
}

func TestAuditReviewShowsEveryOutcomeAndCountsOmittedCases(t *testing.T) {
	e := startServer(t)
	for range schemas.MaxFindings + 4 {
		d := requestPurchase(e, "1000")
		_, err := e.ClientFor("clerk").CancelDelegation(t.Context(), d.ID, "")
		e.RequireNoError(err)
		e.WaitForState(d, schemas.Cancelled)
	}
	requestPurchase(e, "1000")
	signIn(e, "manager").getPage("/audit?agent=buyer").requireText("Awaiting approval 1", "Cancelled 24", "4 more", "Failed 0", "Expired 0", "Declined 0")
}
