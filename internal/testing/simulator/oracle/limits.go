package oracle

import "github.com/devir-dev/devir/schemas"

// checkCapacity checks that d's worker is not paused and has a free slot.
func (o *Oracle) checkCapacity(d *Delegation) error {
	if o.isPaused(d.To) {
		return Pauses.Violationf("%s started while %s was paused", d.ID, d.To)
	}
	running := len(o.listRunning(d.To))
	if p := o.rules.Policy(d.To); p == nil || running >= p.Capacity {
		return Capacity.Violationf("%s started while %s already ran %d jobs", d.ID, d.To, running)
	}
	return nil
}

func (o *Oracle) checkChain(d *Delegation, e *schemas.Event) error {
	if parent := o.byID[d.parent]; parent != nil && parent.FinalState != "" {
		return Chains.Violationf("%s started after its parent %s was %s", d.ID, parent.ID, parent.FinalState)
	}
	if !d.deadline.IsZero() && !e.Time.Before(d.deadline) {
		return Chains.Violationf("%s started at %s, past its deadline of %s", d.ID, e.Time, d.deadline)
	}
	return nil
}

func (d *Delegation) checkRerun() error {
	if len(d.Workers) > 0 && !d.rerunAllowed {
		return Reruns.Violationf("%s started again, with no retry, redirect or answer since its last attempt", d.ID)
	}
	return nil
}

func (o *Oracle) checkRetry(d *Delegation) error {
	if p := o.rules.Policy(d.To); p == nil || d.retryCount >= p.MaxRetries(d.Skill) {
		return Reruns.Violationf("%s was retried after %d retries", d.ID, d.retryCount)
	}
	return nil
}

func (d *Delegation) checkAttemptEvent(e *schemas.Event, p *schemas.AttemptData) error {
	if e.Kind.HasRevision() && (!d.Running || p.Attempt != len(d.Workers) || p.By != d.To) {
		return OneResult.Violationf("%s took %s from %s for attempt %d, which is not running there", d.ID, e.Kind, p.By, p.Attempt)
	}
	return nil
}

func (d *Delegation) checkNotFinal() error {
	if d.FinalState != "" {
		return OneResult.Violationf("%s ended again, after it was %s", d.ID, d.FinalState)
	}
	return nil
}

func (d *Delegation) checkRevision(e *schemas.Event) error {
	if e.Revision != 0 && e.Revision <= d.revision {
		return Revisions.Violationf("%s took effect after revision %d", e.ID, d.revision)
	}
	return nil
}
