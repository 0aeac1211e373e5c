package connector

import (
	"context"
	"time"

	"github.com/devir-dev/devir/internal/retry"
)

// minProgressInterval is the least time between two progress messages of a send. The gateway charges an agent for a higher rate.
const minProgressInterval = time.Second

// progressMailbox holds the latest message that has not been recorded yet. Its capacity is 1.
type progressMailbox chan string

type progressMailboxKey struct{}

// ReportProgress records message as the progress of the job whose synchronous Transport.Send got ctx.
// It never blocks, and a later message replaces one that has not been recorded yet. For any other ctx it does nothing.
func ReportProgress(ctx context.Context, message string) {
	mailbox, _ := ctx.Value(progressMailboxKey{}).(progressMailbox)
	select {
	case <-mailbox:
	default:
	}
	select {
	case mailbox <- message:
	default:
	}
}

// renewLease sends the latest progress message when it changes, and often enough to keep the lease, until ctx is done.
func (a *attempt) renewLease(ctx context.Context, mailbox progressMailbox) {
	renewalInterval := a.leaseDuration() / renewalsPerLease
	pause := min(minProgressInterval, renewalInterval)
	message := "Devir has had no reply from " + a.remote.URL + " yet."
	for delay := renewalInterval; ; delay = renewalInterval - pause {
		select {
		case message = <-mailbox:
		case <-time.After(delay):
		case <-ctx.Done():
			return
		}
		a.sendUpdate(ctx, a.gateway.Progress, "%s", message)
		if !retry.Sleep(ctx, pause) {
			return
		}
	}
}
