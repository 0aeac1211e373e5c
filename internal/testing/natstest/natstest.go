// Package natstest runs a NATS server with no accounts and no JetStream, for tests that implement the responder themselves.
package natstest

import (
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/internal/testing/expect"
)

// StartServer starts a server, which stops when the test ends.
func StartServer(t testing.TB) *server.Server {
	t.Helper()
	s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true})
	expect.NoError(t, err)
	s.Start()
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("the NATS server was not ready within a minute")
	}
	return s
}

// Connect opens a connection, which closes when the test ends.
func Connect(t testing.TB, s *server.Server) *nats.Conn {
	t.Helper()
	conn, err := nats.Connect(s.ClientURL(), nats.Timeout(time.Minute))
	expect.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}
