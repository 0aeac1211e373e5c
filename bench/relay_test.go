package bench

import (
	"bytes"
	"context"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/internal/cli/loadgen"
	"github.com/devir-dev/devir/internal/core/commit"
	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/storage/stream"
)

// relay has Devir's architecture and none of its logic, so its rate is an upper bound
// for that architecture. It has the same server, stream and appender, and takes the same three
// calls. It decides ahead: a request stores four events and goes to a waiting
// take, and a result stores three and answers the requester. It parses
// nothing, and has no policy, checkpoint or trail. A message is a key and a payload.
type relay struct {
	log        *stream.Log
	callerConn *nats.Conn
	arrivals   chan *nats.Msg
	payload    []byte

	// takes holds the reply subjects of waiting workers, and jobs the requests that wait for one.
	takes []string
	jobs  [][]byte
	// waits holds each requester's reply subject, by key.
	waits map[string]string

	events  []commit.Message
	replies []*nats.Msg
}

const keySize = 10

func mustGet[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// startRelay returns one delegation through the relay, and a function that stops it.
func startRelay(b *testing.B, inFlight int) (operation func(context.Context) error, stop func()) {
	quiet := slog.New(slog.DiscardHandler)
	dir := mustGet(datadir.Create(b.TempDir()))(b)
	server := mustGet(natsserver.StartEmbedded(dir, "127.0.0.1:0", natsserver.TLS{}, quiet))(b)
	inside := &natsserver.Dialer{Secrets: dir.Secrets, Embedded: server, Logger: quiet}
	outside := &natsserver.Dialer{URL: mustGet(server.Listen())(b), Secrets: dir.Secrets, Logger: quiet}
	r := &relay{
		log: mustGet(stream.Open(b.Context(), mustGet(inside.Connect(natsserver.ServiceUser))(b), 1))(b), callerConn: mustGet(inside.Connect(natsserver.GatewayUser))(b),
		arrivals: make(chan *nats.Msg, 1<<16), payload: bytes.Repeat([]byte("x"), loadgen.InputSize), waits: map[string]string{},
	}
	mustGet(r.callerConn.ChanSubscribe("*", r.arrivals))(b)
	mustGet(0, r.callerConn.Flush())(b)
	requester, worker := mustGet(outside.Connect(natsserver.GatewayUser))(b), mustGet(outside.Connect(natsserver.GatewayUser))(b)

	ctx, cancel := context.WithCancel(b.Context())
	var running sync.WaitGroup
	repeat := func(step func(context.Context) error) {
		running.Go(func() {
			for ctx.Err() == nil {
				if err := step(ctx); err != nil && ctx.Err() == nil {
					b.Error(err)
				}
			}
		})
	}
	repeat(r.commitBatch)
	for range inFlight {
		repeat(func(ctx context.Context) error { return takeAndFinish(ctx, worker) })
	}
	var keys atomic.Int64
	operation = func(ctx context.Context) error {
		key := strconv.AppendInt(nil, 1e9+keys.Add(1), 10)
		_, err := requester.RequestWithContext(ctx, "request", append(key, r.payload...))
		return err
	}
	return operation, func() {
		cancel()
		running.Wait()
		outside.Close()
		inside.Close()
		server.Close()
	}
}

func takeAndFinish(ctx context.Context, conn *nats.Conn) error {
	job, err := conn.RequestWithContext(ctx, "take", nil)
	if err == nil {
		_, err = conn.RequestWithContext(ctx, "result", job.Data[:keySize])
	}
	return err
}

// commitBatch stores the events of all that has arrived, and then answers.
func (r *relay) commitBatch(ctx context.Context) error {
	for first := true; first || len(r.arrivals) > 0 && len(r.events) < 990; first = false {
		select {
		case m := <-r.arrivals:
			r.handleMessage(m)
		case <-ctx.Done():
			return nil
		}
	}
	_, err := r.log.Append(ctx, r.events)
	for i := 0; i < len(r.replies) && err == nil; i++ {
		err = r.callerConn.PublishMsg(r.replies[i])
	}
	r.events, r.replies = r.events[:0], r.replies[:0]
	return err
}

func (r *relay) handleMessage(m *nats.Msg) {
	switch m.Subject {
	case "request":
		r.queueEvents(m.Data, "request.submitted", "request.allowed", "request.assigned")
		r.jobs, r.waits[string(m.Data[:keySize])] = append(r.jobs, m.Data), m.Reply
	case "take":
		r.takes = append(r.takes, m.Reply)
	case "result":
		r.queueEvents(m.Data, "result.submitted", "result.passed", "report.filed")
		r.queueReply(m.Reply, m.Data)
		r.queueReply(r.waits[string(m.Data)], m.Data)
		delete(r.waits, string(m.Data))
	}
	if len(r.jobs) > 0 && len(r.takes) > 0 {
		r.queueEvents(r.jobs[0], "request.accepted")
		r.queueReply(r.takes[0], r.jobs[0])
		r.jobs, r.takes = r.jobs[1:], r.takes[1:]
	}
}

func (r *relay) queueEvents(key []byte, kinds ...string) {
	for _, kind := range kinds {
		r.events = append(r.events, commit.Message{Subject: "delegation." + kind + ".a.b", Data: r.payload, ID: string(key[:keySize]) + kind})
	}
}

func (r *relay) queueReply(subject string, key []byte) {
	r.replies = append(r.replies, &nats.Msg{Subject: subject, Data: append(key[:keySize:keySize], r.payload...)})
}
