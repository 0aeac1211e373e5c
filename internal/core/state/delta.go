package state

// Delta holds the latest versions of all that committed events have changed since the last checkpoint.
type Delta struct {
	Position    Position
	Delegations map[string]*Delegation
	Receipts    map[string]*Receipt
	// Global is nil if it has not changed. Orgs lists the versions of the organisation that were applied, oldest first.
	Global *GlobalState
	Orgs   []*Org
	// EventCount counts the changes added.
	EventCount int
}

// NewDelta returns an empty Delta.
func NewDelta() *Delta {
	return &Delta{Delegations: map[string]*Delegation{}, Receipts: map[string]*Receipt{}}
}

// Add records c, which must be the next committed change.
func (d *Delta) Add(c *Change) {
	d.EventCount++
	d.Position = c.position
	for _, changed := range []*Delegation{c.After, c.Root} {
		if changed != nil {
			d.Delegations[changed.ID] = changed
		}
	}
	if c.receipt != nil {
		d.Receipts[c.CommandID()] = c.receipt
	}
	if c.Global != c.OldGlobal {
		d.Global = c.Global
	}
	if c.Global.Org != c.OldGlobal.Org {
		d.Orgs = append(d.Orgs, c.Global.Org)
	}
}

// EvictArchived removes from memory the settled delegations and the receipts of archived, which a checkpoint has
// stored. No change applied so far may be undone afterwards.
func (s *State) EvictArchived(archived *Delta) {
	for id, d := range archived.Delegations {
		if d.IsSettled() && s.live[id] == d {
			s.replaceVersion(d, nil)
		}
		s.compressed.addCandidate(d)
	}
	for command := range archived.Receipts {
		delete(s.receipts, command)
	}
}
