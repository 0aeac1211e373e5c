//go:build browser

package browser

import (
	"testing"

	"github.com/devir-dev/devir/schemas"
)

func TestAskPageUpdatesAfterLateResult(t *testing.T) {
	e, b := startAsManager(t)
	d := requestDesk(e)
	e.AnswerAsk("manager", d, schemas.Reply{Decision: schemas.Approve, Reason: "A smaller one", Input: []byte(`{"thing":"Desk","price":400}`)})
	job := e.TakeJob("buyer")
	e.Delegate("buyer", "courier", "deliver", `{}`, func(r *schemas.Request) { r.Parent = job.ID })
	_, err := e.ClientFor("buyer").Escalate(t.Context(), job, "The shop does not answer")
	e.RequireNoError(err)
	b.openPage("/asks/" + e.WaitForAsk("manager", d).ID)
	b.typeKeys("reason", "Checked with the shop")
	e.CompleteJob(e.TakeJob("courier"), `{}`)
	b.waitUntil("document.querySelector('#history .state-completed')")

	e.CompleteJob(job, `{"receipt":"R-77"}`)
	b.waitUntil("document.querySelector('.decision-bar > .primary:first-child')?.id == 'accept'")
	b.waitForText("A result has arrived")
	b.waitForValue("reason", "Checked with the shop")
	b.checkPage()
	b.setViewport(phone, "dark")
	b.checkPage()
	b.clickAndWait("#accept")
	e.WaitForState(d, schemas.Completed)
}
