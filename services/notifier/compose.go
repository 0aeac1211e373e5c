package notifier

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
)

// composer builds a message from an outboxMessage. It reads delegations only through the recipient's access level.
type composer struct {
	gatewayServer *gateway.Server
	links         linkBuilder
}

// composeMessage returns nil if there is nothing left to send: the ask is settled, or the person may not see the delegation.
func (c composer) composeMessage(person string, class priorityClass, pending *outboxMessage) (*message, error) {
	viewer := access.Viewer{ID: person}
	var (
		delegations []*state.Delegation
		inbox       state.Inbox
	)
	err := c.gatewayServer.ReadState(func(v *engine.ReadTx) {
		viewer.GlobalSnapshot = v.GlobalSnapshot
		switch {
		case pending.Replaces != nil:
			delegations = append(delegations, v.State.Get(schemas.DelegationIDFromAsk(pending.Replaces.AskID)))
		case class == askClass && pending.isDigest():
			inbox = v.State.SnapshotInbox(append(viewer.ListPrincipals(), person)...)
		default:
			for _, n := range pending.Notifications {
				delegations = append(delegations, v.State.Get(n.Delegation))
			}
		}
	})
	if err != nil {
		return nil, err
	}
	if pending.Replaces != nil {
		return c.composeSettled(viewer, pending.Replaces, delegations[0]), nil
	}
	recipientPerson := viewer.Org.Person(person)
	if recipientPerson == nil {
		return nil, nil
	}
	var m *message
	switch {
	case class == askClass && pending.isDigest():
		m = c.composeAskDigest(viewer, pending, inbox.ListEntries())
	case pending.isDigest():
		m = c.composeDigest(viewer, class, pending, delegations)
	case class == askClass:
		if d, n := delegations[0], pending.Notifications[0]; canAnswer(viewer, d) && d.Approval.Ask.ID == n.Ask {
			m = c.composeAsk(viewer, viewer.ProjectAsk(d), n.Topic)
		}
	default:
		if d := viewer.ProjectDelegation(delegations[0]); d != nil {
			m = c.composeReport(d, pending.Notifications[0])
		}
	}
	if m != nil {
		m.ID, m.Time, m.To = pending.ID, pending.Time, recipient{recipientPerson.ID, recipientPerson.Name, recipientPerson.Email}
	}
	return m, nil
}

// composeAskDigest covers every ask that the viewer can answer now, and lists those of p first.
func (c composer) composeAskDigest(viewer access.Viewer, pending *outboxMessage, asks []*state.Entry) *message {
	var notified, others []*state.Entry
	for _, e := range asks {
		switch {
		case !viewer.CanAnswer(e):
		case slices.ContainsFunc(pending.Notifications, func(n notification) bool { return e.HasOpenAsk(n.Ask) }):
			notified = append(notified, e)
		default:
			others = append(others, e)
		}
	}
	if len(notified) == 0 && pending.totalCount() == len(pending.Notifications) {
		return nil
	}
	asks = slices.Concat(notified, others)
	switch len(asks) {
	case 0:
		return nil
	case 1:
		return c.composeAsk(viewer, viewer.ProjectAsk(asks[0].ReadDelegation()), TopicAsks)
	}
	summary := &digest{Topic: TopicAsks, Total: len(asks), Counts: map[notificationKind]int{kindAsked: len(asks)}}
	for _, e := range asks[:min(len(asks), maxDigestItems)] {
		a := viewer.ProjectAsk(e.ReadDelegation())
		summary.Items = append(summary.Items, digestItem{a.ID, formatAskTitle(a), c.links.formatAskURL(a.ID)})
	}
	return &message{Type: typeDigest, Title: fmt.Sprintf("%d asks wait for your answer", len(asks)), Link: c.links.formatURL("/"), Digest: summary}
}

func (c composer) composeDigest(viewer access.Viewer, class priorityClass, pending *outboxMessage, delegations []*state.Delegation) *message {
	summary, page := &digest{Topic: TopicReports, Total: pending.totalCount(), Counts: pending.Counts}, "/reports"
	if class == noticeClass {
		summary.Topic, page = TopicNotices, "/delegations"
	}
	var completedItems []digestItem
	for i, n := range pending.Notifications {
		d := viewer.ProjectDelegation(delegations[i])
		if d == nil {
			continue
		}
		if item := (digestItem{d.ID, formatReportTitle(d, n), c.links.formatDelegationURL(d.ID)}); n.Kind == kindCompleted {
			completedItems = append(completedItems, item)
		} else {
			summary.Items = append(summary.Items, item)
		}
	}
	summary.Items = append(summary.Items, completedItems...)
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(pending.Counts)) {
		counts = append(counts, fmt.Sprintf("%d %s", pending.Counts[kind], kind))
	}
	title := fmt.Sprintf("%d %s: %s", summary.Total, summary.Topic, strings.Join(counts, ", "))
	return &message{Type: typeDigest, Title: title, Link: c.links.formatURL(page), Digest: summary}
}

// describeOmitted returns a sentence with the number of unlisted notifications, or "" if there are none.
func (d *digest) describeOmitted() string {
	if omittedCount := d.Total - len(d.Items); omittedCount > 0 {
		return fmt.Sprintf("%d more are not listed here.", omittedCount)
	}
	return ""
}
