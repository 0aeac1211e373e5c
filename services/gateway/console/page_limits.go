package console

import (
	"io"
	"strings"

	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway/admission"
	"github.com/devir-dev/devir/services/gateway/httpauth"
)

// maxPageBytes bounds the HTML of one page.
const maxPageBytes = 16 << 20

var errPageTooLarge = schemas.Errorf(schemas.CodeBadRequest, "This page is too large to show. Use the command line.")

// admitRequest charges the request's bodies to the session's person, and waits for rc.slot, one of that person's
// admission.PageCalls. release is never nil.
func (rc *requestContext) admitRequest() (release func(), err error) {
	var releaseTransfer func()
	rc.w, releaseTransfer, err = httpauth.MeterTransfer(rc.gatewayServer, rc.session.For, rc.w, rc.r)
	if err != nil {
		return func() {}, err
	}
	rc.slot, err = rc.gatewayServer.Admission.AcquireSlot(rc.session.For, admission.PageCalls)
	return func() { rc.slot.Release(); releaseTransfer() }, err
}

// wrapStream releases rc.slot before handle, which streams its response for an unbounded time and builds no page.
func wrapStream(handle handler) handler {
	return func(rc *requestContext) error {
		rc.slot.Release()
		return handle(rc)
	}
}

// pageBuffer is an io.Writer that fails with errPageTooLarge past maxPageBytes.
type pageBuffer struct{ html strings.Builder }

func (b *pageBuffer) Write(data []byte) (int, error) {
	if b.html.Len()+len(data) > maxPageBytes {
		return 0, errPageTooLarge
	}
	return b.html.Write(data)
}

// writePage sends html, or returns slow_down if the person is past admission.MaxTransferBytes.
// It releases rc.slot first, so that a slow connection is charged for its bytes and delays no other page.
func (rc *requestContext) writePage(html string) error {
	if rc.slot != nil && !rc.slot.CanTransfer(len(html)) {
		return rc.gatewayServer.Admission.RejectCall("your unread pages and replies exceed %d MiB.", admission.MaxTransferBytes>>20)
	}
	rc.slot.Release()
	rc.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	rc.w.WriteHeader(rc.status)
	_, _ = io.WriteString(rc.w, html) // It fails only if the browser has disconnected.
	return nil
}
