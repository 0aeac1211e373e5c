package scrubber

import (
	"bytes"
	"context"
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/devir-dev/devir/schemas"
)

const (
	// lateEventWindow is how long after an erasure a no-op event of a racing writer can still store the delegation's
	// content. NATS closes the connection of a stalled writer long before that.
	lateEventWindow = time.Hour
	// saveIntervalEvents is the number of scanned events after which ScannedSeq is saved, although none was a removal.
	saveIntervalEvents = 1 << 16
)

// removalTypePrefix occurs in every content.erased and content.expired event.
var removalTypePrefix = []byte(`"type":"devir.content.`)

// scanResult holds what scanTrail found.
type scanResult struct {
	// erasures maps delegation ids to their content.erased events, which may be no-ops.
	erasures map[string][]*schemas.Event
	// lateSeqs lists the events with content of delegations that had been erased before the scanned range.
	lateSeqs                      []uint64
	lastErasureSeq, lastExpirySeq uint64
}

// eraseFromTrail applies the content.erased events after scannedSeq to the trail and the hooks, and queues them for the remote copies.
func (s *Scrubber) eraseFromTrail(ctx context.Context) error {
	lastSeq := min(s.Source.GetPosition(), s.Trail.LastSeq())
	if lastSeq <= s.scannedSeq {
		return nil
	}
	found, err := s.scanTrail(ctx, s.scannedSeq+1, lastSeq)
	if err != nil {
		return err
	}
	seqs, err := s.applyErasures(ctx, found, lastSeq)
	if err != nil {
		return err
	}
	err = s.pruneRecentErasures(lastSeq)
	if err != nil {
		return err
	}
	if len(seqs) > 0 || found.lastErasureSeq > 0 || found.lastExpirySeq > 0 || lastSeq-s.progress.getSaved().ScannedSeq >= saveIntervalEvents {
		err = s.progress.saveUpdate(func(p *progress) {
			for name := range s.copies {
				if len(seqs) > 0 {
					p.Pending[name] = append(p.Pending[name], pendingErasure{CompliedSeq: p.LastErasureSeq, Seqs: seqs})
				}
			}
			p.ScannedSeq, p.RecentErasures = lastSeq, maps.Clone(s.recentErasures)
			p.LastErasureSeq, p.LastExpirySeq = max(p.LastErasureSeq, found.lastErasureSeq), max(p.LastExpirySeq, found.lastExpirySeq)
		})
	}
	if err == nil {
		s.scannedSeq = lastSeq
	}
	return err
}

// resetErasures makes eraseFromTrail repeat every erasure.
func (s *Scrubber) resetErasures() error {
	s.scannedSeq = 0
	return s.progress.saveUpdate(func(p *progress) { p.ScannedSeq, p.LastErasureSeq = 0, 0 })
}

func (s *Scrubber) scanTrail(ctx context.Context, firstSeq, lastSeq uint64) (found scanResult, err error) {
	found.erasures = map[string][]*schemas.Event{}
	err = s.Trail.Scan(firstSeq, lastSeq, true, func(seq uint64, stored []byte) error {
		isRecent := len(s.recentErasures) > 0 && !s.recentErasures[parseDelegationID(stored)].IsZero()
		if !isRecent && !bytes.Contains(stored, removalTypePrefix) {
			return ctx.Err()
		}
		event, err := schemas.DecodeEvent(stored)
		switch {
		case err != nil:
			return fmt.Errorf("event %d: %w", seq, err)
		case event.Kind == schemas.ContentErased:
			found.erasures[event.Delegation], found.lastErasureSeq = append(found.erasures[event.Delegation], event), seq
		case event.Kind == schemas.ContentExpired:
			found.lastExpirySeq = seq
		case isRecent && hadErasableContent(event):
			found.lateSeqs = append(found.lateSeqs, seq)
		}
		return nil
	})
	return found, err
}

// applyErasures removes the content that found names from the trail, up to lastSeq, and returns the sequences of those events.
func (s *Scrubber) applyErasures(ctx context.Context, found scanResult, lastSeq uint64) ([]uint64, error) {
	if len(found.erasures) == 0 && len(found.lateSeqs) == 0 {
		return nil, nil
	}
	ids, err := s.Source.FilterErased(ctx, slices.Sorted(maps.Keys(found.erasures)))
	if err != nil {
		return nil, err
	}
	// A no-op submission can precede the delegation's first event, so the search starts at 1.
	seqs, err := s.findContentEvents(ids, lastSeq)
	if err != nil {
		return nil, err
	}
	seqs = append(seqs, found.lateSeqs...)
	for _, id := range ids {
		for _, event := range found.erasures[id] {
			if data, isErased := event.Data.(*schemas.ContentErasedData); isErased {
				seqs, s.recentErasures[id] = append(seqs, data.VoidSeqs...), event.Time
			}
		}
	}
	slices.Sort(seqs)
	seqs = slices.Compact(seqs)
	err = s.Trail.RemoveContent(seqs)
	if err == nil && len(ids) > 0 {
		err = s.runHooks(ctx, Removal{Delegations: ids})
	}
	return seqs, err
}

// findContentEvents lists the events of the delegations ids, up to lastSeq, that have or had erasable content.
func (s *Scrubber) findContentEvents(ids []string, lastSeq uint64) (seqs []uint64, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	candidates, err := s.Trail.FindSequencesOf(ids, 1, lastSeq)
	if err != nil {
		return nil, err
	}
	for _, seq := range candidates {
		event, err := s.readEvent(seq)
		if err != nil {
			return nil, err
		}
		if hadErasableContent(event) {
			seqs = append(seqs, seq)
		}
	}
	return seqs, nil
}

// pruneRecentErasures drops the entries that precede the event at lastSeq by more than lateEventWindow.
func (s *Scrubber) pruneRecentErasures(lastSeq uint64) error {
	if len(s.recentErasures) == 0 {
		return nil
	}
	last, err := s.readEvent(lastSeq)
	if err != nil {
		return err
	}
	maps.DeleteFunc(s.recentErasures, func(_ string, erasedAt time.Time) bool { return last.Time.Sub(erasedAt) > lateEventWindow })
	return nil
}

func (s *Scrubber) readEvent(seq uint64) (*schemas.Event, error) {
	stored, err := s.Trail.ReadEvent(seq)
	if err != nil {
		return nil, err
	}
	return schemas.DecodeEvent(stored)
}

// eraseFromCopy applies every pending erasure to the remote copy called name.
func (s *Scrubber) eraseFromCopy(ctx context.Context, name string) error {
	queue := s.progress.getSaved().Pending[name]
	if len(queue) == 0 {
		return nil
	}
	var seqs []uint64
	for _, erasure := range queue {
		seqs = append(seqs, erasure.Seqs...)
	}
	slices.Sort(seqs)
	err := s.copies[name].eraseEvents(ctx, slices.Compact(seqs))
	if err != nil {
		return err
	}
	return s.progress.saveUpdate(func(p *progress) { p.Pending[name] = p.Pending[name][len(queue):] })
}

func hadErasableContent(event *schemas.Event) bool {
	return event.Kind.HasErasableContent() && (event.ContentRemoved || event.Data.Base().Content != nil)
}

// parseDelegationID returns the subject of a stored event. It is "" for a global event, and for invalid JSON.
func parseDelegationID(stored []byte) string {
	var envelope struct {
		Subject string `json:"subject"`
	}
	_ = json.Unmarshal(stored, &envelope) // The event loop has already decoded every event of the trail.
	return envelope.Subject
}
