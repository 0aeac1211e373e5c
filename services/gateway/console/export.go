package console

import (
	"fmt"
	"io"
	"net/http"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/schemas"
)

// download is a response that gets its attachment headers at the first Write. Until then, an error can still be rendered as a page.
type download struct {
	w                     http.ResponseWriter
	filename, contentType string
	started               bool
}

func (d *download) Write(data []byte) (int, error) {
	if !d.started {
		d.started = true
		d.w.Header().Set("Content-Type", d.contentType)
		d.w.Header().Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", d.filename))
	}
	return d.w.Write(data)
}

// abortOnError returns err, or aborts the connection if the body has started, so that a truncated file does not look complete.
func (d *download) abortOnError(err error) error {
	if err != nil && d.started {
		panic(http.ErrAbortHandler)
	}
	return err
}

func exportLog(rc *requestContext) error {
	filter, _ := rc.parseAuditFilter()
	out := &download{w: rc.w, filename: "devir-log.csv", contentType: "text/csv; charset=utf-8"}
	header := render.RecordsCSVHeader
	for record, err := range rc.api.ListAuditRecords(rc.ctx, schemas.ListRequest{Filter: filter, Limit: schemas.MaxPageSize}) {
		if err == nil {
			_, err = io.WriteString(out, header)
		}
		header = ""
		if err == nil {
			err = render.WriteRecordCSV(out, record)
		}
		if err != nil {
			return out.abortOnError(err)
		}
	}
	_, err := io.WriteString(out, header)
	return out.abortOnError(err)
}

// exportTrail is a POST, since it makes the audit-writer sign a checkpoint.
func exportTrail(rc *requestContext) error {
	q := schemas.ExportRequest{Delegation: rc.getFormValue("delegation")}
	out := &download{w: rc.w, filename: "devir-trail.jsonl", contentType: "application/jsonl"}
	err := rc.api.ExportTrail(rc.ctx, out, q, nil)
	if client.CodeOf(err) == schemas.CodeForbidden && !out.started {
		// A viewer who may not read all content still gets the envelopes and proofs.
		q.NoContent = true
		err = rc.api.ExportTrail(rc.ctx, out, q, nil)
	}
	return out.abortOnError(err)
}
