package scrubber

import (
	"context"
	"slices"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// expireFromTrail applies the current state.Expiry to the trail and the hooks, if a content.expired event may have changed it.
func (s *Scrubber) expireFromTrail(ctx context.Context) error {
	saved := s.progress.getSaved()
	if saved.LastExpirySeq == s.checkedExpirySeq {
		return nil
	}
	expiry, err := s.Source.ReadExpiry(ctx)
	if err == nil && (expiry.Through > saved.Expiry.Through || expiry.Through == saved.Expiry.Through && !slices.Equal(expiry.Except, saved.Expiry.Except)) {
		err = s.applyExpiry(ctx, saved.Expiry, expiry)
	}
	if err == nil {
		s.checkedExpirySeq = saved.LastExpirySeq
	}
	return err
}

// resetExpiry makes expireFromTrail remove all expired content again.
func (s *Scrubber) resetExpiry() error {
	s.checkedExpirySeq = 0
	return s.progress.saveUpdate(func(p *progress) { p.Expiry = state.Expiry{} })
}

// applyExpiry removes the content that next covers and previous did not.
func (s *Scrubber) applyExpiry(ctx context.Context, previous, next state.Expiry) error {
	released := slices.DeleteFunc(slices.Clone(previous.Except), func(id string) bool { return !next.Covers(id, 0) })
	seqs, err := s.findContentEvents(released, previous.Through)
	if err == nil {
		err = s.Trail.RemoveContent(seqs)
	}
	for firstSeq := previous.Through + 1; err == nil && firstSeq <= next.Through; {
		// One segment at a time, so that an erasure or a shutdown need not wait for all of them.
		lastSeq := min(next.Through, s.findSegmentEnd(firstSeq))
		err = s.Trail.RemoveContentWhere(firstSeq, lastSeq, func(_ uint64, leaf []byte) bool {
			event, err := schemas.DecodeEvent(leaf)
			return err == nil && hadErasableContent(event) && next.Covers(event.Delegation, 0)
		})
		if err == nil {
			firstSeq, err = lastSeq+1, ctx.Err()
		}
	}
	if err == nil {
		err = s.runHooks(ctx, Removal{Expiry: &next})
	}
	if err != nil {
		return err
	}
	return s.progress.saveUpdate(func(p *progress) { p.Expiry = next })
}

// findSegmentEnd returns the last sequence of the segment that holds seq.
func (s *Scrubber) findSegmentEnd(seq uint64) uint64 {
	for _, sealed := range s.Trail.ListSealed() {
		if seq <= sealed.LastSeq {
			return sealed.LastSeq
		}
	}
	return max(seq, s.Trail.LastSeq())
}

// expireFromCopy purges the remote copy called name as far as the trail's content has expired. The events of excepted
// delegations go too: the trail and the uploaded segments keep their content.
func (s *Scrubber) expireFromCopy(ctx context.Context, name string) error {
	saved := s.progress.getSaved()
	if saved.Expiry.Through <= saved.PurgedSeqs[name] {
		return nil
	}
	err := s.copies[name].purgeThrough(ctx, saved.Expiry.Through)
	if err != nil {
		return err
	}
	return s.progress.saveUpdate(func(p *progress) { p.PurgedSeqs[name] = saved.Expiry.Through })
}
