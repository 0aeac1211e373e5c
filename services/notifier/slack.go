package notifier

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
)

var memberIDPattern = regexp.MustCompile(`^[UW][A-Z0-9]+$`)

// slackSender sends direct messages only, so that nobody but the recipient sees an ask.
type slackSender struct {
	api     *slack.Client
	channel *Channel
	// users maps a case-folded person id to the configured Slack member id. Other people are looked up by e-mail address.
	users map[string]string
	cache memberCache
}

func readSlack(s *configSection, c *Channel) *slackSender {
	slackClient := &slackSender{channel: c, users: map[string]string{}}
	token := func(key, prefix string) string {
		n := s.getRequired(key)
		secret := s.readSecret(n)
		if secret != "" && !strings.HasPrefix(secret, prefix) {
			s.Errorf(n.Line, "copy it from the Slack app's settings", "the %s does not start with %s", key, prefix)
		}
		return secret
	}
	options := []slack.Option{slack.OptionHTTPClient(httpClient), slack.OptionAppLevelToken(token("app_token", "xapp-"))}
	c.Server = "slack.com"
	if n := s.getOptional("api_url"); n != nil {
		u := s.readURL(n)
		c.Server, options = u.Host, append(options, slack.OptionAPIURL(strings.TrimSuffix(u.String(), "/")+"/"))
	}
	slackClient.api = slack.New(token("bot_token", "xoxb-"), options...)
	if n := s.getOptional("users"); n != nil {
		for _, pair := range listDistinctPairs(s.File, n) {
			switch id := pair.Value.Text; {
			case !memberIDPattern.MatchString(id):
				s.Errorf(pair.Key.Line, "copy it from the person's Slack profile; it looks like U012AB3CD", "this is not a member id")
			case slackClient.findConfiguredPerson(id) != "":
				s.Errorf(pair.Key.Line, "give each person their own", "the member %s is listed twice", source.QuoteText(id))
			}
			slackClient.users[keyword.FoldCase(pair.Key.Text)], c.referencedPeople = pair.Value.Text, append(c.referencedPeople, pair.Key.Text)
		}
	}
	return slackClient
}

func (s *slackSender) sendMessage(ctx context.Context, m *message) (*messageRef, error) {
	if ref := m.Replaces; ref != nil {
		_, _, _, err := s.api.UpdateMessageContext(ctx, ref.Conversation, ref.Timestamp, buildMessageOptions(m)...)
		if hasSlackErrorCode(err, "message_not_found", "channel_not_found", "cant_update_message", "edit_window_closed") {
			// A retry cannot succeed, and the gateway refuses the stale buttons anyway.
			err = nil
		}
		return nil, classifySlackError(err)
	}
	member, err := s.findMemberID(ctx, m.To)
	if err != nil {
		return nil, classifySlackError(err)
	}
	conversation, timestamp, err := s.api.PostMessageContext(ctx, member, buildMessageOptions(m)...)
	if err != nil || len(m.Buttons) == 0 {
		return nil, classifySlackError(err)
	}
	return &messageRef{conversation, timestamp}, nil
}

func hasSlackErrorCode(err error, codes ...string) bool {
	response, ok := errors.AsType[slack.SlackErrorResponse](err)
	return ok && slices.Contains(codes, response.Err)
}

func classifySlackError(err error) error {
	if limited, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		return throttledError{err, limited.RetryAfter}
	}
	status, _ := errors.AsType[slack.StatusCodeError](err)
	switch response, refused := errors.AsType[slack.SlackErrorResponse](err); {
	case status.Code == http.StatusTooManyRequests, hasSlackErrorCode(err, "ratelimited", "rate_limited"):
		return throttledError{err, defaultThrottleDelay}
	case hasSlackErrorCode(err, "invalid_blocks", "msg_too_long", "msg_blocks_too_long"):
		return contentRejectedError{err}
	case refused:
		return fmt.Errorf("the Slack API answered %s", response.Err)
	}
	return err
}
