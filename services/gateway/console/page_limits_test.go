package console

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
	"github.com/devir-dev/devir/services/gateway/admission"
)

func TestWritePageRefusesPersonPastTransferLimit(t *testing.T) {
	controller := admission.NewController(1000)
	controller.AddTransferBytes("lead", admission.MaxTransferBytes+1)
	for person, expected := range map[string]schemas.ErrorCode{"lead": schemas.CodeSlowDown, "other": ""} {
		rc := &requestContext{
			console: &console{gatewayServer: &gateway.Server{Admission: controller}}, session: &gateway.Session{For: person},
			w: httptest.NewRecorder(), r: httptest.NewRequest(http.MethodGet, "/", nil), status: http.StatusOK,
		}
		release, err := rc.admitRequest()
		if err != nil {
			t.Fatal(err)
		}
		expect.Equal(t, "error code for "+person, client.CodeOf(rc.writePage(strings.Repeat("x", admission.MinMeteredBytes))), expected)
		release()
	}
}

func TestPageBufferRefusesOversizedPage(t *testing.T) {
	var page pageBuffer
	_, err := page.Write(make([]byte, maxPageBytes+1))
	expect.Equal(t, "error code", client.CodeOf(err), schemas.CodeBadRequest)
}
