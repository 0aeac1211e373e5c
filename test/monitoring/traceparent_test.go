package monitoring

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

const (
	traceID      = "4bf92f3577b34da6a3ce929d0e0e4736"
	callerSpanID = "00f067aa0ba902b7"
	traceparent  = "00-" + traceID + "-" + callerSpanID + "-01"
	// otherTraceparent is a later span of the same trace.
	otherTraceparent = "00-" + traceID + "-b7ad6b7169203331-01"
)

var (
	onePosition = schemas.Request{To: assistant, Skill: "open_position", Input: jsontext.Value(`{"count":1,"title":"` + marker + `"}`), Task: marker}
	oneQuery    = schemas.Request{To: "db_agent", Skill: "query_database", Input: jsontext.Value(`{"question":"` + marker + `"}`)}
)

func requestWithTraceparent(e *servertest.Env, traceparent string, options ...client.Option) *schemas.Delegation {
	e.T.Helper()
	d, err := e.ClientFor(scheduler).Delegate(e.T.Context(), onePosition, append(options, client.Traceparent(traceparent))...)
	e.RequireNoError(err)
	return d
}

func requireTraceparent(t *testing.T, what string, d *schemas.Delegation, expected string) {
	t.Helper()
	if d.Traceparent != expected {
		t.Errorf("%s has the traceparent %q, expected %q", what, d.Traceparent, expected)
	}
}

func TestTraceparentReachesTheWorkerHoweverItWasSent(t *testing.T) {
	t.Parallel()
	e := servertest.New(t, servertest.LoadExampleOrg(t, "hiring"))
	conn, verb := e.ConnectNATS(e.GetToken(scheduler)), schemas.VerbRequest
	data, err := json.Marshal(onePosition)
	e.RequireNoError(err)
	for name, c := range map[string]struct {
		extension string
		header    nats.Header
		expected  string
	}{
		"extension":         {`"` + traceparent + `"`, nats.Header{"traceparent": {otherTraceparent}}, traceparent},
		"header":            {"null", nats.Header{"Traceparent": {traceparent}}, traceparent},
		"binary":            {"", nats.Header{"ce-traceparent": {traceparent}}, traceparent},
		"invalid extension": {`"` + marker + `"`, nil, ""},
		"number":            {"7", nats.Header{"traceparent": {otherTraceparent}}, otherTraceparent},
		"two headers":       {"null", nats.Header{"traceparent": {traceparent, otherTraceparent}}, ""},
	} {
		m := &nats.Msg{Subject: verb.Subject(scheduler), Header: c.header, Data: data}
		if c.extension != "" {
			m.Data = fmt.Appendf(nil, `{"specversion":"1.0","id":%q,"source":"s","type":%q,"traceparent":%s,"data":%s}`, name, verb.Type(), c.extension, data)
		} else {
			for key, value := range map[string]string{"specversion": "1.0", "id": name, "source": "s", "type": verb.Type()} {
				m.Header.Set("ce-"+key, value)
			}
		}
		reply, err := conn.RequestMsg(m, time.Minute)
		e.RequireNoError(err)
		requireMatch(t, string(reply.Data), `"state":"queued"`)
		job := e.TakeJob(assistant)
		requireTraceparent(t, name, job, c.expected)
		e.CompleteJob(job, posting)
	}

	requestWithTraceparent(e, traceparent, client.Key("once"))
	e.Restart()
	requireTraceparent(t, "a retry from another span", requestWithTraceparent(e, otherTraceparent, client.Key("once")), traceparent)
}

func TestTraceparentPropagatesToChildren(t *testing.T) {
	t.Parallel()
	e := servertest.New(t, servertest.LoadExampleOrg(t, "hiring"))
	requestWithTraceparent(e, traceparent)
	worker := e.ClientFor(assistant)
	ctx, drain := context.WithCancel(t.Context())
	e.RequireNoError(worker.Work(ctx, func(ctx context.Context, job *client.Job) (any, error) {
		drain()
		child := func(ctx context.Context, what, parent, expected string, options ...client.Option) {
			request := oneQuery
			request.Parent = parent
			if d, err := worker.Delegate(ctx, request, options...); err != nil {
				t.Error(err)
			} else {
				requireTraceparent(t, what, d, expected)
			}
		}
		child(t.Context(), "a child that sent none", job.ID, traceparent)
		child(ctx, "a child with its own", "", otherTraceparent, client.Traceparent(otherTraceparent))
		child(ctx, "a handler's request that is part of no job", schemas.NoParent, traceparent)
		return jsontext.Value(posting), nil
	}, client.WorkConfig{}))
}

func TestCommandsSendAndGetTraceparent(t *testing.T) {
	_, e := startSingleProcess(t)
	t.Setenv(client.EnvURL, e.URL)
	t.Setenv(client.EnvToken, e.GetToken(assistant))
	t.Setenv(client.EnvTraceparent, otherTraceparent)
	proctest.StartProcess(t, proctest.Devir, "work", "--", "sh", "-c", `echo "{\"postings\": [\"${TRACEPARENT-unset}\"]}"`)
	requireMatch(t, string(e.WaitForState(requestPositions(e, "1"), schemas.Completed).Result), "unset")

	t.Setenv(client.EnvToken, e.GetToken(scheduler))
	t.Setenv(client.EnvTraceparent, traceparent)
	output := proctest.RunDevir(t, 0, "delegate", assistant, "open_position", "--input", `{"count":1}`, "--wait", "--json")
	requireMatch(t, output, `"postings": \[\s*"`+traceparent)
}
