package replay_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func fetchNextEvent(t *testing.T, c jetstream.Consumer) (jetstream.Msg, *schemas.Event) {
	t.Helper()
	message, err := c.Next()
	if err != nil {
		t.Fatal(err)
	}
	return message, mustSucceed(schemas.DecodeEvent(message.Data()))
}

func TestJetStreamClientStartsAtAnyPosition(t *testing.T) {
	f := newFixture(t)
	stream := f.openJetStream(f.issueReplayToken())
	f.completeDelegation()
	f.GetToken("recruitment_scheduler")
	seq := uint64(len(f.ReadEvents())) + 1
	d := f.submitDeniedRequest()
	for name, config := range map[string]jetstream.OrderedConsumerConfig{
		"position": {DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: seq},
		"time":     {DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &d.Created},
		"subject":  {FilterSubjects: []string{"delegation.request.denied.*.HR_assistant"}},
	} {
		f.waitForMirror(stream)
		if _, e := fetchNextEvent(t, mustSucceed(stream.OrderedConsumer(f.ctx, config))); e.Delegation != d.ID {
			t.Errorf("by %s, the first event is %+v", name, e)
		}
	}
}

func (f fixture) waitForMirror(mirror jetstream.Stream) {
	head := uint64(len(f.ReadEvents()))
	servertest.WaitUntil(f.T, "the mirror has every event", func() bool { return mustSucceed(mirror.Info(f.ctx)).State.LastSeq >= head })
}

func TestDurableConsumerResumesAfterRestart(t *testing.T) {
	f := newFixture(t)
	token := f.issueReplayToken()
	first, second := f.submitDeniedRequest(), f.submitDeniedRequest()
	config := jetstream.ConsumerConfig{Durable: "reports", FilterSubject: "delegation.report.filed.>"}
	message, e := fetchNextEvent(t, mustSucceed(f.openJetStream(token).CreateConsumer(f.ctx, config)))
	f.RequireNoError(message.DoubleAck(f.ctx))
	if e.Delegation != first.ID {
		t.Fatalf("the first report is %+v", e)
	}
	f.Restart()
	third := f.submitDeniedRequest()
	consumer := mustSucceed(f.openJetStream(token).Consumer(f.ctx, config.Durable))
	for _, expected := range []*schemas.Delegation{second, third} {
		if _, e := fetchNextEvent(t, consumer); e.Delegation != expected.ID {
			t.Fatalf("got the report of %s, expected %s", e.Delegation, expected.ID)
		}
	}
}

// privilegedSubjects lists subjects on which a message would change the stream, its mirror or the link between them.
var privilegedSubjects = []string{
	"delegation.request.submitted.a.b", "delegation.request." + auditor, "mirror.M.x",
	"$JS.API.STREAM.DELETE.DELEGATION", "$JS.API.STREAM.PURGE.DELEGATION", "$JS.API.STREAM.UPDATE.DELEGATION",
	"$JS.API.STREAM.MSG.DELETE.DELEGATION", "$JS.API.STREAM.CREATE.OTHER",
	"source.CONSUMER.CREATE.DELEGATION", "source.CONSUMER.CREATE.DELEGATION.other", "source.STREAM.PURGE.DELEGATION",
}

func TestReplayTokenCannotWrite(t *testing.T) {
	f := newFixture(t)
	f.completeDelegation()
	conn := f.ConnectNATS(f.issueReplayToken(), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	js := mustSucceed(jetstream.New(conn))
	mirror := mustSucceed(js.Stream(f.ctx, schemas.StreamName))
	source := mustSucceed(mustSucceed(jetstream.New(f.ConnectInternal(natsserver.ServiceUser))).Stream(f.ctx, schemas.StreamName))
	f.waitForMirror(mirror)
	before, created := f.ReadEvents(), mirror.CachedInfo().Created

	// The server's info reply for this consumer resembles a request to create it.
	mustSucceed(mirror.CreatePushConsumer(f.ctx, jetstream.ConsumerConfig{Durable: "other", DeliverSubject: "mirror.other"}))
	for _, subject := range privilegedSubjects {
		f.RequireNoError(conn.Publish(subject, nil))
		f.RequireNoError(conn.Flush())
		if !errors.Is(conn.LastError(), nats.ErrPermissionViolation) || !strings.Contains(conn.LastError().Error(), subject) {
			t.Errorf("publishing to %s gave %v", subject, conn.LastError())
		}
		f.sendWithReplySubject(conn, mirror, subject)
	}

	// This request passes through the same queues as the publishes above, so they have been processed once it is mirrored.
	f.submitDeniedRequest()
	f.waitForMirror(mirror)
	after := f.ReadEvents()
	expect.Equal(t, "event count", len(after), len(before)+3)
	expect.Equal(t, "mirror's creation time", mustSucceed(mirror.Info(f.ctx)).Created.UnixNano(), created.UnixNano())
	for _, stored := range after {
		if copied := mustSucceed(mirror.GetMsg(f.ctx, stored.Seq)); !bytes.Equal(copied.Data, stored.Bytes) {
			t.Errorf("the mirror's event %d is %s", stored.Seq, copied.Data)
		}
	}
	if streams := mustSucceed(js.AccountInfo(f.ctx)).Streams; streams != 1 {
		t.Errorf("there are %d streams", streams)
	}
	if _, err := source.PushConsumer(f.ctx, "other"); !errors.Is(err, jetstream.ErrConsumerNotFound) {
		t.Errorf("asking the stream itself for the token's consumer gave %v", err)
	}
}

// sendWithReplySubject sends each request that a reader may send with subject as its reply subject, for replies with and without a body.
func (f fixture) sendWithReplySubject(conn *nats.Conn, mirror jetstream.Stream, subject string) {
	for _, headersOnly := range []bool{false, true} {
		config := jetstream.ConsumerConfig{Name: rand.Text(), HeadersOnly: headersOnly}
		puller, err := mirror.CreateConsumer(f.ctx, config)
		if err != nil {
			f.T.Fatalf("at %s: %v", subject, err)
		}
		message := mustSucceed(puller.Next())
		pull := fmt.Sprintf("$JS.API.CONSUMER.MSG.NEXT.%s.%s", schemas.StreamName, config.Name)
		for _, request := range [][2]string{
			{pull, "1"}, {pull, `{"batch":100,"no_wait":true}`}, {pull, "{"}, {message.Reply(), "+NXT"}, {message.Reply(), ""},
			{"$JS.API.CONSUMER.INFO.DELEGATION.other", ""}, {"$JS.API.STREAM.INFO." + schemas.StreamName, ""}, {"$JS.API.STREAM.MSG.GET." + schemas.StreamName, `{"seq":1}`},
			{"source.STREAM.INFO." + schemas.StreamName, ""},
		} {
			f.RequireNoError(conn.PublishRequest(request[0], subject, []byte(request[1])))
		}
		config.Name, config.DeliverSubject = rand.Text(), subject
		_, _ = mirror.CreatePushConsumer(f.ctx, config) // A rejection is also a valid outcome.
	}
}
