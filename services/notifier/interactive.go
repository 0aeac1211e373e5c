package notifier

import (
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// maxInteractiveMessages bounds the messages whose buttons still have to be removed. Above it, an ask is sent with a link only.
const maxInteractiveMessages = 2000

// interactiveMessage is a delivered message whose buttons answer AskID.
type interactiveMessage struct {
	messageRef
	Person  string    `json:"person"`
	AskID   string    `json:"ask"`
	AskedAt time.Time `json:"asked"`
}

func (c *channelWorker) canTrackButtons() bool {
	trackedCount := len(c.InteractiveMessages)
	for _, queue := range c.Queues {
		if queue.Class == updateClass {
			trackedCount += len(queue.Messages)
		}
	}
	return trackedCount < maxInteractiveMessages
}

// enqueueUpdates queues an update for each interactive message whose recipient can no longer answer its ask.
// It reads the state, not events, so it covers every way in which an ask can end.
func (c *channelWorker) enqueueUpdates() error {
	if len(c.InteractiveMessages) == 0 || c.checkedPosition == c.Position {
		return nil
	}
	var viewer access.Viewer
	open := make([]*state.Delegation, len(c.InteractiveMessages))
	err := c.gatewayServer.ReadState(func(v *engine.ReadTx) {
		viewer.GlobalSnapshot = v.GlobalSnapshot
		for i, pending := range c.InteractiveMessages {
			open[i] = v.State.GetUnsettled(schemas.DelegationIDFromAsk(pending.AskID))
		}
	})
	if err != nil {
		return err
	}
	var remaining []*interactiveMessage
	for i, pending := range c.InteractiveMessages {
		viewer.ID = pending.Person
		if canAnswer(viewer, open[i]) && open[i].Approval.Ask.ID == pending.AskID {
			remaining = append(remaining, pending)
			continue
		}
		queue := c.getOrCreateQueue(pending.Person, updateClass)
		queue.Messages, c.dirty = append(queue.Messages, &outboxMessage{Replaces: pending}), true
	}
	c.InteractiveMessages, c.checkedPosition = remaining, c.Position
	return nil
}

// canAnswer reports whether viewer can answer the open ask of d, which may be nil.
func canAnswer(viewer access.Viewer, d *state.Delegation) bool {
	return d != nil && slices.Contains(viewer.ListAnswerers(d), viewer.ID)
}
