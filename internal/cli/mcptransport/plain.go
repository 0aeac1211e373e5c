package mcptransport

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/protocol/httpwire"
	"github.com/devir-dev/devir/schemas"
)

const (
	plainVersion = "2026-07-28"
	plainCall    = `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s,"_meta":{"traceparent":%q,` +
		`"io.modelcontextprotocol/protocolVersion":"` + plainVersion + `","io.modelcontextprotocol/clientCapabilities":{}}}}`
)

// NewPlainClient is Connect without the SDK, whose client takes more CPU than the server does. Each call is one POST.
func NewPlainClient(url, token string) *client.Client {
	var calls atomic.Int64
	call := func(ctx context.Context, tool string, arguments []byte, traceparent string) ([]byte, error) {
		body := fmt.Appendf(make([]byte, 0, len(arguments)+2*len(plainCall)), plainCall, calls.Add(1), tool, arguments, traceparent)
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/mcp", bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		request.Header = http.Header{
			"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
			"Mcp-Protocol-Version": {plainVersion}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {tool},
		}
		return postToolCall(request)
	}
	id, _, _ := schemas.SplitToken(token)
	return client.NewWithTransport(transport{call, httpTransport.CloseIdleConnections}, id, client.DefaultRetryTimeout)
}

func postToolCall(request *http.Request) ([]byte, error) {
	response, err := httpTransport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := httpwire.ReadBody(response.Body, response.ContentLength)
	if err != nil {
		return nil, err
	}
	var reply struct {
		Result struct {
			Content jsontext.Value `json:"structuredContent"`
		} `json:"result"`
	}
	if json.Unmarshal(body, &reply) != nil || reply.Result.Content == nil {
		return nil, fmt.Errorf("the answer is %s: %.200s", response.Status, body)
	}
	return schemas.ParseReply(reply.Result.Content)
}
