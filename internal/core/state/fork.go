package state

// PrepareFork captures s in constant time. The returned function, which any goroutine may call, builds an independent
// State with the same global state and delegations, but only the archived receipts.
func (s *State) PrepareFork() func() *State {
	snapshot, live, archive := Snapshot{Position: s.position, Global: s.global}, s.SnapshotLive(), s.archive
	return func() *State {
		fork := Restore(snapshot, archive)
		for e := range live.OldestFirst {
			fork.replaceVersion(nil, e.ReadDelegation())
		}
		return fork
	}
}
