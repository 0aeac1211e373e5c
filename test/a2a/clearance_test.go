package a2a

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/golang-jwt/jwt/v5"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// verifyClearance checks the clearance of a request to clerk against e's published key and the request itself, and returns its claims.
func verifyClearance(e *servertest.Env, r *http.Request, body string) jwt.MapClaims {
	e.T.Helper()
	var keySet struct {
		Keys []map[string]string `json:"keys"`
	}
	reply := fetchHTTP(e, http.DefaultClient, http.MethodGet, e.HTTPURL+"/.well-known/jwks.json", "")
	e.RequireNoError(json.Unmarshal([]byte(strings.TrimPrefix(reply, "200 OK ")), &keySet))
	key := keySet.Keys[0]
	expect.Equal(e.T, "the private member of the key", key["d"], "")
	x, _ := base64.RawURLEncoding.DecodeString(key["x"])
	y, _ := base64.RawURLEncoding.DecodeString(key["y"])
	getKey := func(*jwt.Token) (any, error) {
		return ecdsa.ParseUncompressedPublicKey(elliptic.P256(), slices.Concat([]byte{4}, x, y))
	}
	claims := jwt.MapClaims{}
	token, err := jwt.ParseWithClaims(r.Header.Get("Devir-Clearance"), claims, getKey,
		jwt.WithValidMethods([]string{"ES256"}), jwt.WithIssuer("devir"), jwt.WithAudience("clerk"), jwt.WithExpirationRequired())
	e.RequireNoError(err)
	expect.Equal(e.T, "kid", fmt.Sprint(token.Header["kid"]), key["kid"])
	expect.Equal(e.T, "method", fmt.Sprint(claims["method"]), r.Method)
	expect.Equal(e.T, "path", fmt.Sprint(claims["path"]), r.RequestURI)
	expect.Equal(e.T, "body_sha256", fmt.Sprint(claims["body_sha256"]), hashText(body))
	return claims
}

func hashText(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func TestClearanceNamesEditedInputAndSurvivesRestart(t *testing.T) {
	s := startService(t, "")
	d := s.Delegate("ann", "clerk", "pay", `{"amount":500}`)
	s.AnswerAsk("owner", d, schemas.Reply{Decision: schemas.Approve, Input: []byte(`{"amount":200.50,"Account":"<ş>"}`)})
	call := s.waitForCall()
	call.respond(200, `{"paid":200.50}`)
	s.WaitForState(d, schemas.Completed)
	s.Restart()

	claims := verifyClearance(s.Env, call.Request, call.body)
	for name, expected := range map[string]string{
		"delegation": d.ID, "attempt": "1", "skill": "pay", "requester": "ann", "originator": "ann", "approvers": "[owner]",
		"input_sha256": hashText(`{"Account":"<ş>","amount":200.5}`),
	} {
		expect.Equal(t, name, fmt.Sprint(claims[name]), expected)
	}
}

func TestClearanceIsOnEveryA2ACall(t *testing.T) {
	e, remote := startRemote(t, a2a.TransportProtocolJSONRPC)
	calls := make(chan *serviceCall, 1024)
	remote.SetInterceptor(func(_ http.ResponseWriter, r *http.Request, body []byte) bool {
		calls <- &serviceCall{Request: r.Clone(r.Context()), body: string(body)}
		return false
	})
	d := requestPayment(e)
	task := remote.WaitForTask()
	servertest.WaitUntil(t, "the card, the message and a poll are requested", func() bool { return len(calls) >= 3 })
	task.Complete(newDataPart(`{"paid":5}`))
	e.WaitForState(d, schemas.Completed)
	for range len(calls) {
		call := <-calls
		claims := verifyClearance(e, call.Request, call.body)
		expect.Equal(t, "the delegation of "+call.body, fmt.Sprint(claims["delegation"]), d.ID)
		expect.Equal(t, "the approvers", fmt.Sprint(claims["approvers"]), "[]")
	}
}

func TestClearanceIsOnEveryMCPCall(t *testing.T) {
	t.Parallel()
	tools := mcp.NewServer(&mcp.Implementation{Name: "clerk", Version: "1"}, nil)
	tools.AddTool(&mcp.Tool{Name: "pay", InputSchema: map[string]any{"type": "object"}}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{StructuredContent: map[string]int{"paid": 5}}, nil
	})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, &mcp.StreamableHTTPOptions{Stateless: true})
	calls := make(chan *serviceCall, 1024)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		calls <- &serviceCall{Request: r.Clone(r.Context()), body: string(body)}
		r.Body = io.NopCloser(bytes.NewReader(body))
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	e := servertest.New(t, servertest.EditOrgFile(t, newOrgFiles(), "org.yaml", "name: Clerk", "mcp: {url: "+server.URL+"}"))
	d := e.WaitForState(requestPayment(e), schemas.Completed)
	var toolCallClaims jwt.MapClaims
	for range len(calls) {
		call := <-calls
		claims := verifyClearance(e, call.Request, call.body)
		if strings.Contains(call.body, `"tools/call"`) {
			toolCallClaims = claims
		}
	}
	expect.Equal(t, "delegation", fmt.Sprint(toolCallClaims["delegation"]), d.ID)
	expect.Equal(t, "input_sha256", fmt.Sprint(toolCallClaims["input_sha256"]), hashText(`{"amount":5}`))
}
