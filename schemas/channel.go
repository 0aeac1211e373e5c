package schemas

import "time"

// ChannelType is the medium of a notification channel.
type ChannelType string

// The types of channel.
const (
	ChannelSlack   ChannelType = "slack"
	ChannelEmail   ChannelType = "email"
	ChannelWebhook ChannelType = "webhook"
)

// ChannelTypes lists every type.
var ChannelTypes = []ChannelType{ChannelSlack, ChannelEmail, ChannelWebhook}

// ChannelStatus is the delivery status of one notification channel.
type ChannelStatus struct {
	Name string      `json:"name"`
	Type ChannelType `json:"type"`
	// Waiting counts the pending notifications, including those buffered for a digest.
	Waiting int `json:"waiting"`
	// Sent counts the messages sent since this gateway became the channel's leader.
	Sent     int       `json:"sent"`
	LastSent time.Time `json:"last_sent,omitzero"`
	// Failing is set while any delivery on the channel fails.
	Failing *ChannelFault `json:"failing,omitzero"`
}

// ChannelFault is the oldest of a channel's current delivery failures.
type ChannelFault struct {
	Since time.Time `json:"since"`
	Cause string    `json:"cause"`
	// People lists everyone whose messages are failing, for this cause or another.
	People []string `json:"people"`
}
