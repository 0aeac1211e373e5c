package oracle

import "slices"

// CheckNoDeadlock checks, while the services are idle, that no set of workers holds
// all its slots for jobs whose children are queued within that set.
func (o *Oracle) CheckNoDeadlock() error {
	blocked := o.rules.AgentIDs()
	for before := -1; before != len(blocked); {
		before = len(blocked)
		blocked = slices.DeleteFunc(slices.Clone(blocked), func(worker string) bool { return !o.isBlockedBy(worker, blocked) })
	}
	if len(blocked) > 0 {
		return Deadlock.Violationf("the workers %v block each other", blocked)
	}
	return nil
}

// isBlockedBy reports whether worker has no free slot, and each of its jobs has a child queued for one of others.
func (o *Oracle) isBlockedBy(worker string, others []string) bool {
	jobs := o.listRunning(worker)
	for _, job := range jobs {
		blocks := func(d *Delegation) bool { return d.parent == job.ID && d.queued && slices.Contains(others, d.To) }
		if !slices.ContainsFunc(o.Delegations, blocks) {
			return false
		}
	}
	return len(jobs) > 0 && len(jobs) >= o.rules.Policy(worker).Capacity
}

func (o *Oracle) listRunning(worker string) []*Delegation {
	return slices.DeleteFunc(slices.Clone(o.open), func(d *Delegation) bool { return !d.Running || d.To != worker })
}
