package stream

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

var rebuildEpoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// newRebuildPlan has an event at each of seqs. Its time is seq minutes after rebuildEpoch, except that event 7 has a slow clock.
func newRebuildPlan(lastSeq uint64, seqs ...uint64) RebuildPlan {
	config := jetstream.StreamConfig{Name: schemas.StreamName, Subjects: []string{schemas.StreamSubjects}, Metadata: map[string]string{"kept": "true"}}
	return RebuildPlan{Config: config, LastSeq: lastSeq, Records: ConvertToRecords(func(visit func(uint64, []byte) error) error {
		for _, seq := range seqs {
			event := &schemas.Event{
				ID: fmt.Sprint("d.", seq), Source: schemas.Gateway, Kind: schemas.TermStarted, Data: &schemas.TermStartedData{},
				Delegation: "d", Revision: 1, Time: rebuildEpoch.Add(time.Duration(seq) * time.Minute),
			}
			if seq == 7 {
				event.Time = rebuildEpoch
			}
			payload, err := event.Encode()
			if err == nil {
				err = visit(seq, payload)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})}
}

func TestRebuildKeepsHolesIDsAndTimes(t *testing.T) {
	conn := connectToJetStream(t)
	expect.NoError(t, Rebuild(t.Context(), conn, newRebuildPlan(10, 3, 4, 6, 7, 8)))
	js, err := jetstream.New(conn)
	expect.NoError(t, err)
	rebuilt, err := js.Stream(t.Context(), schemas.StreamName)
	expect.NoError(t, err)
	info := rebuilt.CachedInfo()
	expect.Equal(t, "the first sequence", info.State.FirstSeq, 3)
	expect.Equal(t, "the last sequence", info.State.LastSeq, 10)
	expect.Equal(t, "the event count", info.State.Msgs, 5)
	expect.Equal(t, "the metadata", info.Config.Metadata["kept"], "true")
	expect.Equal(t, "unfinished", IsRebuildUnfinished(info.Config), false)

	message, err := rebuilt.GetMsg(t.Context(), 7)
	expect.NoError(t, err)
	expect.Equal(t, "the message ID", message.Header.Get(jetstream.MsgIDHeader), "d.7")
	expect.Equal(t, "the content type", message.Header.Get("Content-Type"), schemas.ContentType)
	expect.Equal(t, "the time after a slow clock", message.Time.Sub(rebuildEpoch), 6*time.Minute)

	consumer, err := rebuilt.CreateConsumer(t.Context(), jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: new(rebuildEpoch.Add(5 * time.Minute)),
	})
	expect.NoError(t, err)
	first, err := consumer.Next()
	expect.NoError(t, err)
	expect.Equal(t, "the first event of a replay by time", first.Headers().Get(jetstream.MsgIDHeader), "d.6")
}

func TestRebuildReplacesOnlyAnUnfinishedStreamByDefault(t *testing.T) {
	conn := connectToJetStream(t)
	plan, errInterrupted := newRebuildPlan(2, 1, 2), errors.New("interrupted")
	plan.BeforeActivate = func() error { return errInterrupted }
	expectErrorIs(t, Rebuild(t.Context(), conn, plan), errInterrupted)

	plan.BeforeActivate = nil
	expect.NoError(t, Rebuild(t.Context(), conn, plan))
	expect.Contains(t, fmt.Sprint(Rebuild(t.Context(), conn, plan)), "already in use")
	plan.ReplaceExisting = true
	expect.NoError(t, Rebuild(t.Context(), conn, plan))
}

func TestRebuildSendsKeepAlivesWhileItsSourceBlocks(t *testing.T) {
	conn := connectToJetStream(t)
	chunks, err := conn.SubscribeSync("$JS.SNAPSHOT.RESTORE.>")
	expect.NoError(t, err)
	plan := newRebuildPlan(2, 1, 2)
	records := plan.Records
	plan.Records = func(visit func(Record) error) error {
		for {
			chunk, err := chunks.NextMsgWithContext(t.Context())
			if err != nil {
				return err
			}
			if string(chunk.Data) == string(emptyPaddingChunk) {
				return records(visit)
			}
		}
	}
	expect.NoError(t, Rebuild(t.Context(), conn, plan))
}
