package client_test

import (
	"bufio"
	"io"
	"net"
	"testing"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
)

// serveHandshake acts as a NATS server that answers the client's first PING with reply.
func serveHandshake(conn net.Conn, reply string) {
	defer conn.Close()
	_, _ = io.WriteString(conn, `INFO {"max_payload":1024}`+"\r\n") // A failed write fails the client's Connect.
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		if lines.Text() == "PING" {
			_, _ = io.WriteString(conn, reply+"\r\n")
		}
	}
}

func TestConnectRetriesIfServerPingsDuringTokenCheck(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	expect.NoError(t, err)
	defer listener.Close()
	go func() {
		for _, reply := range []string{"PING", "PONG"} {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serveHandshake(conn, reply)
		}
	}()
	c, err := client.Connect(client.Config{URL: "nats://" + listener.Addr().String(), Token: "a.secret"})
	expect.NoError(t, err)
	c.Close()
}
