//go:build unix

package chaos

import (
	"encoding/json/jsontext"
	"fmt"
	"sync"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/simulator/oracle"
	"github.com/devir-dev/devir/schemas"
)

// Call is one call and its answer, as the caller saw them. The client's own resends are within it.
type Call struct {
	oracle.Call
	// About is the delegation that the call named, if any.
	About string
	// Content is the input of a request, or the value of a result.
	Content jsontext.Value
	// Sent and Answered count from the start of the run.
	Sent, Answered time.Duration
	ErrorCode      schemas.ErrorCode
	Shown          DelegationSnapshot
}

// DelegationSnapshot is what a reply said about a delegation. It is zero for a take that got no job.
type DelegationSnapshot struct {
	ID      string         `json:"id,omitzero"`
	State   schemas.State  `json:"state,omitzero"`
	Attempt int            `json:"attempt,omitzero"`
	Input   jsontext.Value `json:"input,omitzero"`
	Result  jsontext.Value `json:"result,omitzero"`
	Erased  bool           `json:"erased,omitzero"`
}

// history is the callers' own record. It is safe for concurrent use.
type history struct {
	startedAt time.Time
	mu        sync.Mutex
	calls     []Call
	erasures  []Erasure
}

// recordCall makes a call and records its reply. An API error is recorded for Check, and returns a nil delegation.
func (h *history) recordCall(entry Call, send sendCall) (*schemas.Delegation, error) {
	entry.Sent = time.Since(h.startedAt)
	d, err := send(client.Key(entry.Key))
	entry.Answered, entry.ErrorCode = time.Since(h.startedAt), client.CodeOf(err)
	if err != nil && (entry.ErrorCode == "" || entry.ErrorCode == schemas.CodeUnavailable) {
		return nil, fmt.Errorf("%+v: %w", entry, err)
	}
	if d != nil {
		entry.Shown = DelegationSnapshot{d.ID, d.State, d.Attempt, d.Input, d.Result, d.Erased}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls = append(h.calls, entry)
	return d, nil
}
