package notifications

import (
	"encoding/json/jsontext"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/notifier"
)

// submitConcurrently submits requestsPerCaller requests from each of 50 goroutines.
func (s testServer) submitConcurrently(requestsPerCaller int, skill, input string) {
	requester := s.ClientFor(scheduler)
	var all sync.WaitGroup
	for range 50 {
		all.Go(func() {
			for range requestsPerCaller {
				if _, err := requester.Delegate(s.T.Context(), schemas.Request{To: assistant, Skill: skill, Input: jsontext.Value(input)}); err != nil {
					s.T.Error(err)
				}
			}
		})
	}
	all.Wait()
}

func (s testServer) readOutbox(key string) string {
	js, err := jetstream.New(s.ConnectInternal(natsserver.ServiceUser))
	s.RequireNoError(err)
	kv, err := js.KeyValue(s.T.Context(), notifier.Bucket)
	s.RequireNoError(err)
	entry, err := kv.Get(s.T.Context(), key)
	s.RequireNoError(err)
	return string(entry.Value())
}

func TestOutboxStaysSmallAndCountsEveryReportDuringOutage(t *testing.T) {
	t.Parallel()
	e := newWebhookServer(t)
	e.setResponder(respondWithStatus(http.StatusBadGateway))
	s := startServer(t, newHiringOrg(t), e.formatChannel("hook", "burst: 3, reports_every: 100ms"))
	s.submitConcurrently(20, "change_salary", `{"title":"Confidential"}`)
	s.waitForChannel("hook", "has every report waiting", func(c schemas.ChannelStatus) bool { return c.Waiting == 1000 })

	s.Restart()
	outbox := s.readOutbox("webhook.hook")
	expect.NotContains(t, outbox, "Confidential", secrets["signing"], e.url)
	if len(outbox) > 10_000 {
		t.Fatalf("the outbox has %d bytes, expected at most 10,000", len(outbox))
	}
	e.setResponder(nil)
	s.waitUntilDrained("hook", 1)
	reportedCount := 0
	for _, h := range e.listAll() {
		reportedCount++
		if h.Data.Digest != nil {
			reportedCount += h.Data.Digest.Counts["denied"] - 1
		}
	}
	expect.Equal(t, "the reports in all messages", reportedCount, 1000)
	if len(e.listAll()) > 4 {
		t.Fatalf("%d messages were sent, expected at most 4", len(e.listAll()))
	}
}

func TestAskDigestOmitsSettledAsks(t *testing.T) {
	t.Parallel()
	server := newMailServer(t, "none")
	s := startServer(t, newHiringOrg(t), server.formatChannel("tls: none, send: asks, burst: 1, every: 1 hour"))
	first, _ := s.requestApproval(`"Engineer"`)
	server.waitForEmail(t, "hr@example.com", "Approval needed")
	second, settled := s.requestApproval(`"Engineer"`)
	s.submitConcurrently(1, "open_position", `{"count":5}`)
	s.waitForChannel("mail", "buffers the other asks", func(c schemas.ChannelStatus) bool { return c.Waiting == 51 })
	s.ApproveAsk(approver, first)
	s.ApproveAsk(approver, second)

	// A restart refills the rate limiter, so the test need not wait an hour.
	s.Restart()
	body := server.waitForEmail(t, "hr@example.com", "50 asks wait for your answer").body
	expect.Contains(t, body, "30 more are not listed here.")
	expect.NotContains(t, body, settled.ID)
	s.waitUntilDrained("mail", 1)
	expect.Equal(t, "the digest's link count", strings.Count(body, "/asks/"), 20)
	expect.Equal(t, "the e-mail count", len(server.listAll()), 2)
}

func TestNewChannelSendsNoEarlierReport(t *testing.T) {
	t.Parallel()
	e := newWebhookServer(t)
	s := startServer(t, newHiringOrg(t), e.formatChannel("hook", "burst: 5"))
	writeConfig(t, s.DataDir)
	s.Restart()
	s.requestDenied()

	writeConfig(t, s.DataDir, e.formatChannel("hook", "burst: 5"), e.formatChannel("new", "burst: 5"))
	s.Restart()
	newReport := s.requestDenied()
	s.waitUntilDrained("hook", 1)
	s.waitUntilDrained("new", 1)
	expect.Equal(t, "the message count", len(e.listAll()), 2)
	expect.Equal(t, "the messages for the new report", len(e.listMatching(matchSubject(newReport.ID))), 2)
}

func TestNotifierReplaysEventsMissedWhileStopped(t *testing.T) {
	t.Parallel()
	e, files := newWebhookServer(t), newHiringOrg(t)
	s := startServer(t, files, e.formatChannel("hook", "burst: 5"))
	s.RequireNoError(os.Remove(filepath.Join(s.DataDir, notifier.ConfigFile)))
	s.Restart()
	_, open := s.requestApproval(`"Engineer"`)
	answered, _ := s.requestApproval(`"Engineer"`)
	s.AnswerAsk(approver, answered, schemas.Reply{Decision: schemas.Reject})
	withNotice := s.requestPositions(2, `"Engineer"`)
	// A second verdict on a queued request must not cause a second notice.
	s.ApplyOrg(servertest.EditOrgFile(t, files, assistantPolicy, "capacity: 3", "capacity: 4"))
	s.TakeJob(assistant)

	writeConfig(t, s.DataDir, e.formatChannel("hook", "burst: 5"))
	s.Restart()
	s.waitUntilDrained("hook", 3)
	expect.Equal(t, "the ask's recipient", e.waitForWebhook(t, open.ID).Data.To.ID, approver)
	expect.Equal(t, "the report's recipient", e.waitForWebhook(t, answered.ID).Data.To.ID, reader)
	expect.Equal(t, "the notice's recipient", e.waitForWebhook(t, withNotice.ID).Data.To.ID, watcher)
	expect.Equal(t, "the message count", len(e.listAll()), 3)
}
