package servertest

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/storage/stream"
)

// ConnectInternal connects to NATS as user, with the credentials in e.DataDir.
func (e *Env) ConnectInternal(user natsserver.User) *nats.Conn {
	e.T.Helper()
	dir, err := datadir.Open(e.DataDir)
	e.RequireNoError(err)
	dialer, err := natsserver.NewDialer(dir)
	e.RequireNoError(err)
	e.T.Cleanup(dialer.Close)
	conn, err := dialer.Connect(user)
	e.RequireNoError(err)
	return conn
}

// ReadEvents returns every event in the stream. It retries while the stream is unavailable, as during a NATS election.
func (e *Env) ReadEvents() (events []stream.StoredEvent) {
	e.T.Helper()
	conn := e.ConnectInternal(natsserver.ServiceUser)
	WaitUntil(e.T, "the stream is readable", func() bool {
		var err error
		events, err = readStream(e.T.Context(), conn)
		if errors.Is(err, stream.ErrDamaged) {
			e.T.Fatal(err)
		} else if err != nil {
			e.T.Logf("reading the stream: %v", err)
		}
		return err == nil
	})
	return events
}

func readStream(ctx context.Context, conn *nats.Conn) ([]stream.StoredEvent, error) {
	log, err := stream.Attach(ctx, conn)
	if err != nil {
		return nil, err
	}
	lastSeq, err := log.GetLastSeq(ctx)
	if err != nil {
		return nil, err
	}
	reader, err := log.NewReader(ctx, 1)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	events := make([]stream.StoredEvent, lastSeq)
	for index := range events {
		events[index], err = reader.Next(ctx)
		if err != nil {
			return nil, err
		}
	}
	return events, nil
}
