package a2atest

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"encoding/json/jsontext"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

// The SDK's store copies each task through gob, and fails one whose data part has a type that gob does not know.
func init() { gob.Register(jsontext.Value{}) }

// Server is the official A2A server on loopback. The test acts as its agent, through WaitForTask.
type Server struct {
	URL string
	// Card may be changed before the first job.
	Card *a2a.AgentCard
	// SendCount and CancelCount count the messages and the cancellations that reached the agent.
	SendCount, CancelCount atomic.Int32

	t           testing.TB
	tasks       chan *Task
	mu          sync.Mutex
	interceptor func(http.ResponseWriter, *http.Request, []byte) bool
}

// Task is a message that the Server has received. Its handler send the agent's events.
type Task struct {
	*a2asrv.ExecutorContext
	events chan a2a.Event
}

// NewServer starts a Server with one binding. It stops when the test ends.
func NewServer(t testing.TB, binding a2a.TransportProtocol) *Server {
	s := &Server{t: t, tasks: make(chan *Task, 64)}
	handler := a2asrv.NewHandler(executor{s}, a2asrv.WithLogger(slog.New(slog.DiscardHandler)))
	mux := http.NewServeMux()
	cardHandler := a2asrv.NewAgentCardHandler(a2asrv.AgentCardProducerFn(func(context.Context) (*a2a.AgentCard, error) { return s.Card, nil }))
	switch binding {
	case a2a.TransportProtocolHTTPJSON:
		mux.Handle("/", a2asrv.NewRESTHandler(handler))
	case LegacyJSONRPC:
		mux.Handle("/", a2av0.NewJSONRPCHandler(handler))
		binding = a2a.TransportProtocolJSONRPC
		cardHandler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			card := a2av0.FromV1AgentCard(s.Card)
			card.ProtocolVersion = "0.3.0"
			_ = json.NewEncoder(w).Encode(card) // It fails only if the caller has disconnected.
		})
	default:
		mux.Handle("/", a2asrv.NewJSONRPCHandler(handler))
	}
	mux.Handle(a2asrv.WellKnownAgentCardPath, cardHandler)
	httpServer := httptest.NewServer(s.wrapWithInterceptor(mux))
	t.Cleanup(func() { httpServer.CloseClientConnections(); httpServer.Close() })
	s.URL, s.Card = httpServer.URL, &a2a.AgentCard{
		Name: "remote", SupportedInterfaces: []*a2a.AgentInterface{a2a.NewAgentInterface(httpServer.URL, binding)},
		Capabilities: a2a.AgentCapabilities{Streaming: true},
	}
	return s
}

// SetInterceptor passes each request to interceptor first. The Server handles it only if that returns false. nil removes it.
func (s *Server) SetInterceptor(interceptor func(w http.ResponseWriter, r *http.Request, body []byte) (isHandled bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.interceptor = interceptor
}

func (s *Server) wrapWithInterceptor(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		s.mu.Lock()
		interceptor := s.interceptor
		s.mu.Unlock()
		if interceptor == nil || !interceptor(w, r, body) {
			next.ServeHTTP(w, r)
		}
	})
}

// WaitForTask waits for the next message, for up to a minute.
func (s *Server) WaitForTask() *Task {
	s.t.Helper()
	select {
	case task := <-s.tasks:
		return task
	case <-time.After(time.Minute):
		s.t.Fatal("the remote agent received no message within a minute")
		return nil
	}
}

// SetStatus moves the task to a state, with a status message.
func (t *Task) SetStatus(state a2a.TaskState, text string) {
	t.events <- a2a.NewStatusUpdateEvent(t, state, a2a.NewMessageForTask(a2a.MessageRoleAgent, t, a2a.NewTextPart(text)))
}

// Complete ends the task with one artifact.
func (t *Task) Complete(parts ...*a2a.Part) {
	t.events <- a2a.NewArtifactEvent(t, parts...)
	t.SetStatus(a2a.TaskStateCompleted, "Done.")
}

// SetState moves the task to a state, without a status message.
func (t *Task) SetState(state a2a.TaskState) { t.events <- a2a.NewStatusUpdateEvent(t, state, nil) }

// StreamChunks ends the task with one artifact, to which each chunk after first is appended.
func (t *Task) StreamChunks(first string, rest ...string) {
	start := a2a.NewArtifactEvent(t, a2a.NewTextPart(first))
	t.events <- start
	for _, chunk := range rest {
		t.events <- a2a.NewArtifactUpdateEvent(t, start.Artifact.ID, a2a.NewTextPart(chunk))
	}
	t.SetState(a2a.TaskStateCompleted)
}

type executor struct{ *Server }

func (e executor) Execute(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		task := &Task{call, make(chan a2a.Event, 16)}
		e.SendCount.Add(1)
		e.tasks <- task
		for more := yield(a2a.NewSubmittedTask(call, call.Message), nil); more; {
			select {
			case event := <-task.events:
				update, ok := event.(*a2a.TaskStatusUpdateEvent)
				more = yield(event, nil) && (!ok || update.Status.State == a2a.TaskStateWorking)
			case <-ctx.Done():
				return
			case <-e.t.Context().Done():
				// The SDK's goroutines last until the task has ended.
				yield(nil, context.Canceled)
				return
			}
		}
	}
}

func (e executor) Cancel(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		e.CancelCount.Add(1)
		yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCanceled, nil), nil)
	}
}
