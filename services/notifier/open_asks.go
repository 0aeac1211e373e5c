package notifier

import (
	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
)

// enqueueOpenAsks fills a new outbox with the asks that are already open, whose events precede its Position. Otherwise
// an ask could expire unseen after a channel is added or renamed, or a backup is restored.
func (c *channelWorker) enqueueOpenAsks() error {
	var (
		viewer access.Viewer
		inbox  state.Inbox
	)
	err := c.gatewayServer.ReadState(func(v *engine.ReadTx) {
		if v.Org != nil {
			viewer.GlobalSnapshot, inbox = v.GlobalSnapshot, v.State.SnapshotInbox(v.Org.PersonIDs()...)
		}
	})
	if err != nil {
		return err
	}
	storedCount := 0
	for _, entry := range inbox.ListEntries() {
		for _, person := range viewer.ListAnswerers(entry.Summary) {
			// Message ids derive from Seq. No other notification has the sequence of a delegation's first event.
			n := notification{person: person, Seq: entry.Seq, Time: entry.AskedAt, Topic: TopicAsks, Kind: kindAsked, Delegation: entry.ID}
			if !c.acceptsNotification(&n) {
				continue
			}
			buffer := &c.getOrCreateQueue(person, askClass).Buffer
			hasCapacity := len(buffer.Notifications) < maxDigestItems && storedCount < maxStoredNotifications
			if hasCapacity {
				// This decompresses the delegation, so it is skipped for notifications that are only counted.
				n.Ask = entry.ReadDelegation().Approval.Ask.ID
				storedCount++
			}
			buffer.addNotification(n, hasCapacity)
		}
	}
	return nil
}
