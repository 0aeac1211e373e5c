package monitoring

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// requireCleanLog waits for lines that show that the test has caused the errors, and then checks the whole log.
func requireCleanLog(t *testing.T, p *proctest.Process, token string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		servertest.WaitUntil(t, "the log has "+line, func() bool { return strings.Contains(p.Output(), line) })
	}
	_, secret, _ := schemas.SplitToken(token)
	expect.NotContains(t, p.Output(), marker, secret)
	for line := range strings.Lines(p.Output()) {
		if !jsontext.Value(line).IsValid() {
			t.Errorf("this line is not JSON: %s", line)
		}
	}
}

func TestServerLogsNoTokenAndNoContent(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", newCollector(t).URL)
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization: Bearer "+marker)
	server, e := startSingleProcess(t, "--json")
	token := e.GetToken(scheduler)
	runMixedWorkload(e)

	conn := e.ConnectNATS(token, nats.Name(token), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	e.RequireNoError(conn.Publish("delegation.request."+token, []byte(marker)))
	e.RequireNoError(conn.Publish(schemas.VerbRequest.Subject(scheduler), []byte(marker)))
	_, err := conn.QueueSubscribeSync(marker, marker)
	e.RequireNoError(err)
	for _, invalidCredential := range []nats.Option{nats.Token(marker + "." + marker), nats.UserInfo(token, marker)} {
		if _, err := nats.Connect(e.URL, invalidCredential, nats.Name(marker)); err == nil {
			t.Fatal("nats.Connect accepted an invalid credential")
		}
	}
	for _, garbage := range []string{"PUB " + marker, marker} {
		raw, err := net.Dial("tcp", strings.TrimPrefix(e.URL, "nats://"))
		e.RequireNoError(err)
		fmt.Fprintf(raw, "CONNECT {\"auth_token\":%q}\r\n%s\r\n", token, garbage)
		_, _ = io.Copy(io.Discard, raw) // It returns when the server closes the connection.
		raw.Close()
	}
	requireCleanLog(t, server.Process, token,
		"Publish Violation", "Subscription Violation", "authentication error", "Parse Error", "parser ERROR", "parse headers")
}

func TestWorkLogsNoTokenAndNoContent(t *testing.T) {
	_, e := startSingleProcess(t)
	t.Setenv(client.EnvURL, e.URL)
	t.Setenv(client.EnvToken, e.GetToken(assistant))
	// The job itself is an object, but not the skill's result, so the worker handles content on an error path.
	work := proctest.StartProcess(t, proctest.Devir, "work", "--json", "--", "cat")
	e.WaitForState(requestPositions(e, "1"), schemas.InReview)
	requireCleanLog(t, work, e.GetToken(assistant), "job ended")
}

func TestPanicValueIsNotLogged(t *testing.T) {
	t.Parallel()
	e := servertest.New(t, servertest.LoadExampleOrg(t, "hiring"))
	requestPositions(e, "1")
	var log bytes.Buffer
	ctx, drain := context.WithCancel(t.Context())
	e.RequireNoError(e.ClientFor(assistant).Work(ctx, func(_ context.Context, job *client.Job) (any, error) {
		drain()
		panic(job.Task)
	}, client.WorkConfig{Logger: slog.New(slog.NewTextHandler(&log, nil))}))
	requireMatch(t, log.String(), "the handler panicked")
	expect.NotContains(t, log.String(), marker)
}
