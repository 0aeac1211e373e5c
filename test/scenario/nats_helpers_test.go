package scenario

import (
	"encoding/json/v2"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

const replyTimeout = time.Minute

// encodeCommand returns a structured CloudEvent, built without any Devir library.
func encodeCommand(verb schemas.Verb, key, data string) []byte {
	return fmt.Appendf(nil, `{"specversion":"1.0","id":%q,"source":"test","type":%q,"data":%s}`, key, verb.Type(), data)
}

// reply holds the members of any reply that these tests read.
type reply struct {
	schemas.Delegation
	Error *schemas.Error `json:"error"`
}

func (r reply) getErrorCode() schemas.ErrorCode {
	if r.Error == nil {
		return ""
	}
	return r.Error.Code
}

func sendMsg(e *servertest.Env, conn *nats.Conn, m *nats.Msg) (r reply) {
	e.T.Helper()
	answer, err := conn.RequestMsg(m, replyTimeout)
	e.RequireNoError(err)
	e.RequireNoError(json.Unmarshal(answer.Data, &r))
	return r
}

// subscribeToCallers subscribes to subject in the callers' account with the gateway's permissions.
func subscribeToCallers(e *servertest.Env, subject string) *nats.Subscription {
	e.T.Helper()
	conn := e.ConnectInternal(natsserver.GatewayUser)
	sub, err := conn.SubscribeSync(subject)
	e.RequireNoError(err)
	e.RequireNoError(conn.Flush())
	return sub
}

func waitForMsg(e *servertest.Env, sub *nats.Subscription) *nats.Msg {
	e.T.Helper()
	m, err := sub.NextMsg(replyTimeout)
	e.RequireNoError(err)
	return m
}

func readStoredText(e *servertest.Env) string {
	e.T.Helper()
	var text strings.Builder
	for _, event := range e.ReadEvents() {
		text.Write(event.Bytes)
	}
	return text.String()
}
