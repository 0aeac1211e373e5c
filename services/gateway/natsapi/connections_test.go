package natsapi

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/natstest"
)

func TestQueryServersWaitsForSlowServerButNotAbsentOnes(t *testing.T) {
	conn := natstest.Connect(t, natstest.StartServer(t))
	_, err := conn.Subscribe("$SYS.REQ.SERVER.PING.SLOW", func(m *nats.Msg) {
		time.AfterFunc(2*nextReplyTimeout, func() { _ = m.Respond([]byte("1")) })
	})
	expect.NoError(t, err)
	replies, err := (&authCallout{systemConn: conn, nodeCount: 3}).queryServers[int]("SLOW", nil)
	expect.NoError(t, err)
	expect.Equal(t, "the answers", len(replies), 1)
}
