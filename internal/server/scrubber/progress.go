package scrubber

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/storage/datadir"
)

// PositionFile is the name of the file, in the trail's directory, that records what has been removed.
// Without it a Scrubber repeats every removal, so a rebuilt trail is scrubbed again.
const PositionFile = "scrub.json"

// progress is the content of PositionFile. It holds only ids and sequences.
type progress struct {
	// ScannedSeq is the sequence up to which every content.erased event has been applied to the trail.
	ScannedSeq uint64 `json:"scanned"`
	// LastErasureSeq and LastExpirySeq are the sequences of the latest such events up to ScannedSeq.
	LastErasureSeq uint64 `json:"last_erasure"`
	LastExpirySeq  uint64 `json:"last_expiry"`
	// RecentErasures maps each delegation that was erased within lateEventWindow to the time of its content.erased event.
	RecentErasures map[string]time.Time `json:"recent"`
	// Pending holds, for each remote copy, the erasures that it still needs, oldest first.
	Pending map[string][]pendingErasure `json:"pending"`
	// Expiry has been applied to the trail. PurgedSeqs holds, for each remote copy, the Through that has been applied to it.
	Expiry     state.Expiry      `json:"expiry"`
	PurgedSeqs map[string]uint64 `json:"purged"`
}

// pendingErasure lists the events whose content the erasures after CompliedSeq removed from the trail in one step.
type pendingErasure struct {
	CompliedSeq uint64   `json:"complied"`
	Seqs        []uint64 `json:"seqs"`
}

// cloneForUpdate returns a copy of p whose maps are not nil, and can be modified.
func (p *progress) cloneForUpdate() *progress {
	next := *p
	next.RecentErasures, next.Pending, next.PurgedSeqs = map[string]time.Time{}, map[string][]pendingErasure{}, map[string]uint64{}
	maps.Copy(next.RecentErasures, p.RecentErasures)
	maps.Copy(next.PurgedSeqs, p.PurgedSeqs)
	for name, queue := range p.Pending {
		next.Pending[name] = slices.Clone(queue)
	}
	return &next
}

// getCompliedSeq returns the sequence of the latest content.erased event up to which nothing is pending.
func (p *progress) getCompliedSeq() uint64 {
	seq := p.LastErasureSeq
	for _, queue := range p.Pending {
		if len(queue) > 0 {
			seq = min(seq, queue[0].CompliedSeq)
		}
	}
	return seq
}

// progressFile is PositionFile and its current content. It is safe for concurrent use.
type progressFile struct {
	directory *datadir.Dir
	// mu serialises update.
	mu      sync.Mutex
	current atomic.Pointer[progress]
}

func loadProgress(directory string) (*progressFile, error) {
	file, saved := &progressFile{directory: &datadir.Dir{Path: directory}}, &progress{}
	data, err := os.ReadFile(file.directory.FilePath(PositionFile))
	if err == nil {
		err = json.Unmarshal(data, saved)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading %s (delete it to repeat every removal): %w", file.directory.FilePath(PositionFile), err)
	}
	file.current.Store(saved)
	return file, nil
}

// getSaved returns the saved progress, which must not be modified.
func (f *progressFile) getSaved() *progress { return f.current.Load() }

// saveUpdate applies modify durably. After an error, nothing has changed.
func (f *progressFile) saveUpdate(modify func(*progress)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	next := f.getSaved().cloneForUpdate()
	modify(next)
	data, err := json.Marshal(next)
	if err == nil {
		err = f.directory.WriteFile(PositionFile, data)
	}
	if err == nil {
		f.current.Store(next)
	}
	return err
}
