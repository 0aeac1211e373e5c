package notifications

import (
	"net/http"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestWebhookIsSignedWithBothSecrets(t *testing.T) {
	t.Parallel()
	e := newWebhookServer(t)
	s := startServer(t, newHiringOrg(t), e.formatChannel("hook", "previous_secret: {file: former}"))
	d, ask := s.requestApproval(markupJSON)
	h := e.waitForWebhook(t, ask.ID)
	s.RequireNoError(verifySignature(h, secrets["former"]))
	expect.Equal(t, "the type", h.Type, "ask.opened")
	expect.Equal(t, "the recipient", h.Data.To.ID, approver)
	expect.Equal(t, "the URL", h.Data.URL, s.HTTPURL+"/asks/"+ask.ID)
	expect.Equal(t, "the delegation", h.Data.Ask.Delegation, d.ID)
	expect.Equal(t, "the input", string(h.Data.Ask.Input), string(ask.Input))
	expect.Equal(t, "the timestamp's offset from the ask", h.Timestamp.Sub(ask.AskedAt), 0)
}

func TestWebhookReportOmitsWithheldResult(t *testing.T) {
	t.Parallel()
	e := newWebhookServer(t)
	s := startServer(t, newHiringOrg(t), e.formatChannel("hook", "content: true"))
	d := s.requestPositions(3, `"Engineer"`)
	s.CompleteJob(s.TakeJob(assistant), `{"postings":["WITHHELD"]}`)
	expect.Contains(t, string(e.waitForWebhook(t, s.WaitForAsk(approver, d).ID).body), "WITHHELD")

	s.AnswerAsk(approver, d, schemas.Reply{Decision: schemas.Reject})
	report := e.waitForWebhook(t, d.ID)
	expect.NotContains(t, string(report.body), "WITHHELD")
	expect.Equal(t, "the recipient", report.Data.To.ID, reader)
	expect.Equal(t, "the state", report.Data.Delegation.State, schemas.Failed)
}

func TestWebhookNotifiesResponsiblePersonOfPause(t *testing.T) {
	t.Parallel()
	e := newWebhookServer(t)
	files := servertest.EditOrgFile(t, newHiringOrg(t), assistantPolicy, "| Five or more", "| Runaway | open_position | `count == 77` | pause |\n| Five or more")
	s := startServer(t, files, e.formatChannel("hook", "content: true"))
	d := s.requestPositions(77, `"Engineer"`)
	notice := e.waitForMatch(t, "the notice of the pause arrives", func(h webhookRequest) bool { return h.Type == "delegation.notice" })
	expect.Equal(t, "the recipient", notice.Data.To.ID, reader)
	expect.Equal(t, "the delegation", notice.Data.Delegation.ID, d.ID)
	expect.Contains(t, string(notice.body), "Paused: "+scheduler+`, by the rule \"Runaway\"`)
}

func TestWebhookHonoursRetryAfterAndKeepsMessageID(t *testing.T) {
	t.Parallel()
	e := newWebhookServer(t)
	e.setResponder(func(w http.ResponseWriter, r *http.Request, h webhookRequest) bool {
		e.setResponder(nil)
		w.Header().Set("Retry-After", "2")
		return respondWithStatus(http.StatusTooManyRequests)(w, r, h)
	})
	s := startServer(t, newHiringOrg(t), e.formatChannel("hook", "content: true"))
	_, ask := s.requestApproval(`"Engineer"`)
	expect.Contains(t, s.waitForFault("hook").Cause, "429")
	denied := s.requestDenied()

	refused, retried, other := e.attempts.listAll()[0], e.waitForWebhook(t, ask.ID), e.waitForWebhook(t, denied.ID)
	expect.Equal(t, "the retry's id", retried.messageID(), refused.messageID())
	for _, later := range []webhookRequest{retried, other} {
		if delay := later.receivedAt.Sub(refused.receivedAt); delay < 2*time.Second {
			t.Fatalf("%s arrived %s after the 429, expected at least 2s", later.messageID(), delay)
		}
	}
	s.waitUntilDrained("hook", 2)
}

func TestWebhookFailureBlocksNoOtherChannelOrRecipient(t *testing.T) {
	t.Parallel()
	hanging, redirecting, gone, redirectTarget := newWebhookServer(t), newWebhookServer(t), newWebhookServer(t), newWebhookServer(t)
	release := make(chan struct{})
	defer close(release)
	hanging.setResponder(func(_ http.ResponseWriter, _ *http.Request, h webhookRequest) bool {
		if h.Data.To.ID == reader {
			<-release
		}
		return true
	})
	redirecting.setResponder(func(w http.ResponseWriter, r *http.Request, _ webhookRequest) bool {
		http.Redirect(w, r, redirectTarget.url, http.StatusTemporaryRedirect)
		return false
	})
	gone.setResponder(respondWithStatus(http.StatusGone))
	s := startServer(t, newHiringOrg(t), hanging.formatChannel("hanging", "burst: 5"), redirecting.formatChannel("moved", "burst: 5"), gone.formatChannel("ended", "burst: 5"))
	hanging.attempts.waitForMatch(t, "the report hangs", matchSubject(s.requestDenied().ID))
	expect.Contains(t, s.waitForFault("moved").Cause, "307")
	expect.Contains(t, s.waitForFault("ended").Cause, "410 Gone")

	_, ask := s.requestApproval(`"Engineer"`)
	hanging.waitForWebhook(t, ask.ID)
	s.waitForChannel("ended", "keeps what it owes", func(c schemas.ChannelStatus) bool { return c.Waiting == 2 })
	expect.Equal(t, "the attempts at the redirect's target", len(redirectTarget.attempts.listAll()), 0)
	expect.Equal(t, "the attempts at the gone endpoint", len(gone.attempts.listAll()), 1)
}
