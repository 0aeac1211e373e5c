package engine

import "slices"

// BackgroundService is a Service that postpones some decisions until work outside the engine has finished.
type BackgroundService interface {
	// HasResults reports whether such work has finished since the last CollectResults.
	HasResults() bool
	// CollectResults makes the results available to Decide, which is then called for every open delegation, oldest first.
	CollectResults(v *ReadTx)
}

func (e *Engine) hasBackgroundResults() bool {
	return slices.ContainsFunc(e.backgroundServices, BackgroundService.HasResults)
}

func (tx *Tx) collectBackgroundResults() {
	e := tx.engine
	for _, s := range e.backgroundServices {
		if s.HasResults() {
			s.CollectResults(&tx.ReadTx)
			e.rescanActive, e.rescanAll = true, true
		}
	}
}
