package notifier

import (
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
)

// notification records that one person must be notified of one event. It holds ids only, and no content.
type notification struct {
	person     string
	Seq        uint64           `json:"seq"`
	Time       time.Time        `json:"time"`
	Topic      Topic            `json:"topic"`
	Kind       notificationKind `json:"news"`
	Delegation string           `json:"delegation"`
	Ask        string           `json:"ask,omitzero"`
	// Pause is set for kindPaused.
	Pause *schemas.PauseCause `json:"pause,omitzero"`
}

// notificationKind is one of the constants below or, for a report, the delegation's final state. A digest counts by it.
type notificationKind string

const (
	kindAsked      notificationKind = "asked"
	kindCleared    notificationKind = "cleared"
	kindReleased   notificationKind = "released"
	kindUnreleased notificationKind = "unreleased"
	kindFlagged    notificationKind = "flagged"
	kindPaused     notificationKind = "paused"
	kindCommented  notificationKind = "commented"
	// kindCompleted has the lowest priority for a place in a digest's list.
	kindCompleted = notificationKind(schemas.Completed)
)

// mayNotify reports whether e can cause a notification, from the event alone.
func mayNotify(e *schemas.Event) bool {
	switch e.Kind {
	case schemas.PauseStarted:
		return e.Data.(*schemas.PauseData).Cause != nil
	case schemas.RequestAllowed:
		return len(e.Data.(*schemas.RequestAllowedData).Judgement.Notify) > 0
	case schemas.ResultPassed:
		return len(e.Data.(*schemas.ResultPassedData).Notify) > 0
	case schemas.ResultInspected:
		return len(e.Data.(*schemas.ResultInspectedData).Notify) > 0
	case schemas.ApprovalAsked, schemas.ApprovalEscalated, schemas.ApprovalReminded, schemas.ApprovalReopened, schemas.ApprovalGranted,
		schemas.ReportFiled, schemas.ReportAdded, schemas.ReportFlagged:
		return true
	}
	return false
}

// findRecipients returns the notification for an event that passes mayNotify, and who must get
// it. After a replay, the delegation may be newer than the event.
func findRecipients(committed gateway.CommittedEvent) (notification, []string) {
	e, d := committed.Event, committed.Delegation
	newNotification := func(topic Topic, kind notificationKind) notification {
		return notification{Seq: committed.Seq, Time: e.Time, Topic: topic, Kind: kind, Delegation: d.ID}
	}
	switch e.Kind {
	case schemas.ApprovalAsked, schemas.ApprovalEscalated, schemas.ApprovalReminded, schemas.ApprovalReopened:
		if ask := d.Approval.Ask; ask != nil && isForCurrentAsk(d, e) {
			n := newNotification(TopicAsks, kindAsked)
			n.Ask = ask.ID
			if e.Kind == schemas.ApprovalReminded {
				n.Topic = TopicReminders
			}
			return n, approval.ListVoters(d.ListEligibleVotes(committed.Global.ActiveDeputyOf))
		}
	case schemas.RequestAllowed:
		if isFirstClearance(d, e) {
			return newNotification(TopicNotices, kindCleared), e.Data.(*schemas.RequestAllowedData).Judgement.Notify
		}
	case schemas.ApprovalGranted:
		if isFirstClearance(d, e) {
			return newNotification(TopicNotices, kindCleared), d.Policy.Notify
		}
	case schemas.ResultPassed:
		return newNotification(TopicNotices, kindReleased), d.Outcome.Notify
	case schemas.ResultInspected:
		return newNotification(TopicNotices, kindUnreleased), e.Data.(*schemas.ResultInspectedData).Notify
	case schemas.ReportFiled:
		if to := d.Outcome.ReportTo; to != "" {
			return newNotification(TopicReports, notificationKind(d.Outcome.State)), []string{to}
		}
	case schemas.ReportAdded:
		return newNotification(TopicReports, kindCommented), d.ReportReaders()
	case schemas.ReportFlagged:
		return newNotification(TopicReports, kindFlagged), d.ReportReaders()
	}
	return notification{}, nil
}

// findPauseRecipients is findRecipients for the pause.started of a rule. It finds nobody if the event was a no-op.
func findPauseRecipients(committed gateway.CommittedEvent) (notification, []string) {
	cause := committed.Event.Data.(*schemas.PauseData).Cause
	if committed.Global.Global.RulePauses[cause.Agent].Cause.Time.Before(cause.Time) {
		return notification{}, nil
	}
	n := notification{Seq: committed.Seq, Time: cause.Time, Topic: TopicNotices, Kind: kindPaused, Delegation: cause.Delegation, Pause: cause}
	return n, []string{committed.Global.ResponsiblePerson(cause.Agent)}
}

func matchesEvent(m schemas.TimelineEntry, e *schemas.Event) bool {
	return m.Event == e.Kind && m.Time.Equal(e.Time)
}

// isForCurrentAsk reports whether no later ask or escalation follows e in d's timeline.
func isForCurrentAsk(d *state.Delegation, e *schemas.Event) bool {
	for _, m := range slices.Backward(d.Timeline) {
		switch {
		case matchesEvent(m, e):
			return true
		case m.Event == schemas.ApprovalAsked, m.Event == schemas.ApprovalEscalated:
			return false
		}
	}
	return false
}

// isFirstClearance reports whether e is the first event that allowed its version of the request, as opposed to a second verdict or a review.
func isFirstClearance(d *state.Delegation, e *schemas.Event) bool {
	waiting := true
	for _, m := range d.Timeline {
		switch m.Event {
		case schemas.RequestRedirected, schemas.RequestEdited:
			waiting = true
		case schemas.RequestAllowed, schemas.ApprovalGranted:
			if waiting && matchesEvent(m, e) {
				return true
			}
			waiting = false
		}
	}
	return false
}

// appendNotifications appends one notification for each recipient of the event that the channel accepts.
func (c *Channel) appendNotifications(notifications []notification, committed gateway.CommittedEvent) []notification {
	find := findRecipients
	if committed.Event.Kind == schemas.PauseStarted {
		find = findPauseRecipients
	}
	n, people := find(committed)
	for _, n.person = range people {
		if n.person != "" && c.acceptsNotification(&n) {
			notifications = append(notifications, n)
		}
	}
	return notifications
}
