package client

import (
	"cmp"
	"context"
	"io"
	"iter"
	"math"

	"github.com/devir-dev/devir/schemas"
)

// ListAuditRecords yields one record per closed delegation that the caller may see, latest first.
func (c *Client) ListAuditRecords(ctx context.Context, list schemas.ListRequest) iter.Seq2[*schemas.AuditRecord, error] {
	return c.iterateList(ctx, schemas.VerbAuditLog, list, func(r *schemas.AuditRecord) string { return r.Cursor })
}

// FollowAuditLog yields each record after the cursor `after` once, oldest first, and then waits for more. An empty cursor is the
// start of the log. An error ends the iteration.
func (c *Client) FollowAuditLog(ctx context.Context, filter schemas.Filter, after string) iter.Seq2[*schemas.AuditRecord, error] {
	return iteratePages(after, func(r *schemas.AuditRecord) string { return r.Cursor }, func(after string) (*[]schemas.AuditRecord, error) {
		for {
			page, err := c.sendRead[schemas.FollowPage](ctx, schemas.VerbAuditFollow, longPollTimeout, schemas.FollowRequest{Filter: filter, After: after, Wait: longPollTimeout})
			if err != nil {
				return nil, err
			}
			if len(page.Records) > 0 {
				return &page.Records, nil
			}
			after = cmp.Or(page.Cursor, after)
		}
	})
}

// EventsOptions selects what ReadEvents yields.
type EventsOptions struct {
	// After skips the events up to this Seq, which resumes an earlier read.
	After uint64
	// NoContent replaces each event's content with its digest.
	NoContent bool
	// Follow waits for new events, and retries for as long as the server is unavailable. A permanent error, such as
	// a revoked token or an untrusted certificate, ends the iteration.
	// By default the iteration ends at the event that was last when it started.
	Follow bool
	// OnRetry, if set, is called with the cause once a read has failed twice, and again after each Config.Patience while it fails.
	OnRetry func(cause error)
}

// ReadEvents yields every event of the trail once, in order. Auditors may call it, also with a replay token. An error ends the iteration.
func (c *Client) ReadEvents(ctx context.Context, options EventsOptions) iter.Seq2[*schemas.TrailEvent, error] {
	return func(yield func(*schemas.TrailEvent, error) bool) {
		reader := *c
		reader.onRetry = options.OnRetry
		request := schemas.EventsRequest{After: options.After, NoContent: options.NoContent}
		for endSeq := uint64(math.MaxUint64); ; {
			page, err := reader.readEventsPage(ctx, request, options.Follow)
			if err != nil {
				yield(nil, err)
				return
			}
			if !options.Follow {
				endSeq = min(endSeq, page.LastSeq)
			}
			for i := 0; i < len(page.Events) && request.After < endSeq; i++ {
				request.After = page.Events[i].Seq
				if !yield(&page.Events[i], nil) {
					return
				}
			}
			if request.After >= endSeq {
				return
			}
		}
	}
}

func (c *Client) readEventsPage(ctx context.Context, request schemas.EventsRequest, follow bool) (*schemas.EventsPage, error) {
	if follow {
		request.Wait = longPollTimeout
	}
	for {
		page, err := c.sendRead[schemas.EventsPage](ctx, schemas.VerbAuditEvents, longPollTimeout, request)
		if !follow || !isRetryable(err) || findCertificateError(err) != nil {
			return page, err
		}
	}
}

// GetHistory reads every event of one delegation from the trail.
func (c *Client) GetHistory(ctx context.Context, id string) (*schemas.History, error) {
	return c.sendRead[schemas.History](ctx, schemas.VerbAuditHistory, slowCallTimeout, schemas.HistoryRequest{ID: id})
}

// GetAuditReport reviews one agent over a period. The agent's observer, its managers and auditors may call it.
func (c *Client) GetAuditReport(ctx context.Context, request schemas.AuditReportRequest) (*schemas.AuditReport, error) {
	return c.sendRead[schemas.AuditReport](ctx, schemas.VerbAuditReport, slowCallTimeout, request)
}

// SignOff records that the caller, an agent's observer, has reviewed a period.
// It returns their latest sign-offs of that agent, newest first.
func (c *Client) SignOff(ctx context.Context, sign schemas.SignOffRequest, options ...Option) ([]schemas.SignOff, error) {
	return derefList(c.sendCommand[[]schemas.SignOff](ctx, schemas.VerbAuditSign, 0, sign, options))
}

// GetCheckpoint returns a signed checkpoint that covers every event acknowledged before the call.
func (c *Client) GetCheckpoint(ctx context.Context, request schemas.CheckpointRequest) (*schemas.Checkpoint, error) {
	return c.sendRead[schemas.Checkpoint](ctx, schemas.VerbAuditCheckpoint, slowCallTimeout, request)
}

// GetSigningKey returns the public key that verifies checkpoints and exports.
func (c *Client) GetSigningKey(ctx context.Context) (*schemas.SigningKey, error) {
	return c.sendRead[schemas.SigningKey](ctx, schemas.VerbAuditKey, 0, struct{}{})
}

// RotateKey retires the signing key, and returns the next. Admins and the operator may call it.
func (c *Client) RotateKey(ctx context.Context, reason string, options ...Option) (*schemas.SigningKey, error) {
	if _, err := c.sendCommand[struct{}](ctx, schemas.VerbAuditRotate, 0, schemas.RotateKeyRequest{Reason: reason}, options); err != nil {
		return nil, err
	}
	return c.GetSigningKey(ctx)
}

// ExportTrail writes an export of the trail to w. After each page it calls progress, if not nil, with the trail index reached and
// the trail's size. After an error, the output is incomplete and does not verify.
func (c *Client) ExportTrail(ctx context.Context, w io.Writer, request schemas.ExportRequest, progress func(reached, size int64)) error {
	for {
		page, err := c.sendRead[schemas.ExportPage](ctx, schemas.VerbAuditExport, slowCallTimeout, request)
		if err != nil {
			return err
		}
		if _, err := io.WriteString(w, page.Lines); err != nil {
			return err
		}
		if progress != nil {
			progress(page.Reached, page.Size)
		}
		request.After = page.Next
		if request.After == "" {
			return nil
		}
	}
}
