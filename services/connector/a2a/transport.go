// Package a2a is the connector's transport for remote agents that are A2A servers: 1.0 over JSON-RPC or HTTP+JSON, and 0.3 over JSON-RPC.
//
// It calls only the origin of the agent's URL, follows no redirect, and redacts the credential from every reply.
package a2a

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/protocol/a2aparts"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/connector"
	"github.com/devir-dev/devir/services/connector/outbound"
)

// callTimeout bounds every call but SendMessage and SubscribeToTask.
const callTimeout = 30 * time.Second

// rejectionErrors are the errors with which an A2A server refuses a message before it starts any work.
var rejectionErrors = []error{
	a2a.ErrParseError, a2a.ErrInvalidRequest, a2a.ErrMethodNotFound, a2a.ErrInvalidParams, a2a.ErrUnsupportedOperation,
	a2a.ErrUnsupportedContentType, a2a.ErrExtensionSupportRequired, a2a.ErrVersionNotSupported, a2a.ErrUnauthenticated, a2a.ErrUnauthorized,
}

// Transport implements connector.Transport for one A2A server.
type Transport struct {
	remote org.Remote
	// origin is the scheme, host and port of remote.URL.
	origin string
	http   *http.Client
	card   atomic.Pointer[cachedCard]
	// cardLock is a semaphore of size 1 that is held while the card is requested.
	cardLock chan struct{}
}

// NewTransport returns a Transport for config.Remote.
func NewTransport(config outbound.Config) *Transport {
	next := outbound.NewRoundTripper(config)
	return &Transport{remote: config.Remote, cardLock: make(chan struct{}, 1), origin: next.Origin(), http: &http.Client{Transport: dataPartTransport{next}}}
}

// Close implements connector.Transport.
func (t *Transport) Close() { t.http.CloseIdleConnections() }

// Send implements connector.Transport. It represents a reply that is a message as a completed task without an id.
func (t *Transport) Send(ctx context.Context, job *schemas.Delegation, p *policy.Policy, precondition func() error) (connector.Task, error) {
	startedAt := time.Now()
	card, err := t.loadCard(ctx)
	if err == nil {
		err = precondition()
	}
	if err != nil {
		return nil, err
	}
	input := a2aparts.NewOutgoingData(job.Input)
	ctx, data := withCallData(ctx, input)
	message := buildMessage(job, input.PlaceholderPart(), p, card.acceptsJSON)
	if card.rejectsDataParts {
		message.Parts = slices.DeleteFunc(message.Parts, func(part *a2a.Part) bool { return part.Data() != nil })
	}
	result, err := card.client.SendMessage(ctx, &a2a.SendMessageRequest{Message: message, Config: &a2a.SendMessageConfig{ReturnImmediately: true}})
	if err != nil {
		return nil, t.handleSendError(err, card, card.checkedAt.Before(startedAt))
	}
	if message, ok := result.(*a2a.Message); ok && message != nil {
		return &task{t, &a2a.Task{Status: a2a.TaskStatus{State: a2a.TaskStateCompleted, Message: message}}, data}, nil
	}
	if started, ok := result.(*a2a.Task); ok && started != nil && started.ID != "" {
		return &task{t, started, data}, nil
	}
	return nil, errNoTaskID
}

var errNoTaskID = errors.New("its reply names no task")

// handleSendError classifies err, and expires card if it may be the cause. If card
// was read from the cache and its interface no longer exists, the error is retryable.
func (t *Transport) handleSendError(err error, card *cachedCard, wasCached bool) error {
	err = classifySendError(err)
	cause, isNotStarted := errors.AsType[*connector.NotStartedError](err)
	isOutdated := isNotStarted && isInterfaceMissing(cause.Err)
	if isOutdated || !isNotStarted {
		t.expireCard(card)
	}
	if isOutdated && wasCached {
		return &connector.NotStartedError{Err: cause.Err, Retryable: true}
	}
	return err
}

// isInterfaceMissing reports whether err shows that the server has moved or changed its version of A2A.
func isInterfaceMissing(err error) bool {
	return errors.Is(err, errNotFound) || errors.Is(err, a2a.ErrMethodNotFound) || errors.Is(err, a2a.ErrVersionNotSupported)
}

// classifySendError wraps err in a *connector.NotStartedError if it is one of rejectionErrors.
func classifySendError(err error) error {
	// The SDK also wraps ErrParseError when it cannot parse the reply, but only an error from the server is an *a2a.Error.
	_, isFromServer := errors.AsType[*a2a.Error](err)
	if isFromServer && slices.ContainsFunc(rejectionErrors, func(rejection error) bool { return errors.Is(err, rejection) }) {
		return &connector.NotStartedError{Err: err}
	}
	return err
}

// newRejectedError returns a *connector.NotStartedError that is not retryable.
func newRejectedError(format string, args ...any) error {
	return &connector.NotStartedError{Err: fmt.Errorf(format, args...)}
}

// GetTask implements connector.Transport.
func (t *Transport) GetTask(ctx context.Context, taskID string) (connector.Task, error) {
	current, err := t.fetchTask(ctx, taskID, 0)
	switch {
	case errors.Is(err, a2a.ErrTaskNotFound), errors.Is(err, outbound.ErrReplyTooLarge):
		return nil, fmt.Errorf("%w: %w", connector.ErrTaskUnreadable, err)
	case err != nil:
		return nil, err
	}
	return current, nil
}

// fetchTask returns a task with its last historyLength messages.
func (t *Transport) fetchTask(ctx context.Context, taskID string, historyLength int) (*task, error) {
	card, err := t.loadCard(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	ctx, data := withCallData(ctx, nil)
	current, err := card.client.GetTask(ctx, &a2a.GetTaskRequest{ID: a2a.TaskID(taskID), HistoryLength: &historyLength})
	if isInterfaceMissing(err) {
		t.expireCard(card)
	}
	switch {
	case err != nil:
		return nil, err
	case current == nil || current.ID == "":
		return nil, errNoTaskID
	}
	return &task{t, current, data}, nil
}

// CancelTask implements connector.Transport.
func (t *Transport) CancelTask(ctx context.Context, taskID string) error {
	card, err := t.loadCard(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err = card.client.CancelTask(ctx, &a2a.CancelTaskRequest{ID: a2a.TaskID(taskID)})
	if errors.Is(err, a2a.ErrTaskNotCancelable) || errors.Is(err, a2a.ErrTaskNotFound) {
		return nil
	}
	return err
}

// WatchTask implements connector.Transport with one SubscribeToTask stream, if the card supports streaming. It ignores artifact chunks.
func (t *Transport) WatchTask(ctx context.Context, taskID string, onChange func()) {
	card, err := t.loadCard(ctx)
	if err != nil || !card.supportsStreaming {
		return
	}
	for event, err := range card.client.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: a2a.TaskID(taskID)}) {
		if _, isChunk := event.(*a2a.TaskArtifactUpdateEvent); err != nil || !isChunk {
			onChange()
		}
	}
}
