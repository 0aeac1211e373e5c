package servertest

import (
	"context"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// ReplayWithStockClient returns the payloads that an ordered consumer of events receives, up to the stream's last sequence.
func (e *Env) ReplayWithStockClient(events jetstream.Stream) string {
	e.T.Helper()
	ctx, cancel := context.WithTimeout(e.T.Context(), WaitTimeout)
	defer cancel()
	info, err := events.Info(ctx)
	e.RequireNoError(err)
	consumer, err := events.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{})
	e.RequireNoError(err)
	messages, err := consumer.Messages()
	e.RequireNoError(err)
	defer messages.Stop()
	var payloads strings.Builder
	for seq := uint64(0); seq < info.State.LastSeq; {
		message, err := messages.Next(jetstream.NextContext(ctx))
		e.RequireNoError(err)
		metadata, err := message.Metadata()
		e.RequireNoError(err)
		payloads.Write(message.Data())
		seq = metadata.Sequence.Stream
	}
	return payloads.String()
}
