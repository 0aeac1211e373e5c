package interfaces_test

import (
	"encoding/json/v2"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/cli/a2atransport"
	"github.com/devir-dev/devir/internal/cli/mcptransport"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
	"github.com/devir-dev/devir/services/gateway/inprocess"
	"github.com/devir-dev/devir/services/gateway/mcpapi"
)

// dialFunc returns a client for the person or agent id.
type dialFunc func(e *servertest.Env, id string) *client.Client

func dialNATS(e *servertest.Env, id string) *client.Client {
	return mustSucceed(client.Connect(client.Config{URL: e.URL, Token: e.GetToken(id)}))
}

func dialHTTP(e *servertest.Env, id string) *client.Client {
	return mustSucceed(e.ConnectHTTP(e.GetToken(id)))
}

func dialInProcess(e *servertest.Env, id string) *client.Client {
	return inprocess.NewClient(e.App.Gateway(), gateway.NewTrustedSession(id))
}

func dialMCP(e *servertest.Env, id string) *client.Client {
	return mustSucceed(mcptransport.Connect(e.T.Context(), e.HTTPURL, e.GetToken(id)))
}

// dialPipedMCP is `devir mcp` without its process.
func dialPipedMCP(e *servertest.Env, id string) *client.Client {
	clientSide, serverSide := mcp.NewInMemoryTransports()
	mustSucceed(mcpapi.NewServer(e.ClientFor(id)).Connect(e.T.Context(), serverSide, nil))
	return mcptransport.NewClient(mustSucceed(mcptransport.Open(e.T.Context(), clientSide)), id)
}

func dialPlainMCP(e *servertest.Env, id string) *client.Client {
	return mcptransport.NewPlainClient(e.HTTPURL, e.GetToken(id))
}

// newA2ADialer calls buyer's endpoint.
func newA2ADialer(binding a2a.TransportProtocol) dialFunc {
	return func(e *servertest.Env, id string) *client.Client {
		t := mustSucceed(a2atransport.Dial(e.T.Context(), e.HTTPURL, e.GetToken(id), "buyer", binding))
		return client.NewWithTransport(t, id, client.DefaultRetryTimeout)
	}
}

// roleDialers has the interface of each role. A role that the tested interface does not support uses NATS.
type roleDialers struct {
	requester, worker, person dialFunc
	// isA2A excludes the members that an A2A task lacks from the comparison, and has the requester use NATS for verbs that A2A lacks.
	isA2A bool
}

var dialersByInterface = map[string]roleDialers{
	"http":         {dialHTTP, dialHTTP, dialHTTP, false},
	"in process":   {dialInProcess, dialInProcess, dialInProcess, false},
	"mcp":          {dialMCP, dialMCP, dialNATS, false},
	"piped mcp":    {dialPipedMCP, dialPipedMCP, dialNATS, false},
	"plain mcp":    {dialPlainMCP, dialPlainMCP, dialNATS, false},
	"a2a json-rpc": {newA2ADialer(a2a.TransportProtocolJSONRPC), dialNATS, dialNATS, true},
	"a2a rest":     {newA2ADialer(a2a.TransportProtocolHTTPJSON), dialNATS, dialNATS, true},
}

func TestInterfacesGiveSameRepliesAndTrail(t *testing.T) {
	t.Parallel()
	references := map[bool]string{}
	for _, a2a := range []bool{false, true} {
		references[a2a] = runScenarios(t, roleDialers{dialNATS, dialNATS, dialNATS, a2a})
	}
	for name, dialers := range dialersByInterface {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got, expected := strings.Split(runScenarios(t, dialers), "\n"), strings.Split(references[dialers.isA2A], "\n")
			for i := range min(len(got), len(expected)) {
				if got[i] != expected[i] {
					t.Fatalf("line %d is\n%s\nbut over NATS it is\n%s", i+1, got[i], expected[i])
				}
			}
		})
	}
}

// scenarioRun is one run of the scenarios. Its idempotency keys are sequential, so every run has the same ids.
type scenarioRun struct {
	*servertest.Env
	planner, buyer, courier, manager *client.Client
	// fullPlanner is planner, over an interface that has all of a requester's verbs.
	fullPlanner *client.Client
	isA2A       bool

	transcript strings.Builder
	keyCount   int
}

// timeOrSaltPattern matches times and salts.
var timeOrSaltPattern = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z|"salt":"[^"]*"`)

// commandIDPattern matches the members that differ over A2A, where a cancellation has no key and an absent parent means inherit.
var commandIDPattern = regexp.MustCompile(`"(command|fingerprint)":"[^"]*"`)

func runScenarios(t *testing.T, dialers roleDialers) string {
	e := servertest.New(t, orgFiles)
	run := &scenarioRun{Env: e, planner: dialers.requester(e, "planner"), buyer: dialers.worker(e, "buyer"), courier: dialers.worker(e, "courier"), manager: dialers.person(e, "manager")}
	run.fullPlanner, run.isA2A = run.planner, dialers.isA2A
	if dialers.isA2A {
		run.fullPlanner = e.ClientFor("planner")
	}
	for _, c := range []*client.Client{run.planner, run.buyer, run.courier, run.manager} {
		defer c.Close()
	}
	for _, scenario := range scenarios {
		scenario(run)
	}
	for _, stored := range e.ReadEvents() {
		if event := stored.Event; event.Delegation != "" {
			fmt.Fprintf(&run.transcript, "%s %d %s %s\n", event.Delegation, event.Revision, event.Kind, mustSucceed(json.Marshal(event.Data)))
		}
	}
	for _, record := range mustSucceed(client.Collect(run.manager.ListAuditRecords(t.Context(), schemas.ListRequest{}), 0)) {
		record.Cursor = ""
		fmt.Fprintf(&run.transcript, "%s\n", mustSucceed(json.Marshal(record)))
	}
	transcript := timeOrSaltPattern.ReplaceAllString(run.transcript.String(), "~") + "the end"
	if dialers.isA2A {
		return commandIDPattern.ReplaceAllString(transcript, "~")
	}
	return transcript
}

func (run *scenarioRun) nextKey() client.Option {
	run.keyCount++
	return client.Key(fmt.Sprint("key ", run.keyCount))
}

// requireState returns a function that checks a reply's state, and appends the reply to the transcript.
func (run *scenarioRun) requireState(state schemas.State) func(*schemas.Delegation, error) *schemas.Delegation {
	return func(d *schemas.Delegation, err error) *schemas.Delegation {
		run.T.Helper()
		run.RequireNoError(err)
		if d == nil || d.State != state {
			run.T.Fatalf("got %+v, expected the state %s", d, state)
		}
		recorded := *d
		if run.isA2A {
			recorded.Input, recorded.Task = nil, ""
		}
		fmt.Fprintf(&run.transcript, "%s\n", mustSucceed(json.Marshal(recorded)))
		return d
	}
}

// requireError returns a function that checks an error's code, and appends the error to the transcript.
func (run *scenarioRun) requireError(code schemas.ErrorCode) func(*schemas.Delegation, error) {
	return func(_ *schemas.Delegation, err error) {
		run.T.Helper()
		run.RequireErrorCode(err, code)
		fmt.Fprintln(&run.transcript, code, err)
	}
}

// runConcurrently runs wait concurrently with act, and returns wait's results.
func runConcurrently(wait func() (*schemas.Delegation, error), act func()) (d *schemas.Delegation, err error) {
	var waiting sync.WaitGroup
	waiting.Go(func() { d, err = wait() })
	act()
	waiting.Wait()
	return d, err
}
