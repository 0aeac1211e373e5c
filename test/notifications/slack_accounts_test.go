package notifications

import (
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestSlackAccountsAreMappedByAddress(t *testing.T) {
	t.Parallel()
	slack := newFakeSlack(t)
	s := startServer(t, newHiringOrg(t), slack.formatChannel("send: asks, people: hr_manager, burst: 20"))
	setApproverAccount := func(account string) {
		s.ApplyOrg(servertest.EditOrgFile(t, newHiringOrg(t), "org.yaml", "hr@example.com", slackMembers[account].email))
	}
	for _, account := range []string{"USSO", "UGRID", "WORGWIDE"} {
		setApproverAccount(account)
		d, ask := s.requestApproval(`"Engineer"`)
		message := slack.waitForMessage(ask.ID)
		expect.Equal(t, "the recipient", message.form.Get("channel"), account)
		slack.pressButton(message, approveAction, account)
		s.WaitForState(d, schemas.Queued)
	}

	d, ask := s.requestApproval(`"Engineer"`)
	message := slack.waitForMessage(ask.ID)
	for account, expected := range map[string]string{
		"UOTHERGRID": "not that of a person in this workspace", "UDELETED": "not that of a person in this workspace",
		"UGUEST": "no confirmed e-mail", "UINVITED": "no confirmed e-mail",
	} {
		setApproverAccount(account)
		slack.pressButton(message, approveAction, account)
		expect.Contains(t, slack.waitForRefusal(account), expected)
	}
	expect.Equal(t, "the state", s.GetDelegation(scheduler, d.ID).State, schemas.AwaitingApproval)
}

func TestSlackOrganisationWideIDMatchesWorkspaceID(t *testing.T) {
	t.Parallel()
	slack := newFakeSlack(t)
	s := startServer(t, newHiringOrg(t), slack.formatChannel("send: asks, users: {hr_manager: WGRID}"))
	d, ask := s.requestApproval(`"Engineer"`)
	slack.pressButton(slack.waitForMessage(ask.ID), approveAction, "UGRID")
	s.WaitForState(d, schemas.Queued)
}

func TestNewChannelSendsOpenAsks(t *testing.T) {
	t.Parallel()
	slack := newFakeSlack(t)
	s := testServer{servertest.New(t, newHiringOrg(t))}
	settled, _ := s.requestApproval(`"Engineer"`)
	s.ApproveAsk(approver, settled)
	_, first := s.requestApproval(`"Engineer"`)
	_, second := s.requestApproval(`"Designer"`)
	writeConfig(t, s.DataDir, slack.formatChannel("send: asks"))
	s.Restart()
	slack.waitForMessage(first.ID)
	slack.waitForMessage(second.ID)
	s.waitUntilDrained("slack", 2)

	s.Restart()
	_, third := s.requestApproval(`"Analyst"`)
	slack.waitForMessage(third.ID)
	expect.Equal(t, "the message count", len(slack.listAll()), 3)
}
