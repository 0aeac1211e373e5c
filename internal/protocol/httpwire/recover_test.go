package httpwire

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/internal/testing/expect"
)

func TestRecoverPanics(t *testing.T) {
	for name, c := range map[string]struct {
		handler    http.HandlerFunc
		status     int
		aborted    bool
		panicCount uint64
	}{
		"before the response": {func(http.ResponseWriter, *http.Request) { panic("injected") }, http.StatusServiceUnavailable, false, 1},
		"during the response": {func(w http.ResponseWriter, _ *http.Request) { w.(http.Flusher).Flush(); panic("injected") }, http.StatusOK, true, 1},
		"an intended abort":   {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, http.StatusOK, true, 0},
	} {
		t.Run(name, func(t *testing.T) {
			recoverer, response := recovery.New(slog.New(slog.DiscardHandler)), httptest.NewRecorder()
			err := recovery.CatchPanic(func() {
				RecoverPanics(recoverer, c.handler).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
			})
			expect.Equal(t, "the status", response.Code, c.status)
			expect.Equal(t, "the connection is aborted", errors.Is(err, http.ErrAbortHandler), c.aborted)
			expect.Equal(t, "the panic count", recoverer.PanicCount(recovery.HTTP), c.panicCount)
		})
	}
}
