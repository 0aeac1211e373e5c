package notifier

import (
	"time"

	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/internal/truncate"
	"github.com/devir-dev/devir/schemas"
)

// messageType is the "type" member of a webhook's body.
type messageType string

const (
	typeAsk      messageType = "ask.opened"
	typeReminder messageType = "ask.reminder"
	typeSettled  messageType = "ask.settled"
	typeReport   messageType = "delegation.report"
	typeNotice   messageType = "delegation.notice"
	typeDigest   messageType = "digest"
	typeTest     messageType = "test"
)

// The size limits of a message, which keep it within Slack's.
const (
	maxTitleRunes   = 220
	maxLineRunes    = 500
	maxMessageLines = 36
	maxMessageBytes = 8000
)

// truncationNotice is appended to a message whose Truncated is set.
const truncationNotice = "This message is shortened. Open it in Devir to see all of it."

// message is the channel-independent content of one delivery. Each of its texts has passed through sanitizeLine.
type message struct {
	ID   string
	Type messageType
	Time time.Time
	To   recipient
	// Title holds no delegation content. Link is empty if the gateway has no public URL.
	Title, Summary, Link string
	Sections             []messageSection
	// Truncated is set if any content is omitted.
	Truncated bool
	// Buttons lists the decisions that can be submitted from the message itself.
	Buttons []schemas.Decision
	// Replaces is set if the message is an update of an earlier one.
	Replaces *messageRef

	// SubjectID is the id of the ask or delegation. Ask and Delegation are filtered for the recipient.
	SubjectID  string
	Ask        *schemas.Ask
	Delegation *schemas.Delegation
	Digest     *digest

	lineCount, byteCount int
}

type recipient struct {
	ID    string `json:"id"`
	Name  string `json:"name,omitzero"`
	Email string `json:"email,omitzero"`
}

type messageSection struct {
	Heading string
	Lines   []string
}

// digest summarises Total notifications, and lists some of them. It holds no delegation content.
type digest struct {
	Topic  Topic                    `json:"topic"`
	Total  int                      `json:"total"`
	Counts map[notificationKind]int `json:"counts"`
	Items  []digestItem             `json:"items"`
}

type digestItem struct {
	// ID is that of an ask or a delegation.
	ID   string `json:"id"`
	Text string `json:"text"`
	Link string `json:"url,omitzero"`
}

// stripContent leaves only the title and the link. It also removes the buttons, since nobody should answer an ask whose content is not shown.
func (m *message) stripContent() {
	if m.Ask != nil || m.Delegation != nil {
		m.Summary, m.Sections, m.Buttons, m.Ask, m.Delegation, m.Truncated = "", nil, nil, nil, nil, true
	}
}

func (m *message) setSummary(text string) {
	var truncated bool
	m.Summary, truncated = sanitizeLine(text, maxLineRunes)
	m.Truncated = m.Truncated || truncated
}

// addLine appends "label: text" under heading. It skips an empty text, and sets Truncated if the line does not fit.
func (m *message) addLine(heading, label, text string) {
	if text == "" {
		return
	}
	if label != "" {
		text = label + ": " + text
	}
	line, truncated := sanitizeLine(text, maxLineRunes)
	m.Truncated = m.Truncated || truncated
	m.lineCount, m.byteCount = m.lineCount+1, m.byteCount+len(line)
	if m.lineCount > maxMessageLines || m.byteCount > maxMessageBytes {
		m.Truncated = true
		return
	}
	if len(m.Sections) == 0 || m.Sections[len(m.Sections)-1].Heading != heading {
		m.Sections = append(m.Sections, messageSection{Heading: heading})
	}
	last := &m.Sections[len(m.Sections)-1]
	last.Lines = append(last.Lines, line)
}

const truncationMark = "… [shortened]"

// sanitizeLine returns text as one line of at most maxRunes, with invisible and bidirectional control characters escaped.
func sanitizeLine(text string, maxRunes int) (line string, truncated bool) {
	return truncate.EscapedRunes(text, maxRunes, truncationMark, render.EscapeLine)
}

// linkBuilder is the console's public URL. If it is empty, so is every link.
type linkBuilder string

func (queue linkBuilder) formatURL(path string) string {
	if queue == "" {
		return ""
	}
	return string(queue) + path
}

func (queue linkBuilder) formatAskURL(id string) string { return queue.formatURL("/asks/" + id) }
func (queue linkBuilder) formatDelegationURL(id string) string {
	return queue.formatURL("/delegations/" + id)
}
