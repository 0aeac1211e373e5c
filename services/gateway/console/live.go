package console

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

const (
	// A page gets at most one refresh event per minRefreshInterval. It gets at least one per maxRefreshInterval,
	// since times, loads, pauses and deputies change without an event that the viewer may see.
	minRefreshInterval = 500 * time.Millisecond
	maxRefreshInterval = 5 * time.Second
)

// streamChanges sends server-sent events that make a page fetch itself again. They carry no data. The stream ends with the session.
func streamChanges(rc *requestContext) error {
	rc.w.Header().Set("Content-Type", "text/event-stream")
	rc.w.Header().Set("X-Accel-Buffering", "no")
	for rc.ctx.Err() == nil && rc.r.Method != http.MethodHead && rc.sendRefreshEvent() {
		select {
		case <-time.After(minRefreshInterval):
		case <-rc.ctx.Done():
		}
	}
	return nil
}

// sendRefreshEvent sends one event, waits for the next visible change, and reports whether the stream should
// continue. It creates a new follower on each call, so that a burst of changes causes one refresh.
func (rc *requestContext) sendRefreshEvent() (again bool) {
	ctx, cancel := context.WithTimeout(rc.ctx, maxRefreshInterval)
	defer cancel()
	follower, err := rc.gatewayServer.NewFollower(ctx, rc.session, nil)
	if err != nil {
		return false
	}
	out := http.NewResponseController(rc.w)
	_ = out.SetWriteDeadline(time.Now().Add(2 * maxRefreshInterval)) // A writer without deadlines still works.
	fmt.Fprint(rc.w, "data: changed\n\n")
	if out.Flush() != nil {
		return false
	}
	for {
		step, changed, err := follower.Next(ctx)
		if step != nil || err != nil {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return true
		}
	}
}
