package natsapi

import (
	"context"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/storage/stream"
	"github.com/devir-dev/devir/schemas"
)

const (
	// mirrorTimeout is below the default connect timeout of NATS clients, which is two seconds.
	mirrorTimeout      = 1500 * time.Millisecond
	mirrorPollInterval = 10 * time.Millisecond
)

// mirror is the copy of the stream that replay tokens read. It slows
// appends slightly, so it is created only when the first such token is issued.
type mirror struct {
	js     jetstream.JetStream
	logger *slog.Logger
}

// NewMirrorConfig returns the mirror's configuration. It allows deletes and purges, since none of the source's reaches a mirror.
func NewMirrorConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: schemas.StreamName, Compression: jetstream.S2Compression, MaxMsgsPerSubject: stream.UnreachableSubjectLimit,
		// Messages that a crash loses are copied from the source again.
		PersistMode: jetstream.AsyncPersistMode,
		Mirror: &jetstream.StreamSource{
			Name: schemas.StreamName, External: &jetstream.ExternalStream{APIPrefix: schemas.SourceAPIPrefix, DeliverPrefix: "mirror"},
		},
	}
}

func dialMirror(dialer *natsserver.Dialer) (*mirror, error) {
	conn, err := dialer.Connect(natsserver.MirrorUser)
	if err != nil {
		return nil, err
	}
	js, err := jetstream.New(conn)
	return &mirror{js, dialer.Logger}, err
}

// ensureAndWait creates the mirror unless it exists, and waits up to mirrorTimeout for it to reach seq.
// It reports whether the mirror exists: a consumer of a lagging mirror receives the remaining events later.
func (m *mirror) ensureAndWait(seq uint64) bool {
	ctx, cancel := context.WithTimeout(context.Background(), mirrorTimeout)
	defer cancel()
	events, err := m.js.CreateStream(ctx, NewMirrorConfig())
	if err != nil {
		m.logger.Warn("the stream's mirror could not be created", "cause", err)
		return false
	}
	for info := events.CachedInfo(); err == nil && info.State.LastSeq < seq; {
		time.Sleep(mirrorPollInterval)
		info, err = events.Info(ctx)
	}
	return true
}
