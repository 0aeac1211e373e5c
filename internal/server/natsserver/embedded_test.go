package natsserver

import (
	"log/slog"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

// timingOutServer is a server whose next timeoutCount health checks time out.
type timingOutServer struct {
	*server.Server
	timeoutCount int
}

func (h *timingOutServer) Healthz(options *server.HealthzOptions) *server.HealthStatus {
	h.timeoutCount--
	if h.timeoutCount >= 0 {
		return &server.HealthStatus{Errors: []server.HealthzError{{Type: server.HealthzErrorConn, Error: "not ready after 1ms"}}}
	}
	return h.Server.Healthz(options)
}

func TestGetRestartReasonRetriesTimedOutHealthCheck(t *testing.T) {
	t.Parallel()
	dir, err := datadir.Create(t.TempDir())
	expect.NoError(t, err)
	logger := slog.New(slog.DiscardHandler)
	s, err := StartEmbedded(dir, "127.0.0.1:0", TLS{}, logger)
	expect.NoError(t, err)
	defer s.Close()
	expect.Contains(t, getRestartReason(&timingOutServer{s.current.Load(), 2}), schemas.StreamName)

	conn, err := (&Dialer{Secrets: dir.Secrets, Embedded: s, Logger: logger}).Connect(ServiceUser)
	expect.NoError(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	expect.NoError(t, err)
	_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: schemas.StreamName})
	expect.NoError(t, err)
	expect.Equal(t, "restart reason once the stream exists", getRestartReason(&timingOutServer{s.current.Load(), 2}), "")
}

func TestPortOpensOnlyAtListenAndAfterAuthCalloutResubscribes(t *testing.T) {
	t.Parallel()
	dir, err := datadir.Create(t.TempDir())
	expect.NoError(t, err)
	logger := slog.New(slog.DiscardHandler)
	s, err := StartEmbedded(dir, "127.0.0.1:0", TLS{}, logger)
	expect.NoError(t, err)
	defer s.Close()
	expect.Equal(t, "address before Listen", s.current.Load().Addr(), nil)
	conn, err := (&Dialer{Secrets: dir.Secrets, Embedded: s, Logger: logger}).Connect(AuthUser)
	expect.NoError(t, err)
	defer conn.Close()
	_, err = conn.SubscribeSync(server.AuthCalloutSubject)
	expect.NoError(t, err)
	url, err := s.Listen()
	expect.NoError(t, err)

	// The server has no stream, so it is unhealthy.
	previous := s.current.Load()
	expect.NoError(t, s.RestartIfUnhealthy())
	expect.Equal(t, "server was replaced", s.current.Load() != previous, true)
	account, err := s.current.Load().LookupAccount(authAccount)
	expect.NoError(t, err)
	expect.Equal(t, "auth callout is subscribed", account.SubscriptionInterest(server.AuthCalloutSubject), true)
	expect.Equal(t, "URL after the restart", "nats://"+s.current.Load().Addr().String(), url)
}
