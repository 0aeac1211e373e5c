package scenario

import (
	"encoding/base64"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

const validRequest = `{"to":"b","skill":"work","input":{"n":1}}`

func newCommandMsg(data []byte) *nats.Msg {
	return &nats.Msg{Subject: schemas.VerbRequest.Subject("a"), Data: data}
}

func TestAllowedDelegationStoresSevenEvents(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	d := submitRequest(e, "1")
	completeNextJob(e)
	var got []string
	for _, s := range e.ReadEvents() {
		if s.Event.Delegation == d.ID {
			got = append(got, fmt.Sprint(s.Event.Revision, " ", s.Event.Subject(), " ", s.Event.Source))
		}
	}
	expect.Equal(t, "the events", strings.Join(got, "\n"), `1 delegation.request.submitted.a.b gateway
2 delegation.request.allowed.a.b policy-checker
3 delegation.request.assigned.a.b capacity-tracker
4 delegation.request.accepted.a.b gateway
5 delegation.result.submitted.a.b gateway
6 delegation.result.passed.a.b policy-checker
7 delegation.report.filed.a.b audit-writer`)
}

func TestGatewayAcceptsEveryCloudEventsMode(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	conn := e.ConnectNATS(e.GetToken("a"))
	head := `{"specversion":"1.0","source":"b","type":"devir.delegation.request.v1","id":"same",`
	binary := newCommandMsg([]byte(validRequest))
	binary.Header = nats.Header{
		"ce-specversion": {"1.0"}, "Ce-Id": {"same"}, "ce-source": {"b"}, "ce-type": {schemas.VerbRequest.Type()},
		"Content-Type": {"application/json"}, "Nats-Rollup": {"all"},
	}
	for _, m := range []*nats.Msg{
		newCommandMsg(encodeCommand(schemas.VerbRequest, "same", validRequest)), binary,
		newCommandMsg([]byte(head + `"datacontenttype":"application/json; charset=utf-8","subject":null,"traceparent":"x","data":` + validRequest + `}`)),
		newCommandMsg([]byte(head + `"data_base64":"` + base64.StdEncoding.EncodeToString([]byte(validRequest)) + `"}`)),
		newCommandMsg([]byte(`{"data": { "input": {"n": 1}, "skill": "work", "to": "b" },` + strings.Trim(head, "{,") + `}`)),
	} {
		r := sendMsg(e, conn, m)
		expect.Equal(t, "the error", r.Error, nil)
		expect.Equal(t, "the delegation", r.ID, schemas.CommandID("a", "same"))
		expect.Equal(t, "the requester", r.From, "a")
	}

	e.RequireNoError(conn.Publish(schemas.VerbRequest.Subject("a"), encodeCommand(schemas.VerbRequest, "no reply subject", validRequest)))
	completeNextJob(e)
	expect.Equal(t, "the job that was only published", completeNextJob(e).ID, schemas.CommandID("a", "no reply subject"))
}

func TestGatewayRejectsBadInputWithStableCodes(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	conn, before := e.ConnectNATS(e.GetToken("a")), len(e.ReadEvents())
	event := func(data string) string { return string(encodeCommand(schemas.VerbRequest, "key", data)) }
	withMember := func(member string) string { return strings.Replace(event(validRequest), "{", "{"+member+",", 1) }
	for code, messages := range map[schemas.ErrorCode][]string{
		schemas.CodeMalformed: {
			"", "{", "null", "[]", "\xff\xfe", validRequest, event(validRequest) + "x", event(`{"to":"\ud800"}`),
			`{"datacontentencoding":"","specversion":"0.3"}`, `{"schemaurl":"","specversion":"0.3"}`,
			`{"specversion":"1.0","data_base64":1}`, `{"specversion":1}`, `{"data_base64":"e30=","specversion":"9"}`,
			withMember(`"id":"other"`), withMember(`"data_base64":"e30="`), withMember(`"ID":"other"`), withMember(`"":1`), withMember(`"ext":{}`), withMember(`"time":"soon"`),
			withMember(`"datacontenttype":"text/xml"`), strings.Replace(event(validRequest), `"1.0"`, `"0.3"`, 1),
			string(encodeCommand(schemas.VerbCancel, "key", validRequest)), string(encodeCommand(schemas.VerbRequest, "", validRequest)),
			event(`{"to":"b","to":"c","skill":"work"}`),
		},
		schemas.CodeTooLarge: {
			event(`{"task":"` + strings.Repeat("x", schemas.MaxCommandBytes) + `"}`),
			event(`{"to":"b","skill":"work","task":"` + strings.Repeat("x", schemas.MaxTextBytes+1) + `"}`),
			string(encodeCommand(schemas.VerbRequest, strings.Repeat("k", schemas.MaxNameBytes+1), validRequest)),
		},
		schemas.CodeTooNested: {event(`{"input":` + strings.Repeat("[", 100_000) + `}`)},
		schemas.CodeBadRequest: {
			event(`{}`), event(`[]`), event(`{"to":"b"}`), event(`{"to":1,"skill":"work"}`), event(`{"to":"b","skill":"work","from":"c"}`),
			event(`{"to":"b","skill":"work","input":[]}`), event(`{"to":"b","skill":"work","urgency":"now"}`),
			event(`{"to":"b","skill":"work","estimate":"soon"}`), event(`{"to":"b","skill":"work","deadline":"Friday"}`),
			event(`{"to":"b","skill":"work","deadline":"9999-12-31T23:59:59-23:00"}`),
		},
	} {
		for _, message := range messages {
			expect.Equal(t, fmt.Sprintf("the code for %.120q", message), sendMsg(e, conn, newCommandMsg([]byte(message))).getErrorCode(), code)
		}
	}
	expect.Equal(t, "events stored", len(e.ReadEvents()), before)
	expect.Equal(t, "the next request", sendMsg(e, conn, newCommandMsg([]byte(event(validRequest)))).State, schemas.Queued)
}

func TestRequestWithMissingOrMistypedFieldIsInvalid(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "n >= 5 | deny")))
	for _, input := range []string{`{}`, `{"n":null}`, `{"n":"5"}`, `{"n":4.5}`, `{"n":-1}`, `{"n":1,"n":9}`, `{"n":1,"N":9}`, `{"n":1,"m":9}`, `{"n":1e999999}`} {
		requireFinalState(e, e.Delegate("a", "b", "work", input), schemas.Denied, schemas.ReasonInvalid)
	}
	e.RequireNoJob("b")
}

func TestRequestNamesIgnoreCaseOnly(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	e.Delegate("a", "B", "WORK", `{"N":1}`)
	job := e.TakeJob("b")
	expect.Equal(t, "worker", job.To, "b")
	expect.Equal(t, "skill", job.Skill, "work")
	expect.Equal(t, "input", string(job.Input), `{"n":1}`)
	for _, to := range []string{"bb", "b.>", "b c\r\nPUB x 0", "d", "head"} {
		expect.Contains(t, requireFinalState(e, e.Delegate("a", to, "work", inputOfOne), schemas.Denied, schemas.ReasonNotInList).Reason.Message, "b, c")
	}
}

func TestPolicyWithByteOrderMarkIsEnforced(t *testing.T) {
	e := startServer(t, newOrgFiles("\ufeff"+strings.ReplaceAll(newWorkerPolicy("", "always | deny"), "\n", "\r\n")))
	requireFinalState(e, submitRequest(e, "1"), schemas.Denied, schemas.ReasonRule)
}

func TestCommandKeyIsPermanentlyBoundToItsContent(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	delegate := func(from, input string) (*schemas.Delegation, error) {
		return e.ClientFor(from).Delegate(t.Context(), schemas.Request{To: "b", Skill: "work", Input: jsontext.Value(input)}, client.Key("k"))
	}
	first, err := delegate("a", inputOfOne)
	e.RequireNoError(err)
	job := e.TakeJob("b")
	for range 2 {
		done, err := e.ClientFor("b").Complete(t.Context(), job, jsontext.Value(`{"out":"x"}`), client.Key("r"))
		e.RequireNoError(err)
		again, err := delegate("a", inputOfOne)
		e.RequireNoError(err)
		expect.Equal(t, "the id in the retried request's reply", again.ID, first.ID)
		expect.Equal(t, "the state in the retried request's reply", again.State, schemas.Completed)
		expect.Equal(t, "the state in the result's reply", done.State, schemas.Completed)
		_, err = delegate("a", `{"n":2}`)
		e.RequireErrorCode(err, schemas.CodeKeyReused)
		_, err = e.ClientFor("b").Complete(t.Context(), job, jsontext.Value(`{"out":"y"}`), client.Key("r"))
		e.RequireErrorCode(err, schemas.CodeKeyReused)
		_, err = e.ClientFor("a").CancelDelegation(t.Context(), first.ID, "", client.Key("k"))
		e.RequireErrorCode(err, schemas.CodeKeyReused)
		e.Restart()
	}
	other, err := delegate("c", inputOfOne)
	e.RequireNoError(err)
	expect.Equal(t, "whether another caller's key conflicts", other.ID == first.ID, false)
}

func TestNATSPermissionsRestrictCallerToOwnSubjects(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	violations := make(chan error, 1)
	conn := e.ConnectNATS(e.GetToken("a"), nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { violations <- err }))
	before := len(e.ReadEvents())
	for _, subject := range []string{
		"delegation.request.c", "delegation.take.b", "approval.reply.legal", "delegation.inbox.a", "approval.ask.legal", "_INBOX_b.x",
		"delegation.request.allowed.a.b", "delegation.term.policy-checker", "$JS.API.STREAM.INFO.DELEGATION", "$SYS.REQ.USER.AUTH", "devir.query.audit.log.a",
	} {
		e.RequireNoError(conn.Publish(subject, encodeCommand(schemas.VerbRequest, "key", validRequest)))
		expect.Equal(t, "whether publishing to "+subject+" is refused", errors.Is(<-violations, nats.ErrPermissionViolation), true)
	}
	for _, subject := range []string{">", "delegation.>", "delegation.*.a", "delegation.inbox.b", "approval.ask.*", "_INBOX.>", "_INBOX_ab.>", "_INBOX_b.>"} {
		_, err := conn.SubscribeSync(subject)
		e.RequireNoError(err)
		expect.Equal(t, "whether subscribing to "+subject+" is refused", errors.Is(<-violations, nats.ErrPermissionViolation), true)
	}
	expect.Equal(t, "events stored", len(e.ReadEvents()), before)
}

func TestGatewayRepliesOnlyToCallersInbox(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	conn := e.ConnectNATS(e.GetToken("a"))
	elsewhere := []string{"delegation.inbox.c", "_INBOX_ab.x", "_INBOX_a", "delegation.request.c"}
	sub := subscribeToCallers(e, ">")
	for _, replyTo := range append(elsewhere, "_INBOX_a.mine") {
		e.RequireNoError(conn.PublishRequest(schemas.VerbList.Subject("a"), replyTo, nil))
	}
	// The gateway replies in order, so a reply to a wrong subject would arrive first.
	for m := waitForMsg(e, sub); m.Subject != "_INBOX_a.mine"; m = waitForMsg(e, sub) {
		expect.Equal(t, "the subject", m.Subject, schemas.VerbList.Subject("a"))
	}
}

func TestTokenIsCheckedIssuedAndRevoked(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	_, secret, _ := schemas.SplitToken(e.GetToken("a"))
	for _, token := range []string{"", "a", "a.", "a.wrong", "b." + secret, "A." + secret, "operator." + secret, "a@x." + secret} {
		_, err := nats.Connect(e.URL, nats.Token(token))
		expect.Equal(t, "whether "+token+" is refused", errors.Is(err, nats.ErrAuthorization), true)
	}
	if strings.Contains(readStoredText(e), secret) {
		t.Fatal("the stream holds a secret")
	}
	for _, caller := range []string{"a", "head", "auditor1"} {
		_, err := e.ClientFor(caller).IssueToken(t.Context(), "legal")
		e.RequireErrorCode(err, schemas.CodeForbidden)
	}

	second, err := e.ClientFor("chief").IssueToken(t.Context(), "A")
	e.RequireNoError(err)
	revoked, kept := e.ConnectNATS(second.Text, nats.NoReconnect()), e.ConnectNATS(e.GetToken("a"), nats.NoReconnect())
	_, err = e.ClientFor("chief").RevokeToken(t.Context(), second.ID)
	e.RequireNoError(err)
	servertest.WaitUntil(t, "the revoked token's connection ends", revoked.IsClosed)
	e.RequireNoError(kept.Flush())
	_, err = client.Connect(client.Config{URL: e.URL, Token: second.Text})
	e.RequireErrorCode(err, schemas.CodeUnauthenticated)
}

func TestTokenIsRevokedWhenItsAgentIsRemoved(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	token := e.GetToken("d")
	conn := e.ConnectNATS(token, nats.NoReconnect())
	files := servertest.EditOrgFile(t, e.Org, "org.yaml", "[a, c, d]", "[a, c]", "  d: {responsible_id: c_owner, delegates_to: [b]}\n", "", "outsider:", "d:")
	delete(files, getPolicyPath("d"))
	e.ApplyOrg(files)
	servertest.WaitUntil(t, "its connection ends", conn.IsClosed)
	_, err := client.Connect(client.Config{URL: e.URL, Token: token})
	e.RequireErrorCode(err, schemas.CodeUnauthenticated)
}
