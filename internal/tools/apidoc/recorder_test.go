package apidoc

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// recorder records every message between the callers and the gateway, and reads the stream.
type recorder struct {
	env *servertest.Env
	js  jetstream.JetStream

	mu       sync.Mutex
	messages []*nats.Msg
}

func newRecorder(e *servertest.Env) *recorder {
	dir, err := datadir.Open(e.DataDir)
	e.RequireNoError(err)
	dialer := &natsserver.Dialer{URL: e.App.URL(), Secrets: dir.Secrets, Logger: slog.New(slog.DiscardHandler)}
	e.T.Cleanup(dialer.Close)
	servicesConn, err := dialer.Connect(natsserver.ServiceUser)
	e.RequireNoError(err)
	callersConn, err := dialer.Connect(natsserver.GatewayUser)
	e.RequireNoError(err)

	t := &recorder{env: e}
	t.js, err = jetstream.New(servicesConn)
	e.RequireNoError(err)
	_, err = callersConn.Subscribe(">", func(m *nats.Msg) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.messages = append(t.messages, m)
	})
	e.RequireNoError(err)
	e.RequireNoError(callersConn.Flush())
	return t
}

// exchange is a command or read, with its reply.
type exchange struct {
	verb        schemas.Verb
	caller      string
	sent, reply []byte
}

// getReplyName returns the name of the reply's schema in replies.json.
func (x exchange) getReplyName() string {
	if strings.HasPrefix(string(x.reply), `{"error":`) {
		return errorReply
	}
	return string(x.verb)
}

// traffic is the recorded messages, by category.
type traffic struct {
	exchanges []exchange
	pushes    []*nats.Msg
	stored    []*jetstream.RawStreamMsg
}

func (t *recorder) collectTraffic() traffic {
	t.mu.Lock()
	messages := slices.Clone(t.messages)
	t.mu.Unlock()

	all, replies := traffic{stored: t.readStream()}, map[string][]byte{}
	for _, m := range messages {
		if strings.HasPrefix(m.Subject, schemas.InboxPrefix("")) {
			replies[m.Subject] = m.Data
		} else if m.Reply == "" {
			all.pushes = append(all.pushes, m)
		}
	}
	for _, m := range messages {
		if reply, ok := replies[m.Reply]; ok {
			caller := natsserver.ParseCaller(m.Subject)
			all.exchanges = append(all.exchanges, exchange{schemas.Verb(strings.TrimSuffix(m.Subject, "."+caller)), caller, m.Data, reply})
		}
	}
	return all
}

func (t *recorder) readStream() (stored []*jetstream.RawStreamMsg) {
	ctx := t.env.T.Context()
	stream, err := t.js.Stream(ctx, schemas.StreamName)
	t.env.RequireNoError(err)
	for seq := range stream.CachedInfo().State.LastSeq {
		m, err := stream.GetMsg(ctx, seq+1)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			continue // It was erased.
		}
		t.env.RequireNoError(err)
		stored = append(stored, m)
	}
	return stored
}

// hasPush reports whether a push of this type has been recorded.
func (t *recorder) hasPush(kind schemas.PushType) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.messages, func(m *nats.Msg) bool { return strings.Contains(string(m.Data), `"type":"`+string(kind)+`"`) })
}
