package httpwire

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"iter"
	"net/http"
	"time"

	"github.com/devir-dev/devir/schemas"
)

// HeartbeatInterval is the longest time between two writes to an event stream.
const HeartbeatInterval = 15 * time.Second

// Event is one server-sent event. Data is JSON on one line. An Event without Data only sets the reader's last event id.
type Event struct {
	ID   string
	Data []byte
}

// EventWriter sends server-sent events.
type EventWriter struct {
	w          http.ResponseWriter
	controller *http.ResponseController
}

// NewEventWriter makes the response an event stream. The headers are sent with the first event.
func NewEventWriter(w http.ResponseWriter) EventWriter {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	return EventWriter{w, http.NewResponseController(w)}
}

// WriteEvent writes and flushes e. The zero Event is a heartbeat.
func (s EventWriter) WriteEvent(e Event) error {
	var text []byte
	if e.ID != "" {
		text = fmt.Appendf(text, "id: %s\n", e.ID)
	}
	if len(e.Data) > 0 {
		text = fmt.Appendf(text, "data: %s\n", e.Data)
	}
	if text == nil {
		text = []byte(":\n")
	}
	_ = s.controller.SetWriteDeadline(time.Now().Add(writeTimeout))
	_, err := s.w.Write(append(text, '\n'))
	return cmp.Or(err, s.controller.Flush())
}

// ReadEvents yields the events that an EventWriter wrote, including heartbeats, until the stream ends.
func ReadEvents(r io.Reader) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		lines := bufio.NewScanner(r)
		lines.Buffer(nil, 2*schemas.MaxReplyBytes)
		for e := (Event{}); lines.Scan(); {
			switch field, value, _ := bytes.Cut(lines.Bytes(), []byte(": ")); string(field) {
			case "id":
				e.ID = string(value)
			case "data":
				e.Data = bytes.Clone(value)
			case "":
				if !yield(e) {
					return
				}
				e = Event{}
			}
		}
	}
}
