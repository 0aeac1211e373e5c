package httpauth

import (
	"net/http"

	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
	"github.com/devir-dev/devir/services/gateway/admission"
)

// MeterTransfer charges an HTTP exchange to caller: r's body until release is called, and each write to metered
// while it blocks. It returns slow_down if the body would take caller past admission.MaxTransferBytes.
func MeterTransfer(server *gateway.Server, caller string, w http.ResponseWriter, r *http.Request) (metered http.ResponseWriter, release func(), err error) {
	bodyBytes := int(min(r.ContentLength, 2*schemas.MaxCommandBytes))
	if bodyBytes < 0 {
		bodyBytes = schemas.MaxCommandBytes
	}
	release, err = server.Admission.ReserveTransfer(caller, bodyBytes)
	if err != nil {
		return w, nil, err
	}
	return &meteredWriter{ResponseWriter: w, controller: server.Admission, caller: caller}, release, nil
}

type meteredWriter struct {
	http.ResponseWriter
	controller *admission.Controller
	caller     string
}

func (w *meteredWriter) Write(data []byte) (int, error) {
	if len(data) >= admission.MinMeteredBytes {
		w.controller.AddTransferBytes(w.caller, len(data))
		defer w.controller.AddTransferBytes(w.caller, -len(data))
	}
	return w.ResponseWriter.Write(data)
}

// Flush implements http.Flusher, which the A2A and MCP libraries assert.
func (w *meteredWriter) Flush() {
	_ = http.NewResponseController(w.ResponseWriter).Flush() // The next write reports a closed connection.
}

// FlushError is what http.ResponseController calls.
func (w *meteredWriter) FlushError() error {
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// Unwrap gives http.ResponseController the connection's deadlines.
func (w *meteredWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
