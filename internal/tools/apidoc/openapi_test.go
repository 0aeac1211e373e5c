package apidoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/protocol/httpwire"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway/httpapi"
)

func TestOpenAPIMatchesRealTraffic(t *testing.T) {
	run := newScenario(t)
	proxy := newValidatingProxy(t, httpapi.New(run.App.Gateway()))
	server := httptest.NewServer(proxy.mux)
	t.Cleanup(server.Close)
	run.ConnectFunc = func(token string) (*client.Client, error) {
		return client.Connect(client.Config{URL: server.URL, Token: token})
	}
	t.Cleanup(run.CloseClients)

	request := func(method, path, caller, contentType, body string) {
		r, err := http.NewRequestWithContext(t.Context(), method, server.URL+path, strings.NewReader(body))
		expect.NoError(t, err)
		r.Header = http.Header{"Authorization": {"Bearer " + run.GetToken(caller)}, "Content-Type": {contentType}}
		response, err := server.Client().Do(r)
		expect.NoError(t, err)
		t.Cleanup(func() { response.Body.Close() })
	}
	request("GET", httpwire.EventsPath+"?after=0", "audit", "", "")
	request("GET", httpwire.InboxPath, "manager", "", "")
	for _, step := range []func(){run.runPlainPath, run.runRefusals, run.runApprovals, run.runFailedAttempts, run.runReviews, run.runAdminCommands, run.runOrgCommands, run.runReads, run.runAuditWithClient, run.runErasure} {
		step()
	}
	event := `{"specversion": "1.0", "id": "k", "source": "asker", "type": "devir.delegation.request.v1", "data": {"to": "worker", "skill": "plain"}}`
	request("POST", httpwire.CommandsPath, "asker", schemas.ContentType, event)
	request("POST", "/v1/delegations", "asker", schemas.ContentType, event)
	servertest.WaitUntil(t, "both streams have sent an event", func() bool { return proxy.isOperationUsed("events") && proxy.isOperationUsed("inbox") })
	for _, name := range proxy.operations {
		if !proxy.isOperationUsed(name) {
			t.Errorf("the scenario never used %s", name)
		}
	}
}

func (t scenario) runAuditWithClient() {
	ctx, auditor := t.T.Context(), t.ClientFor("audit")
	d := t.WaitForState(t.CompleteJob(t.startJob("worker", "plain"), result), schemas.Completed)
	t.requireNoError(t.ClientFor("manager").SignOff(ctx, schemas.SignOffRequest{Agent: "worker", Until: d.Created, Note: marker}))
	t.requireNoError(t.ClientFor("director").RotateKey(ctx, marker))
	t.requireNoError(auditor.GetCheckpoint(ctx, schemas.CheckpointRequest{Extends: 1}))
	t.RequireNoError(auditor.ExportTrail(ctx, io.Discard, schemas.ExportRequest{Delegation: d.ID, NoContent: true, Extends: []int64{1, 2}}, nil))
	t.requireNoError(client.Collect(auditor.FollowAuditLog(ctx, schemas.Filter{}, ""), 1))
	t.requireNoError(auditor.GetHistory(ctx, d.ID))
	t.requireNoError(auditor.GetAuditReport(ctx, schemas.AuditReportRequest{Agent: "worker", SlowThreshold: 1}))
}

// validatingProxy routes by the OpenAPI document that the API serves, and validates each request and response against it.
type validatingProxy struct {
	t          *testing.T
	mux        *http.ServeMux
	doc        any
	operations []string

	mu       sync.Mutex
	compiler *jsonschema.Compiler
	used     map[string]bool
}

func newValidatingProxy(t *testing.T, api http.Handler) *validatingProxy {
	served := httptest.NewRecorder()
	api.ServeHTTP(served, httptest.NewRequest(http.MethodGet, httpwire.OpenAPIPath, nil))
	r := &validatingProxy{t: t, mux: http.NewServeMux(), doc: parseJSON(t, served.Body.Bytes()), compiler: jsonschema.NewCompiler(), used: map[string]bool{}}
	closeObjects(map[string]any{"$defs": findObject(r.doc, "components", "schemas")})
	delete(findObject(r.doc, "components", "schemas", "Push"), "additionalProperties")
	r.compiler.AssertFormat()
	expect.NoError(t, r.compiler.AddResource(baseURL+"openapi.json", r.doc))
	for path := range findObject(r.doc, "paths") {
		for method := range findObject(r.doc, "paths", path) {
			pointerPath := []string{"paths", path, method}
			r.operations = append(r.operations, findObject(r.doc, pointerPath...)["operationId"].(string))
			r.mux.HandleFunc(strings.ToUpper(method)+" "+path, func(w http.ResponseWriter, request *http.Request) {
				r.checkRequest(pointerPath, request)
				api.ServeHTTP(&validatingWriter{w, r, pointerPath, 200}, request)
			})
		}
	}
	return r
}

func (r *validatingProxy) isOperationUsed(operation string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.used[operation]
}

// validateBody validates text against the schema at pointerPath plus below in the document.
func (r *validatingProxy) validateBody(text []byte, pointerPath []string, below ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	pointer := ""
	for _, name := range slices.Concat(pointerPath, below) {
		pointer += "/" + url.PathEscape(strings.ReplaceAll(name, "/", "~1"))
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	compiled, undocumented := r.compiler.Compile(baseURL + "openapi.json#" + pointer)
	err = errors.Join(err, undocumented)
	if err == nil {
		err = compiled.Validate(value)
	}
	if err != nil {
		r.t.Errorf("%v %v: %v\n%s", pointerPath, below, err, text)
	}
}

func (r *validatingProxy) checkRequest(pointerPath []string, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	request.Body = io.NopCloser(bytes.NewReader(body))
	if len(body) > 0 {
		r.validateBody(body, pointerPath, "requestBody", "content", request.Header.Get("Content-Type"), "schema")
	}
	query := request.URL.Query()
	parameters, _ := findObject(r.doc, pointerPath...)["parameters"].([]any)
	for i, p := range parameters {
		name := findObject(p)["name"].(string)
		if values := query[name]; values != nil {
			text := strings.Join(values, ",")
			switch findObject(p, "schema")["type"] {
			case "array":
				text = "[" + text + "]"
			case "integer", "boolean":
			default:
				text = strconv.Quote(text)
			}
			r.validateBody([]byte(text), pointerPath, "parameters", strconv.Itoa(i), "schema")
		}
		query.Del(name)
	}
	if len(query) > 0 {
		r.t.Errorf("%v does not document %v", pointerPath, slices.Collect(maps.Keys(query)))
	}
}

// validatingWriter validates each Write, which is one complete response body or server-sent event.
type validatingWriter struct {
	http.ResponseWriter
	proxy   *validatingProxy
	pointer []string
	status  int
}

func (w *validatingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *validatingWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *validatingWriter) Write(body []byte) (int, error) {
	r, contentType := w.proxy, w.Header().Get("Content-Type")
	pointerPath := slices.Concat(w.pointer, []string{"responses", fmt.Sprint(w.status)})
	if ref, ok := findObject(r.doc, pointerPath...)["$ref"].(string); ok {
		pointerPath = strings.Split(ref, "/")[1:]
	}
	data, keyword := body, "schema"
	if contentType == "text/event-stream" {
		for event := range httpwire.ReadEvents(bytes.NewReader(body)) {
			data, keyword = event.Data, "x-data"
		}
	}
	if data != nil {
		r.validateBody(data, pointerPath, "content", contentType, keyword)
		r.mu.Lock()
		name := findObject(r.doc, w.pointer...)["operationId"].(string)
		r.used[name] = r.used[name] || w.status == http.StatusOK
		r.mu.Unlock()
	}
	return w.ResponseWriter.Write(body)
}
