package natsapi

import (
	"slices"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
)

func TestOutboxServesCallersRoundRobin(t *testing.T) {
	o := newOutbox()
	for range 100 {
		o.addMessage("reader", outgoingMessage{subject: "large"}, false)
	}
	o.addMessage("worker", outgoingMessage{subject: "small"}, false)
	var subjects []string
	o.drainQueues(func(message outgoingMessage) int {
		subjects = append(subjects, message.subject)
		return sendQuantumBytes
	})
	expect.Equal(t, "the index of the worker's reply", slices.Index(subjects, "small"), 1)
	expect.Equal(t, "sent messages", len(subjects), 101)
}
