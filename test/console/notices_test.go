package console

import (
	"net/http"
	"testing"

	"github.com/devir-dev/devir/schemas"
)

func TestNoticeAfterCancellation(t *testing.T) {
	e := startServer(t)
	b := signIn(e, "manager")
	path := "/delegations/" + requestPurchase(e, "1000").ID
	first, stale := b.getPage(path), b.getPage(path)
	first.submitForm(path + "/cancel").requireText("You cancelled it")
	first.submitForm(path + "/cancel").requireText("You cancelled it")
	stale.submitForm(path + "/cancel").requirePath(path).requireText("It had already ended").requireAbsent("You cancelled it")

	completed := requestPurchase(e, "2000")
	path = "/delegations/" + completed.ID
	stale = b.getPage(path)
	approveAndComplete(e, completed)
	stale.submitForm(path+"/cancel").requirePath(path).requireText("It had already ended", "Completed")
}

func TestNoticeAfterPause(t *testing.T) {
	e := startServer(t)
	const action = "/organisation/buyer/pause"
	form := signIn(e, "manager").getPage("/organisation/buyer")
	form.submitForm(action, "resume", "1").requireText("nothing changed")
	form.submitForm(action).requireText("It takes no new jobs")
	form.submitForm(action).requireText("It was already paused")
	form.submitForm(action, "resume", "1").requireText("You lifted its pause")

	form.submitForm(action)
	_, err := e.ClientFor("director").PauseAgents(t.Context(), schemas.PauseRequest{All: true})
	e.RequireNoError(err)
	form.submitForm(action, "resume", "1").requireText("It is still paused").requireAbsent("You lifted")
}

func TestClosedAskPageShowsOnlyItsOwnOutcome(t *testing.T) {
	e := startServer(t)
	d := requestPurchase(e, "100000")
	e.AnswerAsk("manager", d, schemas.Reply{Decision: schemas.Approve, Reason: "First step"})
	second := e.WaitForAsk("director", d).ID
	_, err := e.ClientFor("clerk").CancelDelegation(t.Context(), d.ID, "")
	e.RequireNoError(err)

	b := signIn(e, "director")
	b.getPage("/asks/"+schemas.AskID(d.ID, 1)).requireText("Approved Manager", "First step")
	b.getPage("/asks/"+second).requireText("Cancelled clerk").requireAbsent("Approved", "First step")
	b.getPage("/asks/" + schemas.AskID(d.ID, 3)).requireStatus(http.StatusNotFound)
	b.getPage("/asks/" + d.ID).requireStatus(http.StatusNotFound)
}

func TestNoticeAfterRepeatedRequest(t *testing.T) {
	e := startServer(t)
	form := signIn(e, "manager").getPage(buyForm)
	form.submitForm(requestPath, "in.thing", "Desk", "in.price", "5").requireText("You sent: thing: Desk price: 5 TRY")
	form.submitForm(requestPath, "in.thing", "Desk", "in.price", "5").requireText("No second one was made")
	form.submitForm(requestPath, "in.thing", "Desk", "in.price", "6").requireStatus(http.StatusConflict).requireText("already sent something else").
		submitForm(requestPath).requireText("price: 6 TRY")
}

func TestNoticeAfterEndingUnknownSession(t *testing.T) {
	signIn(startServer(t), "manager").getPage("/account").submitForm("/signout", "session", "0123456789ab").requireText("not one of your open sessions")
}

func TestNoticeSurvivesBackgroundRefresh(t *testing.T) {
	b := signIn(startServer(t), "manager")
	form := b.getPage("/organisation/buyer")
	b.http.CheckRedirect = refuseRedirect
	form.submitForm("/organisation/buyer/pause")
	b.header.Set("Devir-Refresh", "1")
	b.getPage("/").requireAbsent("It takes no new jobs")
	b.header.Del("Devir-Refresh")
	b.getPage("/organisation/buyer").requireText("It takes no new jobs")
}
