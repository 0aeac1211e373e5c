package httpwire

import (
	"errors"
	"net/http"

	"github.com/devir-dev/devir/internal/recovery"
)

// RecoverPanics answers 503 to a request whose handler panics. If the response
// has started, it aborts the connection, so that a truncated body never looks complete.
func RecoverPanics(recoverer *recovery.Recoverer, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tracked := &trackedWriter{ResponseWriter: w}
		aborted := false
		err := recoverer.Run(recovery.HTTP, func() { aborted = serveUntilAbort(next, tracked, r) })
		switch {
		case aborted, err != nil && tracked.started:
			panic(http.ErrAbortHandler)
		case err != nil:
			clear(w.Header())
			WriteError(w, err)
		}
	})
}

// serveUntilAbort reports whether next raised http.ErrAbortHandler, which is intentional. Any other panic propagates.
func serveUntilAbort(next http.Handler, w http.ResponseWriter, r *http.Request) (aborted bool) {
	err := recovery.CatchPanic(func() { next.ServeHTTP(w, r) })
	if err != nil && !errors.Is(err, http.ErrAbortHandler) {
		panic(err)
	}
	return err != nil
}

// trackedWriter records whether any part of the response has been written.
type trackedWriter struct {
	http.ResponseWriter
	started bool
}

func (w *trackedWriter) WriteHeader(status int) {
	w.started = true
	w.ResponseWriter.WriteHeader(status)
}

func (w *trackedWriter) Write(data []byte) (int, error) {
	w.started = true
	return w.ResponseWriter.Write(data)
}

// FlushError is what http.ResponseController calls.
func (w *trackedWriter) FlushError() error {
	w.started = true
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// Flush implements http.Flusher, which the A2A and MCP SDKs require.
func (w *trackedWriter) Flush() { _ = w.FlushError() }

// Unwrap lets http.ResponseController set deadlines.
func (w *trackedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
