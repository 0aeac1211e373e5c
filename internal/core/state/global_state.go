package state

import (
	"maps"
	"slices"
	"time"

	"github.com/devir-dev/devir/schemas"
)

// GlobalState is one immutable version of the state that belongs to no delegation.
type GlobalState struct {
	// Org is the current organisation. Its Version is 0 before the first is applied. Checkpoints store each version
	// separately.
	Org    *Org      `json:"-"`
	Staged StagedOrg `json:"staged,omitzero"`
	Tokens TokenSet  `json:"tokens,omitempty"`
	// AttachSecret is the HMAC key of attach keys: the random salt of the first token.issued event. That event precedes every
	// request, a restore keeps it, its content is never removed, and an export without content omits the salt.
	AttachSecret string `json:"attach_secret,omitzero"`
	// Deputies holds the deputies that people named themselves, by principal. They override org.yaml.
	Deputies    map[string]schemas.Deputy      `json:"deputies,omitempty"`
	LeaderTerms map[schemas.Service]LeaderTerm `json:"terms,omitempty"`

	// Handovers lists the changes of the trail's signing key. KeyRetired is set from key.retired until the next handover.
	Handovers  []schemas.KeyHandover `json:"handovers,omitempty"`
	KeyRetired bool                  `json:"key_retired,omitzero"`
	// SignOffs holds each agent's latest audit sign-offs, newest first, and at most schemas.MaxSignOffs.
	SignOffs map[string][]schemas.SignOff `json:"sign_offs,omitempty"`

	// Expiry is from the latest content.expired event. LegalHolds is keyed by delegation id.
	Expiry     Expiry               `json:"expiry,omitzero"`
	LegalHolds map[string]LegalHold `json:"legal_holds,omitempty"`

	// LastErasedSeq is the stream sequence of the latest content.erased event, or 0.
	LastErasedSeq uint64 `json:"last_erased_seq,omitzero"`

	// AbortedCommits holds the times of the latest commits in which an event was a no-op.
	AbortedCommits []time.Time `json:"spoilt,omitempty"`

	// Downtime is the total time during which workers may have been unable to reach Devir.
	Downtime schemas.Duration `json:"down,omitzero"`
	// PauseAll derives its clock from ExcludeDowntime. Pauses, by agent, derive theirs from PauseAll.
	PauseAll PausableClock            `json:"pause_all,omitzero"`
	Pauses   map[string]PausableClock `json:"pauses,omitempty"`
	// RulePauses is keyed by agent.
	RulePauses map[string]RulePause `json:"rule_pauses,omitempty"`
	// RestoredTo is the time of a restored backup's last event. It is cleared when the global pause that the restore began
	// ends.
	RestoredTo time.Time `json:"restored_to,omitzero"`
}

// Org is one version of the organisation's files.
type Org struct {
	schemas.OrgVersion
	Files map[string]string `json:"files"`
}

// StagedOrg holds the org.staged chunks of an organisation that has not been applied yet.
type StagedOrg struct {
	Digest string          `json:"digest"`
	Chunks []schemas.Chunk `json:"chunks"`
}

// LeaderTerm names the instance that leads a service, and the stream sequence of its term.started event.
type LeaderTerm struct {
	Seq      uint64 `json:"seq"`
	Instance string `json:"instance"`
}

// PausableClock derives a clock that stops during pauses from an underlying clock.
type PausableClock struct {
	// PausedAt is the underlying clock's time when the current pause began, or zero.
	PausedAt time.Time `json:"stopped,omitzero"`
	// PausedFor is how far the clock lags behind the underlying one, without the current pause.
	PausedFor schemas.Duration `json:"lost,omitzero"`
}

func (c PausableClock) isPaused() bool { return !c.PausedAt.IsZero() }

func (c PausableClock) readTime(t time.Time) time.Time {
	if c.isPaused() {
		t = c.PausedAt
	}
	return t.Add(-time.Duration(c.PausedFor))
}

func (c PausableClock) withPaused(paused bool, t time.Time) PausableClock {
	switch {
	case paused && !c.isPaused():
		c.PausedAt = t
	case !paused && c.isPaused():
		c = PausableClock{PausedFor: c.PausedFor + schemas.Duration(max(0, t.Sub(c.PausedAt)))}
	}
	return c
}

// IsPaused reports whether id may neither take nor request work.
func (g *GlobalState) IsPaused(id string) bool {
	return g.PauseAll.isPaused() || g.Pauses[id].isPaused()
}

// ListPauses returns the active pauses, with agents in alphabetical order.
func (g *GlobalState) ListPauses() schemas.PauseState {
	list := schemas.PauseState{All: g.PauseAll.isPaused(), RestoredTo: g.RestoredTo}
	for _, agent := range slices.Sorted(maps.Keys(g.Pauses)) {
		if g.Pauses[agent].isPaused() {
			list.Agents = append(list.Agents, agent)
		}
		if cause := g.GetPauseCause(agent); cause != nil {
			list.Causes = append(list.Causes, *cause)
		}
	}
	return list
}

// ExcludeDowntime converts t to a clock that stops while Devir is down.
func (g *GlobalState) ExcludeDowntime(t time.Time) time.Time {
	return t.Add(-time.Duration(g.Downtime))
}

// ToQueueTime converts t to a clock that stops while Devir is down or agent is paused.
func (g *GlobalState) ToQueueTime(agent string, t time.Time) time.Time {
	return g.Pauses[agent].readTime(g.PauseAll.readTime(g.ExcludeDowntime(t)))
}

// StartDeadline returns when the start_within timeout of the queued job d expires, or the zero time while its worker is
// paused.
func (g *GlobalState) StartDeadline(d *Delegation) time.Time {
	if g.IsPaused(d.Request.To) {
		return time.Time{}
	}
	return addDurations(d.Job.QueuedAt, d.Job.Scheduling.StartWithin, g.Downtime, g.PauseAll.PausedFor, g.Pauses[d.Request.To].PausedFor)
}

// LeaseDeadline returns when the lease of the running job d expires.
func (g *GlobalState) LeaseDeadline(d *Delegation) time.Time {
	return addDurations(d.Job.LastHeartbeatAt, d.Job.Scheduling.Lease, g.Downtime)
}

// RunDeadline returns when the running job d reaches its run_limit.
func (g *GlobalState) RunDeadline(d *Delegation) time.Time {
	return addDurations(d.Job.StartedAt, d.Job.Scheduling.RunLimit, g.Downtime)
}

// addDurations adds the durations to t one at a time, since their sum could overflow.
func addDurations(t time.Time, durations ...schemas.Duration) time.Time {
	for _, d := range durations {
		t = t.Add(time.Duration(d))
	}
	return t
}

// EarliestTime returns the earliest of the non-zero times, or the zero time if there is none.
func EarliestTime(times ...time.Time) time.Time {
	var first time.Time
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}
