package httpapi

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/devir-dev/devir/internal/protocol/httpwire"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
	"github.com/devir-dev/devir/services/gateway/httpauth"
)

// serveInbox streams the pushes that a caller would get over NATS.
func (a api) serveInbox(w http.ResponseWriter, r *http.Request) {
	ctx := r.Context()
	pushes, err := a.server.SubscribePushes(ctx, httpauth.GetSession(ctx))
	if err != nil {
		httpwire.WriteError(w, err)
		return
	}
	stream, heartbeat := httpwire.NewEventWriter(w), time.NewTicker(httpwire.HeartbeatInterval)
	defer heartbeat.Stop()
	for next := (httpwire.Event{}); ctx.Err() == nil && stream.WriteEvent(next) == nil; {
		select {
		case push := <-pushes:
			next = httpwire.Event{Data: push()}
		case <-heartbeat.C:
			next = httpwire.Event{}
		case <-ctx.Done():
		}
	}
}

// serveEvents streams every change that the caller may read. A heartbeat carries the position, so that a resumed stream scans little.
func (a api) serveEvents(w http.ResponseWriter, r *http.Request) {
	ctx := r.Context()
	follower, err := a.newFollower(r)
	if err != nil {
		httpwire.WriteError(w, err)
		return
	}
	stream, heartbeat := httpwire.NewEventWriter(w), time.NewTicker(httpwire.HeartbeatInterval)
	defer heartbeat.Stop()
	send := func(data []byte) error {
		return stream.WriteEvent(httpwire.Event{ID: strconv.FormatUint(follower.Position(), 10), Data: data})
	}
	for err = send(nil); err == nil && ctx.Err() == nil; {
		var event []byte
		var more <-chan struct{}
		event, more, err = follower.Next(ctx)
		if event != nil {
			err = send(event)
		} else if err == nil {
			select {
			case <-more:
			case <-heartbeat.C:
				err = send(nil)
			case <-ctx.Done():
			}
		}
	}
}

// newFollower prefers Last-Event-ID to after, because an EventSource reconnects with that header and its original URL.
func (a api) newFollower(r *http.Request) (*gateway.Follower, error) {
	var after *uint64
	if last := cmp.Or(r.Header.Get("Last-Event-ID"), r.URL.Query().Get("after")); last != "" {
		position, err := strconv.ParseUint(last, 10, 64)
		if err != nil {
			return nil, schemas.Errorf(schemas.CodeBadRequest, "Last-Event-ID and after take an event's id, or 0 for the start.")
		}
		after = &position
	}
	return a.server.NewFollower(r.Context(), httpauth.GetSession(r.Context()), after)
}
