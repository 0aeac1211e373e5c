package mcpworker

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/devir-dev/devir/internal/render"
)

// maxLineBytes is the length at which an unfinished line is written anyway.
const maxLineBytes = 16 << 10

// escapingWriter writes whole lines to next, with control characters escaped. A server's log can quote a requester's input.
type escapingWriter struct {
	next io.Writer

	mu      sync.Mutex
	pending []byte
}

func (w *escapingWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for line := range bytes.Lines(data) {
		w.pending = append(w.pending, line...)
		if bytes.HasSuffix(line, []byte("\n")) || len(w.pending) >= maxLineBytes {
			w.writePending()
		}
	}
	return len(data), nil
}

// flush writes an unfinished last line.
func (w *escapingWriter) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.pending) > 0 {
		w.writePending()
	}
}

func (w *escapingWriter) writePending() {
	fmt.Fprintln(w.next, render.EscapeLine(strings.TrimRight(string(w.pending), "\r\n")))
	w.pending = w.pending[:0]
}
