package replay_test

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/client/replay"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestReplayReachesEventsThatLeftStream(t *testing.T) {
	f := newFixture(t)
	token := f.issueReplayToken()
	c, mirror := f.connectClient(token), f.openJetStream(token)
	f.ApplyOrg(servertest.EditOrgFile(t, servertest.LoadExampleOrg(t, "hiring"), "org.yaml", "\npeople:", "\nretention: {content: 400 days}\npeople:"))
	expired := f.completeDelegation()
	f.AdvanceClock(time.Now().AddDate(0, 0, 401))
	servertest.WaitUntil(t, "retention has purged the mirror", func() bool { return mustSucceed(mirror.Info(f.ctx)).State.FirstSeq > 1 })
	kept, erased := f.completeDelegation(), f.completeDelegation()
	erasure := mustSucceed(f.ClientFor("coo").Erase(f.ctx, schemas.ErasureSelection{IDs: []string{erased.ID}}, "Asked by the subject", servertest.WaitTimeout))
	expect.Equal(t, "IsComplete", erasure.IsComplete, true)

	changes, last := mustSucceed(client.Collect(replay.Changes(f.ctx, c, replay.Options{}), 0)), map[string]*schemas.Delegation{}
	lastSeq := mustSucceed(c.GetLastSeq(f.ctx))
	expect.Equal(t, "change count", uint64(len(changes)), lastSeq)
	for _, change := range changes {
		last[change.Event.Delegation] = change.Delegation
	}
	for _, d := range []*schemas.Delegation{expired, kept, erased} {
		expect.Equal(t, "Erased", last[d.ID].Erased, d != kept)
		expect.Equal(t, "delegation", string(mustSucceed(schemas.Marshal(last[d.ID]))), string(mustSucceed(schemas.Marshal(f.GetDelegation(auditor, d.ID)))))
	}

	// A stock client's rule of reading up to the source's last sequence terminates, with gaps.
	consumer, readCount := mustSucceed(mirror.OrderedConsumer(f.ctx, jetstream.OrderedConsumerConfig{})), 0
	for seq := uint64(0); seq < lastSeq; readCount++ {
		message, _ := fetchNextEvent(t, consumer)
		seq = mustSucceed(message.Metadata()).Sequence.Stream
	}
	expect.Equal(t, "the stream has gaps", readCount < len(changes), true)
}
