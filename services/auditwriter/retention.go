package auditwriter

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/internal/server/leader"
	"github.com/devir-dev/devir/schemas"
)

const (
	retentionPollInterval = time.Second
	// Events of the kind content.expired are at least 1/expiryIntervalDivisor of the retention apart, or maxExpiryInterval if that is less.
	expiryIntervalDivisor = 20
	maxExpiryInterval     = time.Hour
	// maxUnreportedCount leaves room in schemas.MaxExpiryExceptions for legal holds and open chains.
	maxUnreportedCount = schemas.MaxExpiryExceptions * 8 / 10
)

// errScanEnd stops a scan of the trail.
var errScanEnd = errors.New("the scan has reached its end")

// EventScanner is the subset of *segment.Log that retention reads.
type EventScanner interface {
	LastSeq() uint64
	Scan(firstSeq, lastSeq uint64, withContent bool, visit func(seq uint64, event []byte) error) error
}

// expiryScan is the position up to which events are past retention, and what has been seen since the expiry that it extends.
type expiryScan struct {
	// expirySeq is the Expiry.Seq that it extends.
	expirySeq, through uint64
	// nextEventAt is the time of the event after through, or zero if that is not known.
	nextEventAt time.Time
	// candidates holds the ids of the delegations that were submitted, and not reported, up to through.
	candidates map[string]bool
	// reportCount counts the reports that the scan has passed.
	reportCount int
}

// RunRetention emits content.expired as delegations pass the organisation's retention, until ctx is done.
func (s *Service) RunRetention(ctx context.Context, events EventScanner) {
	var scan expiryScan
	var retention time.Duration
	var nextRunAt time.Time
	for ; ctx.Err() == nil; retry.Sleep(ctx, retentionPollInterval) {
		tx, err := s.readState(ctx, func(tx *engine.ReadTx) (engine.ReadTx, error) { return *tx, nil })
		if err != nil || tx.Org == nil || tx.Org.ContentRetention == 0 || tx.Org.ContentRetention == retention && tx.Now.Before(nextRunAt) {
			continue
		}
		if retention != tx.Org.ContentRetention {
			retention, scan = tx.Org.ContentRetention, expiryScan{}
		}
		nextRunAt = tx.Now.Add(min(retention/expiryIntervalDivisor, maxExpiryInterval))
		err = scan.extendTo(ctx, events, tx.Global.Expiry, tx.Now.Add(-retention))
		if err == nil {
			err = s.Loop.RunTx(ctx, func(tx *engine.Tx) error { return scan.emitExpiry(tx, retention) })
		}
		if err != nil && ctx.Err() == nil && !errors.Is(err, leader.ErrStandby) {
			s.Logger.Warn("content past its retention was not removed", "cause", err)
		}
	}
}

// extendTo extends the scan over the events before cutoff. It restarts from expiry if that is not the one that it extends.
func (x *expiryScan) extendTo(ctx context.Context, events EventScanner, expiry state.Expiry, cutoff time.Time) error {
	if x.candidates == nil || x.expirySeq != expiry.Seq {
		*x = expiryScan{expirySeq: expiry.Seq, through: expiry.Through, candidates: map[string]bool{}}
	}
	lastSeq := events.LastSeq()
	if x.through >= lastSeq || x.nextEventAt.After(cutoff) {
		return nil
	}
	x.nextEventAt = time.Time{}
	err := events.Scan(x.through+1, lastSeq, false, func(seq uint64, event []byte) error {
		var envelope struct {
			Type    string    `json:"type"`
			Subject string    `json:"subject"`
			Time    time.Time `json:"time"`
		}
		err := json.Unmarshal(event, &envelope)
		switch {
		case err != nil:
			return fmt.Errorf("decoding event %d: %w", seq, err)
		case envelope.Time.After(cutoff):
			x.nextEventAt = envelope.Time
			return errScanEnd
		case envelope.Type == schemas.RequestSubmitted.Type():
			x.candidates[envelope.Subject] = true
		case envelope.Type == schemas.ReportFiled.Type():
			delete(x.candidates, envelope.Subject)
			x.reportCount++
		}
		x.through = seq
		if len(x.candidates) >= maxUnreportedCount {
			return errScanEnd
		}
		return ctx.Err()
	})
	if errors.Is(err, errScanEnd) {
		return nil
	}
	return err
}

// emitExpiry emits content.expired up to x.through, if that removes the content of any delegation.
func (x *expiryScan) emitExpiry(tx *engine.Tx, retention time.Duration) error {
	previous := tx.Global.Expiry
	if previous.Seq != x.expirySeq || tx.Org == nil || tx.Org.ContentRetention != retention || x.reportCount+len(previous.Except) == 0 {
		return nil
	}
	except := x.listExceptions(tx.State)
	isStillExcepted := func(id string) bool { _, ok := slices.BinarySearch(except, id); return ok }
	switch {
	case len(except) > schemas.MaxExpiryExceptions:
		return fmt.Errorf("%d delegations that are past it are open or held, and the limit is %d", len(except), schemas.MaxExpiryExceptions)
	case x.reportCount == 0 && !slices.ContainsFunc(previous.Except, func(id string) bool { return !isStillExcepted(id) }):
		return nil
	}
	noOpReason := tx.Emit(schemas.AuditWriter, schemas.ContentExpired, "", &schemas.ContentExpiredData{Through: x.through, Except: except})
	if noOpReason != "" {
		return fmt.Errorf("content.expired could not be recorded, because %s", noOpReason)
	}
	return nil
}

// listExceptions returns the sorted ids of the delegations up to x.through that keep their content: those that are held or unsettled,
// were reported later, or descend from an open delegation.
func (x *expiryScan) listExceptions(s *state.State) []string {
	except := s.ListExpiryExemptions(x.through)
	pending := slices.Concat(except, s.Global().Expiry.Except, slices.Collect(maps.Keys(x.candidates)))
	for visited := map[string]bool{}; len(pending) > 0; pending = pending[1:] {
		id := pending[0]
		if visited[id] {
			continue
		}
		visited[id] = true
		d := s.Get(id)
		if d == nil || d.Seq > x.through || s.Global().HasExpired(d) {
			continue
		}
		root := s.FindRoot(d)
		isInOpenChain := root != nil && !root.IsFinal() || d.Request.IsLookup && !s.IsParentClosed(d)
		if !d.IsSettled() || d.Outcome.ReportSeq > x.through || isInOpenChain {
			except = append(except, id)
		}
		if !d.IsFinal() {
			pending = append(pending, d.ListChildIDs(nil)...)
			for _, descendant := range d.Tree {
				pending = append(pending, descendant.ID)
			}
		}
	}
	slices.Sort(except)
	return slices.Compact(except)
}
