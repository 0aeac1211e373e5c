package state

import (
	"cmp"
	"slices"

	"github.com/devir-dev/devir/schemas"
)

// applyGlobalEvent applies an event that belongs to no delegation.
func (s *State) applyGlobalEvent(c *Change) {
	c.NoOp = cmp.Or(s.checkGlobalPreconditions(c.Event), s.checkCommitNotAborted(c.Event))
	if c.NoOp != "" {
		return
	}
	e, g := c.Event, *s.global
	switch p := e.Data.(type) {
	case *schemas.TermStartedData:
		g.LeaderTerms = copyWithKey(g.LeaderTerms, e.Source, LeaderTerm{Seq: c.Seq, Instance: p.Instance})
		if e.Source == schemas.CapacityTracker && !s.position.LastServedAt.IsZero() {
			// No event records when the outage began, so all the time since LastServedAt counts as downtime, which extends
			// leases.
			g.Downtime += schemas.Duration(max(0, e.Time.Sub(s.position.LastServedAt)))
		}
	case *schemas.StallRecordedData:
		g.Downtime += p.Duration
	case *schemas.OrgStagedData:
		if p.Index == 0 {
			g.Staged = StagedOrg{Digest: p.Digest}
		}
		g.Staged.Chunks = appendCopy(g.Staged.Chunks, slices.Concat(p.Chunk, p.GetContent().TableChunk))
	case *schemas.OrgAppliedData:
		g.applyOrg(e, p)
		c.result.Number = p.Version
	case *schemas.TokenIssuedData:
		g.issueToken(e, p)
		g.AttachSecret = cmp.Or(g.AttachSecret, p.GetContent().Salt)
	case *schemas.TokenRevokedData:
		g.Tokens = g.Tokens.withoutIDs(p.Tokens)
	case *schemas.PauseData:
		paused, now := e.Kind == schemas.PauseStarted, g.ExcludeDowntime(e.Time)
		if p.Agent == "" {
			g.PauseAll = g.PauseAll.withPaused(paused, now)
			if !paused || !p.RestoredTo.IsZero() {
				g.RestoredTo = p.RestoredTo
			}
		} else {
			g.Pauses = copyWithKey(g.Pauses, p.Agent, g.Pauses[p.Agent].withPaused(paused, g.PauseAll.readTime(now)))
			g.recordRulePause(c, p)
		}
	case *schemas.DeputyNamedData:
		g.Deputies = copyWithKey(g.Deputies, p.By, p.Deputy)
	case *schemas.ContentExpiredData:
		g.Expiry = Expiry{Seq: c.Seq, Through: p.Through, Except: p.Except}
	case *schemas.BulkCancelData:
		c.result.Number = p.Count
	case *schemas.KeyRotatedData:
		g.Handovers, g.KeyRetired = appendCopy(g.Handovers, p.KeyHandover), false
	case *schemas.AuditSignedData:
		g.recordSignOff(e, p)
	case *schemas.EventBase:
		g.KeyRetired = g.KeyRetired || e.Kind == schemas.KeyRetired
	}
	s.global = &g
}

func (s *State) checkGlobalPreconditions(e *schemas.Event) NoOpReason {
	if e.Kind == schemas.TermStarted {
		return ""
	}
	if s.isDuplicateCommand(e) {
		return NoOpDuplicateCommand
	}
	// The gateway authorised the caller under the version of the organisation that the event names.
	if e.Data.Base().Org != s.global.Org.Version {
		return NoOpStaleOrg
	}
	staged := s.global.Staged
	switch p := e.Data.(type) {
	case *schemas.OrgStagedData:
		if p.Index != 0 && (p.Digest != staged.Digest || p.Index != len(staged.Chunks)) {
			return NoOpInvalidTransition
		}
	case *schemas.ContentExpiredData:
		return s.checkExpiry(p)
	case *schemas.TokenIssuedData:
		if _, isUnused := s.global.Tokens.Get(p.ConsumedLinkHash); p.ConsumedLinkHash != "" && !isUnused {
			return NoOpInvalidTransition
		}
	case *schemas.OrgAppliedData:
		if p.Digest != staged.Digest || p.Chunks != len(staged.Chunks) || p.Version != p.Org+1 {
			return NoOpInvalidTransition
		}
	}
	return ""
}

func (g *GlobalState) applyOrg(e *schemas.Event, p *schemas.OrgAppliedData) {
	files := schemas.JoinChunks(g.Staged.Chunks)
	for _, path := range p.KeptFiles {
		files[path] = g.Org.Files[path]
	}
	g.Org = &Org{
		Version: p.Version, Digest: p.Digest, By: p.By, Time: e.Time, Message: p.GetContent().Message, AtStart: p.AtStart,
		Uncounted: p.Uncounted, Files: files,
	}
	g.Staged = StagedOrg{}
	for agent, credit := range p.QueueCredits {
		clock := g.Pauses[agent]
		clock.PausedFor += credit
		g.Pauses = copyWithKey(g.Pauses, agent, clock)
	}
	isRemoved := make(map[string]bool, len(p.Removed))
	for _, id := range p.Removed {
		isRemoved[id] = true
	}
	g.Tokens = g.Tokens.withoutHolders(p.Removed)
	g.Deputies = copyWithout(g.Deputies, func(person string, d schemas.Deputy) bool {
		return isRemoved[person] || isRemoved[d.ID] || slices.Contains(p.EndedDeputies, person)
	})
}

// issueToken also removes expired sign-in links and sessions, which would otherwise accumulate.
func (g *GlobalState) issueToken(e *schemas.Event, p *schemas.TokenIssuedData) {
	token := schemas.Token{ID: schemas.TokenID(p.Hash), For: p.For, Replay: p.Replay, Use: p.Use, IssuedBy: p.By, Issued: e.Time}
	if p.Lifetime != 0 {
		token.Expires = addDurations(e.Time, p.Lifetime)
	}
	g.Tokens = g.Tokens.withIssued(p.Hash, token, p.ConsumedLinkHash, e.Time)
}

func (g *GlobalState) recordSignOff(e *schemas.Event, p *schemas.AuditSignedData) {
	latest := schemas.SignOff{
		Agent: p.Agent, Since: p.Since, Until: p.Until, Note: p.GetContent().Message, By: p.By, Time: e.Time,
	}
	all := slices.Concat([]schemas.SignOff{latest}, g.SignOffs[p.Agent])
	g.SignOffs = copyWithKey(g.SignOffs, p.Agent, all[:min(len(all), schemas.MaxSignOffs)])
}
