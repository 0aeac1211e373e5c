package tracing

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/devir-dev/devir/internal/testing/expect"
)

func TestNewSpanExporterSelectsProtocolFromEnvironment(t *testing.T) {
	for _, c := range []struct{ protocol, tracesProtocol, contentType string }{
		{"", "", "application/x-protobuf"},
		{"http/protobuf", "", "application/x-protobuf"},
		{"http/json", "", "application/json"},
		{"grpc", "", "application/grpc"},
		{"http/protobuf", "grpc", "application/grpc"},
		{"grpc", "http/json", "application/json"},
	} {
		t.Run(c.protocol+","+c.tracesProtocol, func(t *testing.T) {
			contentTypes := make(chan string, 1)
			collector := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				contentTypes <- r.Header.Get("Content-Type")
				if r.ProtoMajor == 2 {
					// An empty gRPC message, with the status OK.
					w.Header().Set("Content-Type", "application/grpc")
					w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
					_, _ = w.Write(make([]byte, 5))
				}
			}))
			collector.Config.Protocols = new(http.Protocols)
			collector.Config.Protocols.SetHTTP1(true)
			collector.Config.Protocols.SetUnencryptedHTTP2(true)
			collector.Start()
			defer collector.Close()
			t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", collector.URL)
			t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", c.protocol)
			t.Setenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", c.tracesProtocol)
			exporter, err := newSpanExporter(t.Context())
			expect.NoError(t, err)
			defer exporter.Shutdown(context.WithoutCancel(t.Context())) //nolint:errcheck // The export is checked.
			expect.NoError(t, exporter.ExportSpans(t.Context(), tracetest.SpanStubs{{Name: "delegation"}}.Snapshots()))
			expect.Equal(t, "Content-Type", <-contentTypes, c.contentType)
		})
	}
}

func TestNewSpanExporterRejectsUnknownProtocol(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "")
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "thrift")
	_, err := newSpanExporter(t.Context())
	expect.Contains(t, fmt.Sprint(err), `OTEL_EXPORTER_OTLP_PROTOCOL is "thrift"`, "grpc, http/protobuf or http/json")
}
