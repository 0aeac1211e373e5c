package interfaces_test

import (
	"context"
	"encoding/base64"
	"encoding/json/jsontext"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/protocol/httpwire"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
	"github.com/devir-dev/devir/services/gateway/a2aserver"
	"github.com/devir-dev/devir/services/gateway/httpapi"
	"github.com/devir-dev/devir/services/gateway/mcpapi"
)

// The fuzz tests call a real server's handlers in its own process, so that the fuzzer sees their coverage.

// fuzzCallTimeout ends an input that asks to wait. Its decoding is not interrupted.
const fuzzCallTimeout = 100 * time.Millisecond

// fuzzCallers are a requester, a worker, an approver and an auditor.
var fuzzCallers = []string{"planner", "buyer", "manager", "inspector"}

const fuzzRequest = `{"to":"buyer","skill":"buy","input":{"amount":1e2},"estimate":"2 days","deadline":"2999-01-01T00:00:00Z","resources":["a"]}`

type fuzzServer struct {
	server *gateway.Server
	tokens []string
	// dataSeeds fit at least one verb each, and name a running job and an open ask.
	dataSeeds []string
	jobID     string
}

func startFuzzServer(f *testing.F) *fuzzServer {
	e := fixture{servertest.New(f, orgFiles)}
	s := &fuzzServer{server: e.App.Gateway(), jobID: e.submitPurchase("1").ID}
	e.TakeJob("buyer")
	for _, caller := range fuzzCallers {
		s.tokens = append(s.tokens, e.GetToken(caller))
	}
	s.dataSeeds = []string{
		"null", "{}", fuzzRequest, `{"limit":-1,"after":"x","state":"queued","since":"0000-01-01T00:00:00+23:59"}`,
		`{"id":"` + s.jobID + `","attempt":1,"result":{"paid":1,"paid":null}}`, `{"ask":"` + e.WaitForAsk("manager", e.submitPurchase(largeAmount)).ID + `","decision":"redirect"}`,
	}
	return s
}

func (s *fuzzServer) expectNoPanic(t *testing.T) {
	t.Helper()
	for _, component := range recovery.Components {
		expect.Equal(t, "the panic count of "+string(component), s.server.Recoverer.PanicCount(component), 0)
	}
}

// parseHeaderLines reads "Name: value" lines, and keeps the case of each name.
func parseHeaderLines(lines string) map[string][]string {
	header := map[string][]string{}
	for requestLine := range strings.SplitSeq(lines, "\n") {
		if name, value, found := strings.Cut(requestLine, ": "); found {
			header[name] = append(header[name], value)
		}
	}
	return header
}

func formatBinaryHeaders(verb schemas.Verb, id string) string {
	return "ce-specversion: 1.0\nce-source: s\nce-id: " + id + "\nce-type: " + verb.Type()
}

func formatStructuredEvent(verb schemas.Verb, id, members string) string {
	return fmt.Sprintf(`{"specversion":"1.0","source":"s","id":%q,"type":%q,%s}`, id, verb.Type(), members)
}

// serveRequest passes one request to handler. requestLine is "METHOD /path". A request that net/http would refuse is ignored.
func (s *fuzzServer) serveRequest(t *testing.T, handler http.Handler, caller uint8, requestLine, headers, body string) {
	ctx, cancel := context.WithTimeout(t.Context(), fuzzCallTimeout)
	defer cancel()
	method, target, _ := strings.Cut(requestLine, " /")
	request, err := http.NewRequestWithContext(ctx, method, "http://127.0.0.1/"+target, strings.NewReader(body))
	if err != nil {
		return
	}
	if request.Body == nil {
		request.Body = http.NoBody
	}
	for name, values := range parseHeaderLines(headers) {
		request.Header[http.CanonicalHeaderKey(name)] = values
	}
	request.Header.Set("Authorization", "Bearer "+s.tokens[int(caller)%len(s.tokens)])
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, request)
	s.expectNoPanic(t)
	reply := jsontext.Value(response.Body.Bytes())
	if response.Header().Get("Content-Type") == "application/json" && len(reply) > 0 && !reply.IsValid(jsontext.AllowDuplicateNames(true)) {
		t.Fatalf("the reply with status %d is not JSON: %q", response.Code, reply)
	}
}

// FuzzNATSMessage covers commands in structured and binary mode, and reads.
func FuzzNATSMessage(f *testing.F) {
	s, verbs := startFuzzServer(f), schemas.ListVerbs()
	for verbIndex, verb := range verbs {
		for dataIndex, data := range s.dataSeeds {
			id, caller := fmt.Sprint(verb, dataIndex), uint8(dataIndex+1)
			if verb.IsCommand() && dataIndex%2 == 0 {
				f.Add(caller, uint8(verbIndex), "", formatStructuredEvent(verb, id, `"data":`+data))
			} else {
				f.Add(caller, uint8(verbIndex), formatBinaryHeaders(verb, id), data)
			}
		}
	}
	request := uint8(slices.Index(verbs, schemas.VerbRequest))
	for _, body := range []string{
		"", "[", `{"datacontentencoding":"","specversion":"0.3"}`, `{"data_base64":"e30=","specversion":"9"}`,
		formatStructuredEvent(schemas.VerbRequest, "a", `"data_base64":"`+base64.StdEncoding.EncodeToString([]byte(fuzzRequest))+`"`),
		formatStructuredEvent(schemas.VerbRequest, "b", `"time":"","dataschema":"%","datacontenttype":";","datacontentencoding":1`),
	} {
		f.Add(uint8(0), request, "", body)
	}
	f.Add(uint8(0), request, "ce-specversion: 0.3\nce-datacontentencoding: base64", fuzzRequest)
	f.Add(uint8(0), request, formatBinaryHeaders(schemas.VerbRequest, "c")+"\nCe-Id: d", fuzzRequest)

	f.Fuzz(func(t *testing.T, caller, verbIndex uint8, headers, body string) {
		ctx, cancel := context.WithTimeout(t.Context(), fuzzCallTimeout)
		defer cancel()
		call := gateway.NewTrustedSession(fuzzCallers[int(caller)%len(fuzzCallers)]).NewCall(verbs[int(verbIndex)%len(verbs)])
		reply, err := s.server.CallSync(ctx, call, len(body), func() error { return call.ParseMessage(parseHeaderLines(headers), []byte(body)) })
		s.expectNoPanic(t)
		if err == nil && !jsontext.Value(reply).IsValid(jsontext.AllowDuplicateNames(true)) {
			t.Fatalf("the reply is not JSON: %q", reply)
		}
	})
}

func FuzzHTTPRequest(f *testing.F) {
	s := startFuzzServer(f)
	parameters := strings.NewReplacer("{id}", s.jobID, "{ask}", "%00", "{agent}", "buyer")
	for index, spec := range schemas.ListVerbSpecs() {
		requestLine := spec.Method + " " + parameters.Replace(spec.Path)
		f.Add(uint8(index), requestLine, `Idempotency-Key: "\ud800"`, s.dataSeeds[index%len(s.dataSeeds)])
		f.Add(uint8(index), requestLine+"?limit=1&limit=x&open&after=%ff", formatBinaryHeaders(spec.Verb, "%ff"), "")
	}
	f.Add(uint8(0), "POST "+httpwire.CommandsPath, "Content-Type: application/cloudevents+json", formatStructuredEvent(schemas.VerbRequest, "a", `"data":`+fuzzRequest))
	f.Add(uint8(0), "POST /v1/delegations", "Content-Type: application/cloudevents+json", `{"datacontentencoding":"","specversion":"0.3"}`)
	f.Add(uint8(0), "POST /v1/delegations?to=buyer&resources=a&resources=b", "", `{"skill":"buy"}`)
	f.Add(uint8(0), "GET "+httpwire.EventsPath, "Last-Event-ID: 18446744073709551615", "")
	f.Add(uint8(0), "GET "+httpwire.EventsPath+"?after=0", "", "")
	handler := httpapi.New(s.server)
	f.Fuzz(func(t *testing.T, caller uint8, requestLine, headers, body string) {
		s.serveRequest(t, handler, caller, requestLine, headers, body)
	})
}

func FuzzA2ARequest(f *testing.F) {
	s := startFuzzServer(f)
	const send = `{"message":{"messageId":"m","role":"ROLE_USER","metadata":{"skill":"buy","estimate":""},"parts":[%s]},"configuration":{"returnImmediately":true}}`
	parameters := []string{
		"null", `{"message":null}`, `{"id":"unknown","historyLength":-1}`, `{"pageSize":1,"pageToken":"1.x"}`,
		fmt.Sprintf(send, `{"data":{"amount":1}},{"text":"a","metadata":{"type":[]}}`), fmt.Sprintf(send, `null,{"DATA":9},{"raw":"eA=="},{"data":null}`),
	}
	for _, body := range parameters {
		for _, method := range []string{"SendMessage", "SendStreamingMessage", "GetTask", "ListTasks", "CancelTask", "SubscribeToTask", "GetExtendedAgentCard"} {
			f.Add("POST /agents/buyer/", "", fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, body))
		}
		f.Add("POST /agents/buyer/message:send", "Content-Type: application/a2a+json", body)
	}
	for _, path := range []string{"", ".well-known/agent-card.json", "tasks?pageToken=-1.1&status=x", "tasks/" + s.jobID, "tasks/x/pushNotificationConfigs"} {
		f.Add("GET /agents/buyer/"+path, "Accept: ;", "")
	}
	handler := a2aserver.New(s.server)
	f.Fuzz(func(t *testing.T, requestLine, headers, body string) {
		s.serveRequest(t, handler, 0, requestLine, "A2A-Version: 1.0\n"+headers, body)
	})
}

func FuzzMCPRequest(f *testing.F) {
	s := startFuzzServer(f)
	const message = `{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`
	const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
	for _, method := range []string{
		"initialize", "server/discover", "ping", "tools/list", "tools/call", "prompts/get", "resources/read", "resources/subscribe",
		"completion/complete", "logging/setLevel", "subscriptions/listen", "notifications/cancelled", "notifications/progress",
	} {
		f.Add(uint8(0), "", fmt.Sprintf(message, method, "null"))
		f.Add(uint8(0), "", fmt.Sprintf(`[null,{"jsonrpc":"2.0","method":%q}]`, method))
		f.Add(uint8(0), "", fmt.Sprintf(`{"jsonrpc":"2.0","method":%q}`, method))
		f.Add(uint8(0), "Mcp-Protocol-Version: 2026-07-28\nMcp-Method: "+method,
			fmt.Sprintf(message, method, `{"cursor":"x","notifications":{"toolsListChanged":true,"resourceSubscriptions":["a"]},`+meta+`}`))
	}
	arguments := append(slices.Clone(s.dataSeeds), `"{}"`, `{"member":"id","offset":-1}`, `{"id":"`+s.jobID+`","member":"input","offset":"3"}`, `{"input":"{","wait":0}`)
	for index, tool := range []string{"delegate", "finish_job", "get_delegation", "list_delegations", "list_agents", "whoami"} {
		for _, data := range arguments {
			f.Add(uint8(index%2), "Idempotency-Key: k", fmt.Sprintf(message, "tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, data)))
		}
	}
	handler := mcpapi.NewHandler(s.server)
	f.Fuzz(func(t *testing.T, caller uint8, headers, body string) {
		s.serveRequest(t, handler, caller, "POST /mcp", strings.Join(append(slices.Clone(mcpHeaders), headers), "\n"), body)
	})
}

func TestParseMessageRejectsAttributeWithTwoValues(t *testing.T) {
	call := &gateway.Call{Verb: schemas.VerbRequest}
	err := call.ParseMessage(parseHeaderLines(formatBinaryHeaders(schemas.VerbRequest, "a")+"\nCe-Id: b"), []byte(fuzzRequest))
	expect.Contains(t, fmt.Sprint(err), `gives "ce-id" twice`)
}
