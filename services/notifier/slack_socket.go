package notifier

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/internal/retry"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
	"github.com/devir-dev/devir/services/gateway/inprocess"
)

// maxConcurrentInteractions bounds the button clicks in progress. Any further one is not acknowledged, so Slack tells the user to retry.
const maxConcurrentInteractions = 64

// runSocketMode handles interactions until ctx is done. It calls state with each connection error, and with nil after connecting.
func (s *slackSender) runSocketMode(ctx context.Context, gatewayServer *gateway.Server, setFault func(error)) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	slots := make(chan struct{}, maxConcurrentInteractions)
	for failureCount := 0; ctx.Err() == nil; failureCount++ {
		socket, ended := socketmode.New(s.api), make(chan error, 1)
		// The library reconnects by itself, and returns only if the token is refused.
		go func() { ended <- socket.RunContext(ctx) }()
		for open := true; open; {
			select {
			case err := <-ended:
				open = false
				if ctx.Err() == nil {
					setFault(err)
				}
			case event := <-socket.Events:
				switch data := event.Data.(type) {
				case *socketmode.ConnectedEvent:
					failureCount = 0
					setFault(nil)
				case *slack.ConnectionErrorEvent:
					setFault(data.ErrorObj)
				case slack.InteractionCallback:
					if len(slots) < cap(slots) && socket.AckCtx(ctx, event.Request.EnvelopeID, nil) == nil {
						slots <- struct{}{}
						handlers.Go(func() {
							defer func() { <-slots }()
							_ = gatewayServer.Recoverer.Run(recovery.Notifier, func() { s.handleInteraction(ctx, gatewayServer, &data) }) // After a panic the buttons remain usable.
						})
					}
				}
			}
		}
		retry.Sleep(ctx, computeBackoff(failureCount))
	}
}

// handleInteraction submits the answer, or posts the error as an ephemeral message. enqueueUpdates later replaces the original message.
func (s *slackSender) handleInteraction(ctx context.Context, gatewayServer *gateway.Server, interaction *slack.InteractionCallback) {
	// Slack does not redeliver an acknowledged interaction, so it is completed even during shutdown.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
	defer cancel()
	for _, action := range interaction.ActionCallback.BlockActions {
		decision, ok := strings.CutPrefix(action.ActionID, answerActionPrefix)
		if !ok {
			continue
		}
		reply := schemas.Reply{Ask: action.Value, Decision: schemas.Decision(decision)}
		if err := s.submitAnswer(ctx, gatewayServer, interaction.User.ID, reply, action.ActionTs); err != nil {
			// If this fails too, the remaining buttons show that no answer was recorded.
			_, _ = s.api.PostEphemeralContext(ctx, interaction.Channel.ID, interaction.User.ID, buildTextOptions(s.describeAnswerError(err))...)
		}
	}
}

// submitAnswer acts as the person that member maps to, with that person's permissions.
func (s *slackSender) submitAnswer(ctx context.Context, gatewayServer *gateway.Server, member string, reply schemas.Reply, timestamp string) error {
	var snapshot engine.GlobalSnapshot
	if err := gatewayServer.ReadState(func(v *engine.ReadTx) { snapshot = v.GlobalSnapshot }); err != nil {
		return err
	}
	if snapshot.Org == nil {
		return errUnknownAccount
	}
	person, err := s.identifyPerson(ctx, snapshot.Org.Hierarchy, member)
	if err != nil {
		return classifySlackError(err)
	}
	if !s.channel.servesPerson(person.ID) {
		return errors.New("this channel is not set up for you")
	}
	// The idempotency key deduplicates an interaction that is delivered twice.
	_, err = inprocess.NewClient(gatewayServer, gateway.NewTrustedSession(person.ID)).Reply(ctx, reply, client.Key("slack:"+reply.Ask+":"+timestamp))
	return err
}

func (s *slackSender) describeAnswerError(err error) string {
	switch client.CodeOf(err) {
	case schemas.CodeOutdatedAsk:
		return "Your answer was not taken: this ask has already been answered, replaced or withdrawn."
	case schemas.CodeUnavailable:
		return "Devir could not confirm your answer. If the buttons stay, press again."
	}
	return "Your answer was not taken: " + s.channel.summarizeError(err)
}

// checkAppToken validates the app token without opening a socket, which would divert interactions from a running gateway.
func (s *slackSender) checkAppToken(ctx context.Context) error {
	if _, _, err := s.api.StartSocketModeContext(ctx); err != nil {
		return fmt.Errorf("the message was sent, but buttons will not work, since Socket Mode refused the app_token: %w", err)
	}
	return nil
}
