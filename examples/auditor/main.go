// Command auditor replays the stream from its start, with only an ordinary JetStream client.
//
//	DEVIR_TOKEN=$(devir token issue internal_audit --replay --data DIR) go run ./examples/auditor
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	token := os.Getenv("DEVIR_TOKEN")
	callerID, _, _ := strings.Cut(token, ".")
	nc, err := nats.Connect(os.Getenv("DEVIR_URL"), nats.Token(token), nats.CustomInboxPrefix("_INBOX_"+callerID))
	if err != nil {
		return err
	}
	defer nc.Close()

	// Consumers read a mirror, which can be behind. Only its source knows the last event.
	source, err := jetstream.NewWithAPIPrefix(nc, "source")
	if err != nil {
		return err
	}
	stream, err := source.Stream(ctx, "DELEGATION")
	if err != nil {
		return err
	}
	last := stream.CachedInfo().State.LastSeq

	js, err := jetstream.New(nc)
	if err != nil {
		return err
	}
	consumer, err := js.OrderedConsumer(ctx, "DELEGATION", jetstream.OrderedConsumerConfig{})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()

	// Erasure and retention leave gaps in the sequence, and last itself may become one. So stop at or after it.
	for seq := uint64(0); seq < last; {
		msg, err := messages.Next()
		if err != nil {
			return err
		}
		position, err := msg.Metadata()
		if err != nil {
			return err
		}
		if position.Sequence.Stream > seq+1 {
			log.Printf("events %d to %d have left the stream; `devir audit events` has them", seq+1, position.Sequence.Stream-1)
		}
		seq = position.Sequence.Stream
		var event struct{ Time, Type, Subject string }
		if err := json.Unmarshal(msg.Data(), &event); err != nil {
			return err
		}
		fmt.Println(event.Time, event.Type, event.Subject)
	}
	return nil
}
