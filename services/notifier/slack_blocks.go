package notifier

import (
	"strings"

	"github.com/slack-go/slack"
	"github.com/slack-go/slack/slackutilsx"

	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/schemas"
)

const (
	// maxSectionBytes is Slack's limit on the text of a section block.
	maxSectionBytes = 3000
	// answerActionPrefix followed by a decision is the action id of a button whose value is an ask id.
	answerActionPrefix = "answer:"
)

// newPlainText builds the only kind of text object that is sent, so no text becomes a mention, a link or an emoji.
func newPlainText(text string) *slack.TextBlockObject {
	return slack.NewTextBlockObject(slack.PlainTextType, slackutilsx.EscapeMessage(text), false, false)
}

func newTextBlock(text string) *slack.SectionBlock {
	return slack.NewSectionBlock(newPlainText(text), nil, nil)
}

// buildTextOptions sets the fallback text, which push notifications show, and disables markup and unfurling.
func buildTextOptions(text string) []slack.MsgOption {
	return []slack.MsgOption{
		slack.MsgOptionText(text, true), slack.MsgOptionDisableMarkdown(), slack.MsgOptionParse(false),
		slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl(),
	}
}

func buildMessageOptions(m *message) []slack.MsgOption {
	blocks := []slack.Block{newTextBlock(m.Title)}
	if m.Summary != "" {
		blocks = append(blocks, newTextBlock(m.Summary))
	}
	for _, g := range m.Sections {
		blocks = append(blocks, buildSectionBlocks(g)...)
	}
	if m.Digest != nil {
		blocks = append(blocks, buildDigestBlocks(m.Digest)...)
	}
	if m.Truncated {
		blocks = append(blocks, slack.NewContextBlock("", newPlainText(truncationNotice)))
	}
	var withButtons []slack.BlockElement
	for _, decision := range m.Buttons {
		withButtons = append(withButtons, newAnswerButton(m.Ask, decision))
	}
	if m.Link != "" {
		withButtons = append(withButtons, newLinkButton("Open in Devir", m.Link))
	}
	if withButtons != nil {
		blocks = append(blocks, slack.NewActionBlock("", withButtons...))
	}
	return append(buildTextOptions(m.Title), slack.MsgOptionBlocks(blocks...))
}

// buildSectionBlocks starts each line with a bullet, so that no line can imitate a heading.
func buildSectionBlocks(g messageSection) (blocks []slack.Block) {
	text := g.Heading
	for _, line := range g.Lines {
		line = "\n• " + line
		if len(slackutilsx.EscapeMessage(text+line)) > maxSectionBytes {
			blocks, text = append(blocks, newTextBlock(text)), ""
		}
		text = strings.TrimPrefix(text+line, "\n")
	}
	return append(blocks, newTextBlock(text))
}

func buildDigestBlocks(d *digest) (blocks []slack.Block) {
	for _, item := range d.Items {
		block := newTextBlock(item.Text)
		if item.Link != "" {
			block.Accessory = slack.NewAccessory(newLinkButton("Open", item.Link))
		}
		blocks = append(blocks, block)
	}
	if omitted := d.describeOmitted(); omitted != "" {
		blocks = append(blocks, slack.NewContextBlock("", newPlainText(omitted)))
	}
	return blocks
}

func newLinkButton(label, link string) *slack.ButtonBlockElement {
	return slack.NewButtonBlockElement("open", "", newPlainText(label)).WithURL(link)
}

// newAnswerButton adds a confirmation dialog, since an answer cannot be undone.
func newAnswerButton(ask *schemas.Ask, decision schemas.Decision) *slack.ButtonBlockElement {
	label, style := "", slack.StyleDefault
	if decision == ask.Decisions[0] {
		style = slack.StylePrimary
	}
	switch decision {
	case schemas.Approve:
		label = approval.GetKindSpec(ask.Kind).ApproveLabel
	case schemas.Reject:
		label, style = "Reject", slack.StyleDanger
	case schemas.Accept:
		label = "Accept the late result"
	case schemas.Redirect, schemas.Revise:
		// These need a target or a reason, so they have no button.
	}
	confirm := slack.NewConfirmationBlockObject(newPlainText(label+"?"), newPlainText("This goes on record in your name."), newPlainText(label), newPlainText("Go back"))
	return slack.NewButtonBlockElement(answerActionPrefix+string(decision), ask.ID, newPlainText(label)).WithStyle(style).WithConfirm(confirm)
}
