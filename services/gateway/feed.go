package gateway

import (
	"slices"
	"sync"
	"time"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// feedCapacity is how many events a Follower may lag before it has to scan the stream.
const feedCapacity = 4096

// feedEntry is a CommittedEvent without its payload.
type feedEntry struct {
	seq  uint64
	kind schemas.Kind
	time time.Time
	// id and lookup replace delegation in an entry that was scanned from the stream.
	id     string
	lookup *state.Lookup
	// delegation is nil for a no-op event and for a global event.
	delegation *state.Delegation
	global     engine.GlobalSnapshot
}

// feed buffers the latest events while there is a Follower. All Followers share it, so its cost on the event loop does not grow with their number.
type feed struct {
	mu sync.Mutex
	// followers counts the Followers of each person or agent.
	followers map[string]int
	// entries have consecutive values of seq.
	entries []feedEntry
	// appended is closed at the next event. It is nil until readAfter needs it.
	appended chan struct{}
}

// appendEvent is the feed's EventHandler.
func (f *feed) appendEvent(_ *engine.ReadTx, event CommittedEvent) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.followers) == 0 {
		return
	}
	if event.Delegation != nil && event.Event.Kind == schemas.ContentErased {
		f.removeContent(event.Delegation.ID)
	}
	entry := feedEntry{seq: event.Seq, kind: event.Event.Kind, time: event.Event.Time, delegation: event.Delegation, global: event.Global}
	f.entries = append(f.entries[max(0, len(f.entries)+1-feedCapacity):], entry)
	if f.appended != nil {
		close(f.appended)
		f.appended = nil
	}
}

// removeContent erases the buffered versions of the delegation id, so that a Follower that resumes gets no content. It requires f.mu.
func (f *feed) removeContent(id string) {
	// Followers read the old slice without the lock.
	f.entries = slices.Clone(f.entries)
	for i, entry := range f.entries {
		if entry.delegation != nil && entry.delegation.ID == id {
			f.entries[i].delegation = entry.delegation.WithoutContent()
		}
	}
}

// addFollower increments the count of id. It returns false instead if the count has reached limit.
func (f *feed) addFollower(id string, limit int) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.followers == nil {
		f.followers = map[string]int{}
	}
	if f.followers[id] >= limit {
		return false
	}
	f.followers[id]++
	return true
}

func (f *feed) removeFollower(id string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.followers[id]--
	if f.followers[id] == 0 {
		delete(f.followers, id)
	}
	if len(f.followers) == 0 {
		f.entries = nil
	}
}

// readAfter returns the entries with a seq above after, and a channel that closes at the next event.
// If the first of them has been evicted, it returns no entries, and the seq up to which the caller must scan the stream.
func (f *feed) readAfter(after uint64) (entries []feedEntry, scanUntil uint64, appended <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.appended == nil {
		f.appended = make(chan struct{})
	}
	switch {
	case len(f.entries) == 0:
	case f.entries[0].seq > after+1:
		scanUntil = f.entries[len(f.entries)-1].seq
	default:
		entries = slices.Clip(f.entries[min(after+1-f.entries[0].seq, uint64(len(f.entries))):])
	}
	return entries, scanUntil, f.appended
}
