package notifications

import (
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestSlackNotifiesDeputyAndUpdatesEscalatedAsk(t *testing.T) {
	t.Parallel()
	slack := newFakeSlack(t)
	files := servertest.EditOrgFile(t, newHiringOrg(t), assistantPolicy, "capacity: 3", "capacity: 3\napproval_timeout: 30m")
	s := startServer(t, files, slack.formatChannel("send: asks, users: {people_director: ULISTED}"))
	_, err := s.ClientFor(approver).SetDeputy(t.Context(), schemas.Deputy{ID: reader, Until: time.Now().Add(time.Hour)})
	s.RequireNoError(err)
	_, ask := s.requestApproval(`"Engineer"`)
	waitForButtons := func(member string) slackCall {
		return slack.waitForMatch(t, member+" can approve", func(c slackCall) bool {
			return c.form.Get("channel") == member && c.listButtons()[approveAction] == ask.ID
		})
	}
	messages := []slackCall{waitForButtons("UHR"), waitForButtons("UTALENT")}
	s.Clock.AdvanceTo(ask.Deadline)
	for _, message := range messages {
		expect.Contains(t, slack.waitForUpdate(message).form.Get("text"), "o longer waits for you")
	}
	expect.Contains(t, slack.waitForUpdate(messages[0]).joinText(), "moved to people_director")
	waitForButtons("ULISTED")
}

func TestEmailDeliversResultNoticeFlagAndComment(t *testing.T) {
	t.Parallel()
	server := newMailServer(t, "none")
	files := servertest.EditOrgFile(t, newHiringOrg(t), assistantPolicy, "| Five or more",
		"| One posting | open_position | `size(postings) == 1` | notify: data_controller |\n"+
			"| Spot check | open_position | `size(postings) == 1` | sample 100%: hr_manager |\n| Five or more")
	s := startServer(t, files, server.formatChannel("tls: none, send: [notices, reports]"))
	d := s.requestPositions(1, `"Engineer"`)
	s.CompleteJob(s.TakeJob(assistant), `{"postings":["JOB-001"]}`)
	expect.Contains(t, server.waitForEmail(t, "data@example.com", "Released").body, "JOB-001")
	server.waitForEmail(t, "talent@example.com", "Completed")

	_, err := s.ClientFor(scheduler).AddReportSummary(t.Context(), d.ID, "Filled within a week")
	s.RequireNoError(err)
	expect.Contains(t, server.waitForEmail(t, "talent@example.com", "Commented").body, "Filled within a week")
	s.AnswerAsk(approver, d, schemas.Reply{Decision: schemas.Reject, Reason: "Wrong grade"})
	for _, to := range []string{"talent@example.com", "hr@example.com"} {
		expect.Contains(t, server.waitForEmail(t, to, "Flagged").body, "hr_manager rejected this result after its release. Wrong grade")
	}
}
