package auditwriter_test

import (
	"context"
	"strings"
	"testing"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/storage/trail"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestReadEventsYieldsStoredBytesOverNATSAndHTTP(t *testing.T) {
	env := newAuditEnv(t)
	env.newCompletedDelegation()
	// These events fill several pages.
	for range 30 {
		env.Delegate(requester, worker, "change_salary", `{"n":1.50,"title":"`+strings.Repeat(`\"\u00e9<`, 15_000)+`"}`)
	}
	overHTTP := mustSucceed(env.ConnectHTTP(env.GetToken(auditor)))
	stored := env.ReadEvents()
	for _, c := range []*client.Client{env.ClientFor(auditor), overHTTP} {
		for _, options := range []client.EventsOptions{{}, {After: 7, NoContent: true}, {After: uint64(len(stored))}} {
			events := mustSucceed(client.Collect(c.ReadEvents(t.Context(), options), 0))
			expect.Equal(t, "event count", len(events), len(stored[options.After:]))
			for i, s := range stored[options.After:] {
				expected := s.Bytes
				if options.NoContent {
					expected, _ = new(trail.LeafHasher).SealContent(expected)
				}
				expect.Equal(t, "Seq", events[i].Seq, s.Seq)
				expect.Equal(t, "Event", string(events[i].Event), string(expected))
			}
		}
	}
}

func TestReadEventsRefusesOtherCallersAndUnknownSeq(t *testing.T) {
	env := newAuditEnv(t)
	for _, caller := range []string{admin, observer, worker} {
		_, err := client.Collect(env.ClientFor(caller).ReadEvents(t.Context(), client.EventsOptions{NoContent: true}), 0)
		env.RequireErrorCode(err, schemas.CodeForbidden)
	}
	_, err := client.Collect(env.ClientFor(auditor).ReadEvents(t.Context(), client.EventsOptions{After: 1 << 63, Follow: true}), 0)
	env.RequireErrorCode(err, schemas.CodeWrongState)
}

func TestReadEventsFollowsAcrossRestart(t *testing.T) {
	env := newAuditEnv(t)
	ctx, cancel := context.WithTimeout(t.Context(), servertest.WaitTimeout)
	defer cancel()
	// The outage exceeds this client's retry timeout.
	c := mustSucceed(client.Connect(client.Config{URL: env.URL, Token: env.GetToken(auditor), Patience: 1}))
	defer c.Close()
	sequences := make(chan uint64, 1000)
	go func() {
		defer close(sequences)
		for event, err := range c.ReadEvents(ctx, client.EventsOptions{Follow: true}) {
			if err == nil {
				sequences <- event.Seq
			}
		}
	}()
	receivedCount := 0
	for _, step := range []func(){func() {}, env.Restart, func() {}} {
		step()
		env.newCompletedDelegation()
		for _, stored := range env.ReadEvents()[receivedCount:] {
			expect.Equal(t, "Seq", <-sequences, stored.Seq)
			receivedCount++
		}
	}
}
