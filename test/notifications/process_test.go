//go:build unix

package notifications

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func writeOrgDir(t *testing.T) string {
	dir := t.TempDir()
	for name, text := range newHiringOrg(t) {
		writeFile(t, dir, name, text)
	}
	return dir
}

func TestNotifierRepeatsOnlyInFlightAttemptAfterKill(t *testing.T) {
	t.Parallel()
	e, mail, data, httpAddress := newWebhookServer(t), newMailServer(t, "starttls"), t.TempDir(), proctest.FindFreeAddress(t)
	writeConfig(t, data, e.formatChannel("hook", "burst: 5"), mail.formatChannel("send: asks"))
	writeFile(t, data, "password", "not-the-password")
	server := proctest.StartAndWaitReady(t, proctest.Devir, "up", "--org", writeOrgDir(t), "--data", data, "--nats-listen", proctest.FindFreeAddress(t), "--http-listen", httpAddress)
	s := testServer{servertest.Attach(t, data)}
	early := s.requestDenied()
	s.waitUntilDrained("hook", 1)
	e.setResponder(neverRespond)
	_, ask := s.requestApproval(`"Confidential"`)
	inFlight := e.attempts.waitForMatch(t, "the ask is being sent", matchSubject(ask.ID))
	s.waitForFault("mail")
	status := proctest.RunDevir(t, 0, "status", "--data", data)
	expect.Contains(t, status, "FAILING: the channel mail for hr_manager since ", "AUTH failed", "[secret]")
	expect.Contains(t, readMetrics(t, "http://"+httpAddress), `devir_notification_channels_failing{type="email"} 1`, `devir_notifications_waiting{type="email"} 1`, `devir_notifications_sent_total{type="webhook"} 1`)
	last := s.requestDenied()
	server.Kill()

	e.setResponder(nil)
	writeFile(t, data, "password", secrets["password"])
	restarted := server.Restart()
	s.CloseClients()
	expect.Contains(t, mail.waitForEmail(t, "hr@example.com", "Approval").body, "http://"+httpAddress+"/asks/"+ask.ID)
	e.waitForWebhook(t, last.ID)
	s.waitUntilDrained("hook", 2)
	expect.Equal(t, "the id of the repeated message", e.waitForWebhook(t, ask.ID).messageID(), inFlight.messageID())
	expect.Equal(t, "the messages for the first report", len(e.listMatching(matchSubject(early.ID))), 1)
	expect.Equal(t, "the message count", len(e.listAll()), 3)
	output := status + server.Output() + restarted.Output()
	expect.NotContains(t, output, "Confidential")
	for _, stored := range s.ReadEvents() {
		output += string(stored.Bytes)
	}
	expect.NotContains(t, output, "not-the-password", secrets["password"], secrets["signing"])
}

func TestNotifierFailoverFencesPreviousLeader(t *testing.T) {
	t.Parallel()
	e, data := newWebhookServer(t), t.TempDir()
	proctest.RunDevir(t, 0, "setup", "--data", data, "--nats-listen", proctest.FindFreeAddress(t))
	writeConfig(t, data, e.formatChannel("hook", "burst: 5"))
	proctest.StartAndWaitReady(t, proctest.NATSServer, "-c", data+"/nats-server.conf")
	for _, service := range []schemas.Service{schemas.PolicyChecker, schemas.ApprovalRouter} {
		proctest.StartAndWaitReady(t, proctest.Devir, "run", string(service), "--data", data)
	}
	gateway := func(name string) (*proctest.Process, string) {
		httpAddress := proctest.FindFreeAddress(t)
		return proctest.StartAndWaitReady(t, proctest.Devir, "run", "gateway", "--data", data, "--instance", name, "--http-listen", httpAddress), "http://" + httpAddress
	}
	first, firstURL := gateway("a")
	second, secondURL := gateway("b")
	proctest.RunDevir(t, 0, "apply", writeOrgDir(t), "--data", data)
	s := testServer{servertest.Attach(t, data)}
	s.GetToken(scheduler)
	s.GetToken(approver)
	// ask uses only the gateway at url, since the other may be suspended or killed.
	ask := func(url string) string {
		s.CloseClients()
		s.HTTPURL, s.ConnectFunc = url, s.ConnectHTTP
		_, ask := s.requestApproval(`"Engineer"`)
		return ask.ID
	}

	e.setResponder(respondWithStatus(http.StatusBadGateway))
	pendingID := ask(secondURL)
	refused := e.attempts.waitForMatch(t, "the first gateway tries", matchSubject(pendingID))
	expect.Contains(t, refused.Data.URL, firstURL)
	expect.Contains(t, s.waitForFault("hook").Cause, "502")
	first.Signal(syscall.SIGSTOP)
	servertest.WaitUntil(t, "the second gateway takes over", func() bool { return strings.Contains(second.Output(), "delivering notifications") })
	e.setResponder(nil)
	duringFailoverID := ask(secondURL)
	e.waitForWebhook(t, duringFailoverID)

	first.Signal(syscall.SIGCONT)
	servertest.WaitUntil(t, "the first gateway becomes a standby", func() bool { return strings.Contains(first.Output(), "another gateway delivers") })
	s.waitUntilDrained("hook", 2)
	second.Kill()
	after := ask(firstURL)
	expect.Contains(t, e.waitForWebhook(t, after).Data.URL, firstURL)
	// The first gateway may have been frozen in the middle of an attempt, which it then finishes under the same id.
	others := e.listMatching(func(h webhookRequest) bool { return h.messageID() != refused.messageID() })
	expect.Equal(t, "the count of other messages", len(others), 2)
	expect.Equal(t, "the subject of the first of them", others[0].Data.ID, duringFailoverID)
	expect.Equal(t, "the id of the retried message", e.waitForWebhook(t, pendingID).messageID(), refused.messageID())
}

func TestStatusChannelsValidatesConfigAndSendsTests(t *testing.T) {
	t.Parallel()
	e, mail, slack, data := newWebhookServer(t), newMailServer(t, "starttls"), newFakeSlack(t), t.TempDir()
	writeConfig(t, data, e.formatChannel("hook", "burst: 5"), mail.formatChannel("send: asks"), slack.formatChannel("people: hr_manager"))
	channels := func(status int, args ...string) string {
		return proctest.RunDevir(t, status, append([]string{"status", "channels", "--data", data}, args...)...)
	}
	expect.Contains(t, channels(0), "webhook", mail.address, "hr_manager")
	expect.NotContains(t, channels(0, "--json"), secrets["password"], secrets["bot"], secrets["signing"])
	expect.Contains(t, channels(0, "--try", "hook"), "accepted the test message")
	channels(0, "--try", "mail", "--to", "ops@example.com")
	channels(0, "--try", "slack", "--to", "hr@example.com")
	expect.Equal(t, "the webhook's type", e.listAll()[0].Type, "test")
	expect.Equal(t, "the e-mail's recipient", mail.listAll()[0].to[0], "ops@example.com")
	expect.Equal(t, "the Slack recipient", slack.listAll()[0].form.Get("channel"), "UHR")
	expect.Contains(t, channels(1, "--try", "slack", "--to", "ops@example.com"), "no Slack account")
	expect.Contains(t, channels(1, "--try", "email"), "did you mean `mail`?")

	writeConfig(t, data, e.formatChannel("hook", "brust: 5"))
	expect.Contains(t, proctest.RunDevir(t, 1, "up", "--data", data, "--nats-listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0"), "notifications.yaml:2: unknown key `brust`")
}
