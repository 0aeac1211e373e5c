package notifications

import (
	"encoding/json/jsontext"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

const (
	approveAction = "answer:approve"
	rejectAction  = "answer:reject"
)

func TestSlackButtonAnswersOnlyItsAskAsItsApprover(t *testing.T) {
	t.Parallel()
	slack := newFakeSlack(t)
	s := startServer(t, newHiringOrg(t), slack.formatChannel("send: asks"))
	d, ask := s.requestApproval(`"Engineer"`)
	otherDelegation, _ := s.requestApproval(`"Engineer"`)
	message := slack.waitForMessage(ask.ID)
	expect.Equal(t, "the recipient", message.form.Get("channel"), "UHR")
	for member, reason := range map[string]string{
		"UTALENT": "You cannot answer", "UNOBODY": "belongs to no person", "UUNCONFIRMED": "no confirmed e-mail", "UOUTSIDER": "not that of a person in this workspace",
	} {
		slack.pressButton(message, approveAction, member)
		expect.Contains(t, slack.waitForRefusal(member), reason)
	}
	s.WaitForState(d, schemas.AwaitingApproval)

	slack.pressButton(message, approveAction, "UHR")
	s.WaitForState(d, schemas.Queued)
	update := slack.waitForUpdate(message)
	expect.Contains(t, update.joinText(), "Approved by hr_manager.")
	expect.Equal(t, "the update's button count", len(update.listButtons()), 1)
	expect.Equal(t, "the update's link", update.listButtons()["open"], s.HTTPURL+"/delegations/"+d.ID)
	slack.pressButton(message, rejectAction, "UHR")
	expect.Contains(t, slack.waitForRefusal("UHR"), "already been answered")
	s.WaitForState(d, schemas.Queued)
	s.WaitForState(otherDelegation, schemas.AwaitingApproval)
}

func TestSlackUpdatesSettledAskAfterRestart(t *testing.T) {
	t.Parallel()
	slack := newFakeSlack(t)
	s := startServer(t, newHiringOrg(t), slack.formatChannel("send: asks, users: {HR_Manager: ULISTED}"))
	cancelled, first := s.requestApproval(`"Engineer"`)
	rejected, second := s.requestApproval(`"Engineer"`)
	pressed, third := s.requestApproval(`"Engineer"`)
	slack.waitForMessage(third.ID)
	before := slack.waitForConnection()
	s.Restart()
	servertest.WaitUntil(t, "Devir connects again", func() bool { return slack.waitForConnection() != before })

	_, err := s.ClientFor(scheduler).CancelDelegation(t.Context(), cancelled.ID, "")
	s.RequireNoError(err)
	s.AnswerAsk(approver, rejected, schemas.Reply{Decision: schemas.Reject})
	expect.Contains(t, slack.waitForUpdate(slack.waitForMessage(first.ID)).joinText(), "cancelled")
	expect.Contains(t, slack.waitForUpdate(slack.waitForMessage(second.ID)).joinText(), "Rejected by hr_manager.")

	// A person who is listed under users is no longer found by their address.
	slack.pressButton(slack.waitForMessage(third.ID), rejectAction, "UHR")
	expect.Contains(t, slack.waitForRefusal("UHR"), "belongs to no person")
	slack.pressButton(slack.waitForMessage(third.ID), rejectAction, "ULISTED")
	s.WaitForState(pressed, schemas.Denied)
	expect.Equal(t, "the message count", len(slack.listMatching(func(c slackCall) bool { return c.method == "chat.postMessage" })), 3)
}

func TestSlackButtonIsRefusedAfterEdit(t *testing.T) {
	t.Parallel()
	slack := newFakeSlack(t)
	files := servertest.EditOrgFile(t, newHiringOrg(t), assistantPolicy, "| Postings differ", "| Nine or more | open_position | `count >= 9` | approve: coo |\n| Postings differ")
	s := startServer(t, files, slack.formatChannel("people: hr_manager"))
	d := s.requestPositions(9, `"Engineer"`)
	old := slack.waitForMessage(s.WaitForAsk(approver, d).ID)
	s.ApproveAsk(approver, d)
	s.AnswerAsk("coo", d, schemas.Reply{Decision: schemas.Approve, Input: jsontext.Value(`{"count":90}`)})
	expect.Contains(t, slack.waitForMessage(s.WaitForAsk(approver, d).ID).joinText(), "count: 90")

	slack.pressButton(old, approveAction, "UHR")
	expect.Contains(t, slack.waitForRefusal("UHR"), "replaced")
	s.WaitForAsk(approver, d)
}

func TestSlackEscapesAgentTextAndOmitsApproveWhenTruncated(t *testing.T) {
	t.Parallel()
	slack := newFakeSlack(t)
	s := startServer(t, newHiringOrg(t), slack.formatChannel("send: asks"))
	_, short := s.requestApproval(markupJSON)
	_, long := s.requestApproval(`"` + strings.Repeat("&", 900) + `"`)

	message := slack.waitForMessage(short.ID)
	expect.Contains(t, message.joinText(), "&lt;!channel&gt; &lt;https://evil.example|click&gt; "+escapedMarkup)
	expect.NotContains(t, message.form.Get("blocks"), "mrkdwn", "shortened")
	for _, setting := range []string{"unfurl_links", "unfurl_media", "mrkdwn"} {
		expect.Equal(t, setting, message.form.Get(setting), "false")
	}
	truncated := slack.waitForMessage(long.ID)
	expect.Contains(t, truncated.form.Get("blocks"), "[shortened]", "This message is shortened")
	expect.Equal(t, "the complete message's approve button", message.listButtons()[approveAction], short.ID)
	expect.Equal(t, "the truncated message's approve button", truncated.listButtons()[approveAction], "")
	expect.Equal(t, "the truncated message's reject button", truncated.listButtons()[rejectAction], long.ID)
}

func TestSlackHonoursRateLimitAndReconnects(t *testing.T) {
	t.Parallel()
	slack := newFakeSlack(t)
	slack.rateLimitNext.Store(true)
	s := startServer(t, newHiringOrg(t), slack.formatChannel("send: asks"))
	lost := slack.waitForConnection()
	s.RequireNoError(lost.Close())
	d, ask := s.requestApproval(`"Engineer"`)
	expect.Contains(t, s.waitForFault("slack").Cause, "rate limit")
	message := slack.waitForMessage(ask.ID)
	if waited := message.receivedAt.Sub(*slack.limitedAt.Load()); waited < 2*time.Second {
		t.Fatalf("the retry came after %s", waited)
	}

	servertest.WaitUntil(t, "Devir connects again", func() bool { return slack.waitForConnection() != lost })
	slack.pressButton(message, approveAction, "UHR")
	s.WaitForState(d, schemas.Queued)
}

func TestSlackReportsRefusedAppTokenAndStillSends(t *testing.T) {
	t.Parallel()
	slack, data := newFakeSlack(t), t.TempDir()
	writeConfig(t, data, slack.formatChannel("burst: 1, reports_every: 1s"))
	writeFile(t, data, "app", "xapp-revoked")
	s := testServer{servertest.Open(t, newHiringOrg(t), data)}
	expect.Contains(t, s.waitForFault("slack").Cause, "buttons do not work", "invalid_auth")

	s.submitConcurrently(1, "change_salary", `{}`)
	slack.waitForMatch(t, "a digest comes", func(c slackCall) bool {
		return c.form.Get("channel") == "UTALENT" && strings.Contains(c.form.Get("text"), " reports: ") &&
			slices.ContainsFunc(c.blocks, func(b block) bool { return b.Text != nil && strings.HasPrefix(b.Text.Text, "Denied: change_salary") })
	})
}
