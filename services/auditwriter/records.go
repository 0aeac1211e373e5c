package auditwriter

import (
	"context"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/query"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

const (
	// maxFollowWait is below the gateway's timeout for a forwarded query.
	maxFollowWait = 25 * time.Second
	// followDebounce is the minimum time between a follower's searches, which bounds its cost under load.
	followDebounce = 50 * time.Millisecond
	// initialFollowRange is the number of sequences in a follower's first search. They hold less than a page of reports.
	initialFollowRange = 2 * schemas.MaxPageSize
)

// ListRecords returns a page of the records that the caller may see, most recently closed first.
func (s *Service) ListRecords(ctx context.Context, caller string, request schemas.ListRequest) (*access.Page, error) {
	page, after, err := access.NewPage(request.Page)
	if err != nil {
		return nil, err
	}
	snapshot, err := s.takeQuerySnapshot(ctx, caller)
	if err != nil {
		return nil, err
	}
	err = snapshot.delegations.VisitReported(snapshot.viewer.RestrictQuery(query.New(request.Filter)), after, func(d *state.Delegation) bool {
		record, ok := snapshot.viewer.ProjectRecord(d)
		return !ok || page.Add(record)
	})
	if err == nil && page.IsEmpty() && request.After == "" {
		err = snapshot.viewer.CheckFilterNames(request.Filter)
	}
	return page, err
}

// FollowPage encodes as a schemas.FollowPage, and is limited to schemas.MaxReplyBytes.
type FollowPage struct {
	Records *access.Page `json:"records"`
	Cursor  string       `json:"cursor,omitzero"`
}

// FollowRecords returns the records after request.After, oldest first. If there are none, it waits up to request.Wait for one.
func (s *Service) FollowRecords(ctx context.Context, caller string, request schemas.FollowRequest) (*FollowPage, error) {
	page, after, err := access.NewPage(schemas.Page{After: request.After, Limit: schemas.MaxPageSize})
	if err != nil {
		return nil, err
	}
	timeout := time.After(min(time.Duration(request.Wait), maxFollowWait))
	for searchedSeq := after.Seq; ; time.Sleep(followDebounce) {
		snapshot, err := s.takeQuerySnapshot(ctx, caller)
		if err != nil {
			return nil, err
		}
		records, err := snapshot.findRecordsAfter(query.New(request.Filter), searchedSeq)
		if err != nil || len(records) > 0 {
			return fillPage(page, records), err
		}
		searchedSeq = max(searchedSeq, snapshot.seq)
		select {
		case <-snapshot.reportFiled:
		case <-timeout:
			return &FollowPage{page, query.Cursor{Reported: true, Seq: searchedSeq}.String()}, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func fillPage(page *access.Page, records []schemas.AuditRecord) *FollowPage {
	for _, record := range records {
		if !page.Add(record) {
			break
		}
	}
	return &FollowPage{Records: page}
}

// findRecordsAfter returns the first matching records after the sequence after, oldest first, or none if there are none up
// to s.seq. The index iterates only backward, so it is searched in consecutive ranges, each twice as long as the previous.
func (s querySnapshot) findRecordsAfter(q query.Query, after uint64) (records []schemas.AuditRecord, err error) {
	q = s.viewer.RestrictQuery(q)
	resultBytes := 0
	for rangeLength := uint64(initialFollowRange); after < s.seq && len(records) == 0 && err == nil; after, rangeLength = after+rangeLength, 2*rangeLength {
		err = s.delegations.VisitReported(q, query.Cursor{Reported: true, Seq: after + rangeLength + 1}, func(d *state.Delegation) bool {
			if d.Outcome.ReportSeq <= after {
				return false
			}
			if record, ok := s.viewer.ProjectRecord(d); ok {
				records, resultBytes = append(records, record), resultBytes+len(record.Result)
			}
			// The newest records, which come first, are dropped once the older ones fill a page.
			for len(records) > schemas.MaxPageSize || resultBytes > schemas.MaxReplyBytes && len(records) > 1 {
				resultBytes -= len(records[0].Result)
				records[0], records = schemas.AuditRecord{}, records[1:]
			}
			return true
		})
	}
	slices.Reverse(records)
	return records, err
}
