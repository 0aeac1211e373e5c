package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

// discardTransport is a Transport that drops pushes. Its other methods are not expected to be called.
type discardTransport struct{ Transport }

func (discardTransport) SendPush(string, LazyJSON) {}

func newTestServer() *Server {
	return New(Config{
		Transport: discardTransport{}, Limits: Limits{Rate: 1, Connections: 1}, Recoverer: recovery.New(slog.New(slog.DiscardHandler)),
	})
}

func newChange(seq uint64, kind schemas.Kind) engine.EncodedChange {
	return engine.EncodedChange{Change: &state.Change{Seq: seq, Event: &schemas.Event{Kind: kind, Data: &schemas.EventBase{}}}}
}

func commitChanges(server *Server, changes ...engine.EncodedChange) {
	server.OnCommitted(&engine.ReadTx{}, changes)
}

// recordEvents subscribes until ctx ends, and returns the slice to which it appends each event.
func recordEvents(ctx context.Context, server *Server) *[]CommittedEvent {
	events := new([]CommittedEvent)
	server.Subscribe(ctx, func(_ *engine.ReadTx, event CommittedEvent) { *events = append(*events, event) })
	return events
}

func formatSeqs(events []CommittedEvent) string {
	var seqs []uint64
	for _, event := range events {
		seqs = append(seqs, event.Seq)
	}
	return fmt.Sprint(seqs)
}

func TestSubscribeDeliversInOrderUntilContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newTestServer()
		ctx, cancel := context.WithCancel(t.Context())
		cancelled := recordEvents(ctx, server)
		commitChanges(server, newChange(1, schemas.PauseStarted))
		late := recordEvents(t.Context(), server)
		commitChanges(server, newChange(2, schemas.PauseEnded), newChange(3, schemas.PauseStarted))
		cancel()
		synctest.Wait()
		commitChanges(server, newChange(4, schemas.PauseEnded))
		expect.Equal(t, "the events of the cancelled subscriber", formatSeqs(*cancelled), "[1 2 3]")
		expect.Equal(t, "the events of the late subscriber", formatSeqs(*late), "[2 3 4]")
	})
}

func TestSubscribeOmitsDelegationOfNoOpEvent(t *testing.T) {
	server, d := newTestServer(), &state.Delegation{ID: "d"}
	events := recordEvents(t.Context(), server)
	applied, noOp := newChange(1, schemas.RequestSubmitted), newChange(2, schemas.RequestAccepted)
	applied.After, noOp.After, noOp.NoOp = d, d, state.NoOpStaleTerm
	commitChanges(server, applied, noOp)
	expect.Equal(t, "the delegation of the applied event", (*events)[0].Delegation, d)
	expect.Equal(t, "the delegation of the no-op event", (*events)[1].Delegation, nil)
}

func TestSubscribeIsolatesPanickingHandler(t *testing.T) {
	server := newTestServer()
	server.Subscribe(t.Context(), func(*engine.ReadTx, CommittedEvent) { panic("injected") })
	events := recordEvents(t.Context(), server)
	commitChanges(server, newChange(1, schemas.PauseStarted), newChange(2, schemas.PauseEnded))
	expect.Equal(t, "the events of the other subscriber", formatSeqs(*events), "[1 2]")
	expect.Equal(t, "the panic count", server.Recoverer.PanicCount(recovery.EventLoop), 2)
}

func TestSubscribeGlobalChangesFiltersAndCoalesces(t *testing.T) {
	server := newTestServer()
	changed := server.SubscribeGlobalChanges(t.Context())
	commitChanges(server, newChange(1, schemas.PauseStarted))
	expect.Equal(t, "the signal count after a pause", len(changed), 0)
	commitChanges(server, newChange(2, schemas.OrgApplied), newChange(3, schemas.OrgApplied))
	expect.Equal(t, "the signal count after two applies", len(changed), 1)
	<-changed
	commitChanges(server, newChange(4, schemas.TermStarted))
	expect.Equal(t, "the signal count after a new term", len(changed), 1)
}

func TestSubscribePushesLimitsStreamsPerCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newTestServer()
		subscribe := func(ctx context.Context, caller string) schemas.ErrorCode {
			_, err := server.SubscribePushes(ctx, NewTrustedSession(caller))
			if apiErr, ok := errors.AsType[*schemas.Error](err); ok {
				return apiErr.Code
			}
			return ""
		}
		ctx, cancel := context.WithCancel(t.Context())
		expect.Equal(t, "the code of the first stream", subscribe(ctx, "agent"), "")
		expect.Equal(t, "the code of the second stream", subscribe(ctx, "agent"), schemas.CodeSlowDown)
		expect.Equal(t, "the code for another caller", subscribe(ctx, "other"), "")
		expect.Equal(t, "the code for a job token", subscribe(ctx, schemas.JobCaller("agent", "job")), schemas.CodeForbidden)
		cancel()
		synctest.Wait()
		expect.Equal(t, "the code after the first stream ended", subscribe(t.Context(), "agent"), "")
	})
}

func TestDeliverPushSkipsOtherCallersEndedSessionsAndFullBuffers(t *testing.T) {
	server, ended := newTestServer(), NewTrustedSession("revoked")
	var cancel context.CancelFunc
	ended.Context, cancel = context.WithCancel(t.Context())
	cancel()
	agentPushes, err := server.SubscribePushes(t.Context(), NewTrustedSession("agent"))
	expect.NoError(t, err)
	endedPushes, err := server.SubscribePushes(t.Context(), ended)
	expect.NoError(t, err)

	server.deliverPush(schemas.VerbInbox, "revoked", emptyReply)
	expect.Equal(t, "the push count of the ended session", len(endedPushes), 0)
	expect.Equal(t, "the push count of another caller", len(agentPushes), 0)
	for range pushBufferSize + 1 {
		server.deliverPush(schemas.VerbInbox, "agent", emptyReply)
	}
	expect.Equal(t, "the buffered push count", len(agentPushes), pushBufferSize)
}

func TestFeedSignalsAndEvictsOldestEntries(t *testing.T) {
	server := newTestServer()
	commitChanges(server, newChange(1, schemas.PauseStarted))
	expect.Equal(t, "the entry count without a follower", len(server.feed.entries), 0)

	server.feed.addFollower("reader", 1)
	_, _, appended := server.feed.readAfter(1)
	const lastSeq = feedCapacity + 2
	for seq := uint64(2); seq <= lastSeq; seq++ {
		commitChanges(server, newChange(seq, schemas.PauseStarted))
	}
	<-appended
	entries, scanUntil, _ := server.feed.readAfter(2)
	expect.Equal(t, "the entry count within feedCapacity", len(entries), feedCapacity)
	expect.Equal(t, "scanUntil within feedCapacity", scanUntil, 0)
	entries, scanUntil, _ = server.feed.readAfter(1)
	expect.Equal(t, "the entry count after an eviction", len(entries), 0)
	expect.Equal(t, "scanUntil after an eviction", scanUntil, lastSeq)
}
