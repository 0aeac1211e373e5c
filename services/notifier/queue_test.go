package notifier

import (
	"encoding/json/v2"
	"log/slog"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
)

func newReportNotification(seq int, kind notificationKind) notification {
	return notification{person: "reader", Seq: uint64(seq), Topic: TopicReports, Kind: kind, Delegation: strconv.Itoa(seq)}
}

func TestRecipientQueueFlushesHourlyDigestsThatListFailures(t *testing.T) {
	queue := &recipientQueue{limiter: rate.NewLimiter(rate.Every(time.Hour), 5)}
	var sent []*outboxMessage
	now, reportedCount := time.Now(), 0
	for second := 1; second <= 24*3600; second++ {
		kind := kindCompleted
		if second == 1800 {
			kind = notificationKind(schemas.Failed)
		}
		queue.Buffer.addNotification(newReportNotification(second, kind), true)
		if queue.flushBuffer(now.Add(time.Duration(second)*time.Second), "salt") {
			reportedCount += queue.Messages[0].totalCount()
			sent = append(sent, queue.Messages[0])
			queue.recordSuccess()
		}
	}
	expect.Equal(t, "the message count", len(sent), 5+23)
	expect.Equal(t, "the reports sent or buffered", reportedCount+queue.Buffer.totalCount(), 24*3600)
	expect.Equal(t, "the index of the first digest", slices.IndexFunc(sent, (*outboxMessage).isDigest), 5)
	expect.Equal(t, "the first digest's item count", len(sent[5].Notifications), maxDigestItems)
	expect.Equal(t, "whether it lists the failure", slices.ContainsFunc(sent[5].Notifications, func(n notification) bool { return n.Seq == 1800 }), true)
}

func TestOutboxStateSizeIsBounded(t *testing.T) {
	c := newChannelWorker(&Channel{Burst: 5}, nil, "", slog.New(slog.DiscardHandler))
	c.outboxState = &outboxState{}
	for person := range 5000 {
		notifications := make([]notification, 30)
		for i := range notifications {
			notifications[i] = newReportNotification(i, kindCompleted)
			notifications[i].person, notifications[i].Delegation = strconv.Itoa(person), schemas.CommandID("a", "b")
		}
		c.bufferNotifications(notifications)
	}
	c.publishStatus()
	expect.Equal(t, "the waiting count", c.status.Load().Waiting, 150_000)
	data, err := schemas.Marshal(c.outboxState)
	expect.NoError(t, err)
	if len(data) > 2<<20 {
		t.Fatalf("the outbox has %d bytes, expected at most 2 MiB", len(data))
	}
}

// storedOutbox has every member of the stored format.
const storedOutbox = `{"owner":"o","salt":"s","position":9,"lanes":[{"person":"ann","class":1,` +
	`"box":{"notes":[{"seq":8,"time":"2027-01-02T03:04:05Z","topic":"asks","news":"asked","delegation":"d","ask":"d-1"}],` +
	`"counts":{"asked":1},"last":8,"time":"2027-01-02T03:04:05Z"},` +
	`"queue":[{"id":"msg_1","counts":{"failed":2},"last":7,` +
	`"post":{"conversation":"D1","stamp":"1.2","person":"ann","ask":"c-1","asked":"2027-01-02T03:04:05Z"},"bare":true}],` +
	`"fault":{"since":"2027-01-02T03:04:05Z","cause":"502"}}],` +
	`"posts":[{"conversation":"D2","stamp":"3.4","person":"bob","ask":"b-1","asked":"2027-01-02T03:04:05Z"}],` +
	`"hold":"2027-01-02T03:04:05Z","last_sent":"2027-01-02T03:04:05Z"}`

func TestOutboxStateKeepsItsStoredFormat(t *testing.T) {
	var outbox outboxState
	expect.NoError(t, json.Unmarshal([]byte(storedOutbox), &outbox))
	encoded, err := schemas.Marshal(&outbox)
	expect.NoError(t, err)
	expect.Equal(t, "the JSON", string(encoded), storedOutbox)
}

func TestCollectorDropsPendingNotificationsWhenFull(t *testing.T) {
	c := &collector{channel: &Channel{Send: allTopics}}
	event := gateway.CommittedEvent{Event: &schemas.Event{Kind: schemas.ReportFiled}, Delegation: &state.Delegation{Outcome: &state.Outcome{ReportTo: "reader"}}}
	for event.Seq = 1; event.Seq <= maxPendingNotifications+3; event.Seq++ {
		c.handleEvent(event)
	}
	expect.Equal(t, "afterSeq", c.afterSeq, maxPendingNotifications+1)
	expect.Equal(t, "the pending count", len(c.pending), 2)
}
