package notifications

import (
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestEmailDeliversEveryTopic(t *testing.T) {
	t.Parallel()
	server := newMailServer(t, "starttls")
	s := startServer(t, newHiringOrg(t), server.formatChannel("send: [asks, reminders, notices, reports]"))

	d, ask := s.requestApproval(`"Çalışan İlişkileri Uzmanı"`)
	first := server.waitForEmail(t, "hr@example.com", "Approval needed: open_position for HR_assistant, from recruitment_scheduler")
	expect.Contains(t, first.body, s.HTTPURL+"/asks/"+ask.ID+"\r\n", ask.Question, "count: 5", "title: Çalışan İlişkileri Uzmanı", "Rule: Five or more positions", "Answer by: ")
	s.Clock.AdvanceTo(ask.Deadline.Add(-time.Hour))
	reminder := server.waitForEmail(t, "hr@example.com", "Reminder.")
	s.ApproveAsk(approver, d)
	expect.Contains(t, reminder.body, ask.ID)
	if reminder.header.Get("Message-ID") == first.header.Get("Message-ID") {
		t.Fatal("the reminder has the ask's Message-ID, so a mail client would drop it")
	}

	s.CompleteJob(s.TakeJob(assistant), `{"postings":["A","B","C","D","E"]}`)
	expect.Contains(t, server.waitForEmail(t, "talent@example.com", "Completed").body, s.HTTPURL+"/delegations/"+d.ID, `postings: ["A", "B", "C", "D", "E"]`)
	withNotice := s.requestPositions(2, `"Designer"`)
	expect.Contains(t, server.waitForEmail(t, "data@example.com", "Cleared").body, withNotice.ID, "title: Designer")
	s.waitUntilDrained("mail", 4)
	expect.Equal(t, "the e-mail count", len(server.listAll()), 4)
}

func TestEmailEscapesAgentText(t *testing.T) {
	t.Parallel()
	server := newMailServer(t, "implicit")
	s := startServer(t, newHiringOrg(t), server.formatChannel("tls: implicit"))
	s.requestApproval(markupJSON)
	s.Delegate(scheduler, "x\r\nBcc: thief@example.com", "=?utf-8?q?=E2=80=AE?=", `{}`)

	expect.Contains(t, server.waitForEmail(t, "hr@example.com", "Approval").body, escapedMarkup)
	expect.Contains(t, server.waitForEmail(t, "talent@example.com", "Denied").subject, `x\r\nBcc: thief@example.com`)
	for _, email := range server.listAll() {
		expect.NotContains(t, email.subject+email.body, "\u202e", "\u200b", "\u3164", "\nBcc")
		expect.Equal(t, "the recipient count", len(email.to), 1)
		expect.Equal(t, "the Bcc header", email.header.Get("Bcc"), "")
		expect.Contains(t, email.header.Get("Content-Type"), "text/plain")
	}
}

func TestEmailSendsNoPasswordWithoutTLS(t *testing.T) {
	t.Parallel()
	server := newMailServer(t, "none")
	s := startServer(t, newHiringOrg(t), server.formatChannel("content: true"))
	s.requestApproval(`"Engineer"`)
	expect.Contains(t, s.waitForFault("mail").Cause, "STARTTLS")
	expect.Equal(t, "the login count", server.loginCount.Load(), 0)
}

func TestEmailRejectionBlocksNoOtherMessage(t *testing.T) {
	t.Parallel()
	server := newMailServer(t, "none")
	server.unknownAddresses.Store("talent@example.com", true)
	s := startServer(t, newHiringOrg(t), server.formatChannel("tls: none"))
	denied := s.requestDenied()
	fault := s.waitForFault("mail")
	expect.Contains(t, fault.Cause, "no such mailbox")
	expect.Equal(t, "the people in the fault", strings.Join(fault.People, " "), reader)

	_, ask := s.requestApproval(`"` + spamWord + `"`)
	expect.Contains(t, server.waitForEmail(t, "hr@example.com", "Approval").body, ask.ID, "This message is shortened")

	server.unknownAddresses.Clear()
	expect.Contains(t, server.waitForEmail(t, "talent@example.com", "Denied").body, denied.ID)
	s.waitUntilDrained("mail", 2)
}

func TestStatusReportsUnreachablePerson(t *testing.T) {
	t.Parallel()
	server := newMailServer(t, "none")
	s := startServer(t, servertest.LoadExampleOrg(t, "hiring"), server.formatChannel("tls: none, content: false"), strings.Replace(server.formatChannel("people: [hr_manger]"), "mail:", "typo:", 1))
	expect.Contains(t, s.waitForFault("typo").Cause, "unknown person `hr_manger`")
	d, _ := s.requestApproval(`"Confidential"`)
	expect.Contains(t, s.waitForFault("mail").Cause, "hr_manager has no email in org.yaml")

	s.ApplyOrg(newHiringOrg(t))
	body := server.waitForEmail(t, "hr@example.com", "Approval").body
	expect.Contains(t, body, s.WaitForAsk(approver, s.WaitForState(d, schemas.AwaitingApproval)).ID)
	expect.NotContains(t, body, "Confidential", "count")
}
