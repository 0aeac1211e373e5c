package scenario

import (
	"encoding/json/v2"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// sendTake sends a waiting take for b with the given key and reply subject.
func sendTake(e *servertest.Env, conn *nats.Conn, key, replySubject string) {
	e.T.Helper()
	e.RequireNoError(conn.PublishRequest(schemas.VerbTake.Subject("b"), replySubject, encodeCommand(schemas.VerbTake, key, `{"wait":"10m"}`)))
	// Takes are served in order, so this reply shows that the long poll is registered.
	sendMsg(e, conn, &nats.Msg{Subject: schemas.VerbTake.Subject("b"), Data: encodeCommand(schemas.VerbTake, key+" barrier", `{}`)})
}

func TestTakeOfAClosedConnectionEndsBehindASharedInbox(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	prefix := schemas.InboxPrefix("b")
	dead, live := e.ConnectNATS(e.GetToken("b")), e.ConnectNATS(e.GetToken("b"))
	for _, conn := range []*nats.Conn{dead, live} {
		_, err := conn.SubscribeSync(prefix + ".>")
		e.RequireNoError(err)
	}
	deadReplies := subscribeToCallers(e, prefix+".dead")
	ownInbox := live.NewInbox()
	liveReplies, err := live.SubscribeSync(ownInbox)
	e.RequireNoError(err)
	sendTake(e, dead, "dead", prefix+".dead")
	sendTake(e, live, "live", ownInbox)

	dead.Close()
	expect.Equal(t, "the reply to the closed connection's take", string(waitForMsg(e, deadReplies).Data), "{}")
	d := submitRequest(e, "1")
	var job reply
	e.RequireNoError(json.Unmarshal(waitForMsg(e, liveReplies).Data, &job))
	expect.Equal(t, "the job of the open connection's take", job.ID, d.ID)
}
