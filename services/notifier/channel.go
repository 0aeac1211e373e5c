package notifier

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/schemas"
)

// sendTimeout bounds one delivery attempt.
const sendTimeout = 20 * time.Second

// Topic is a category of notifications that a channel can select.
type Topic string

// The topics. TopicNotices covers the notifications of notify rules.
const (
	TopicAsks      Topic = "asks"
	TopicReminders Topic = "reminders"
	TopicReports   Topic = "reports"
	TopicNotices   Topic = "notices"
)

var allTopics = []Topic{TopicAsks, TopicReminders, TopicReports, TopicNotices}

// Channel is one entry of ConfigFile. Its exported fields hold no secret.
type Channel struct {
	Name string              `json:"name"`
	Type schemas.ChannelType `json:"type"`
	// Server is the host to which the channel sends.
	Server string `json:"server"`
	// Send lists the selected topics. The default is all.
	Send []Topic `json:"send"`
	// People is nil if the channel is for everyone.
	People []string `json:"people,omitzero"`
	// Content is false if messages contain only the parties, skill and state. The default is true.
	Content bool `json:"content"`
	// Burst, Every and ReportsEvery are a token bucket for each person and priorityClass: Burst
	// messages at once, and then one per Every, or per ReportsEvery for reports.
	Burst        int              `json:"burst"`
	Every        schemas.Duration `json:"every"`
	ReportsEvery schemas.Duration `json:"reports_every"`

	sender sender
	// maxConcurrency bounds concurrent attempts. Retries may use half of it, so that unresponsive recipients cannot block the others.
	maxConcurrency int
	// audience is the set of People, case-folded.
	audience map[string]bool
	// referencedPeople lists every person id in the entry.
	referencedPeople []string
	// secrets lists the values that formatError redacts.
	secrets []string
}

// sender delivers messages to a channel's server. It is safe for concurrent use.
type sender interface {
	// sendMessage returns a messageRef if the message has buttons, which must be removed once its ask is settled.
	sendMessage(ctx context.Context, m *message) (*messageRef, error)
}

// messageRef identifies a Slack message that has been sent.
type messageRef struct {
	Conversation string `json:"conversation"`
	Timestamp    string `json:"stamp"`
}

// throttledError means that the server has rate-limited the whole channel for retryAfter.
type throttledError struct {
	error
	retryAfter time.Duration
}

// contentRejectedError means that the server refused the message's content. The retry omits the content, so that it cannot block its queue.
type contentRejectedError struct{ error }

// channelGoneError means that the endpoint no longer exists. The channel stops until its worker restarts.
type channelGoneError struct{ error }

func (c *Channel) servesPerson(person string) bool {
	return c.audience == nil || c.audience[keyword.FoldCase(person)]
}

func (c *Channel) acceptsNotification(n *notification) bool {
	return slices.Contains(c.Send, n.Topic) && c.servesPerson(n.person)
}

// summarizeError returns err's text for logs and the status. It is redacted, since a URL can be a secret and a server can echo one.
func (c *Channel) summarizeError(err error) string { return c.formatError(err, 300) }

// formatError returns err's text without URLs, secrets or control characters, truncated to maxRunes.
func (c *Channel) formatError(err error, maxRunes int) string {
	text := err.Error()
	if request, ok := errors.AsType[*url.Error](err); ok {
		text = strings.Replace(text, request.Error(), request.Err.Error(), 1)
	}
	for _, secret := range c.secrets {
		text = strings.ReplaceAll(text, secret, "[secret]")
	}
	text, _ = sanitizeLine(text, maxRunes)
	return text
}

// SendTest sends a test message now. recipientID is an e-mail address, a person under Slack's users key, or any text for a webhook.
func (c *Channel) SendTest(ctx context.Context, recipientID string) error {
	if recipientID == "" && c.Type != schemas.ChannelWebhook {
		return errors.New("this channel needs a recipient: give one with --to")
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	m := &message{ID: "msg_" + schemas.NewSecret(), Type: typeTest, Time: time.Now(), To: recipient{ID: recipientID}}
	if strings.Contains(recipientID, "@") {
		m.To.Email = recipientID
	}
	m.Title, m.Summary = "A test message from Devir", "The channel "+c.Name+" works. There is nothing to answer."
	_, err := c.sender.sendMessage(ctx, m)
	if s, ok := c.sender.(*slackSender); ok && err == nil {
		err = s.checkAppToken(ctx)
	}
	if err != nil {
		return errors.New(c.formatError(err, 2000))
	}
	return nil
}
