package notifier

import (
	"context"
	"slices"

	"github.com/devir-dev/devir/schemas"
)

// publishStatus stores the status that other goroutines read, and logs when the channel starts or stops failing.
func (c *channelWorker) publishStatus() {
	s := &schemas.ChannelStatus{Name: c.Name, Type: c.Type, Sent: c.sentCount, LastSent: c.LastSent}
	var people []string
	var oldestFault *fault
	for _, queue := range c.Queues {
		s.Waiting += queue.Buffer.totalCount()
		for _, pending := range queue.Messages {
			s.Waiting += max(1, pending.totalCount())
		}
		if queue.Fault != nil {
			people = append(people, queue.Person)
			if oldestFault == nil || queue.Fault.Since.Before(oldestFault.Since) {
				oldestFault = queue.Fault
			}
		}
	}
	for _, f := range []*fault{c.storageFault, c.goneFault, c.socketFault.Load(), oldestFault, c.configFault} {
		if f != nil {
			slices.Sort(people)
			s.Failing = &schemas.ChannelFault{Since: f.Since, Cause: f.Cause, People: slices.Compact(people)}
			break
		}
	}
	old := c.status.Swap(s)
	switch failed := old != nil && old.Failing != nil; {
	case s.Failing != nil && !failed:
		c.log.Warn("a notification channel is failing", "cause", s.Failing.Cause)
	case s.Failing == nil && failed:
		c.log.Info("a notification channel works again")
	}
}

// setStorageFault records the error with which a tick failed to read the stream or save the outbox, or clears the fault if err is nil.
func (c *channelWorker) setStorageFault(ctx context.Context, err error) {
	if err == nil || ctx.Err() != nil {
		c.storageFault = nil
		return
	}
	c.storageFault = c.storageFault.withCause(c.summarizeError(err))
}

// setSocketFault records why Socket Mode cannot connect, or clears the fault if err is nil. It is safe for concurrent use.
func (c *channelWorker) setSocketFault(err error) {
	if err == nil {
		c.socketFault.Store(nil)
		return
	}
	c.socketFault.Store(c.socketFault.Load().withCause("buttons do not work, since Socket Mode cannot connect: " + c.summarizeError(err)))
}

// checkReferencedPeople sets configFault if the entry names an unknown person, since nothing else would reveal a misspelt id.
func (c *channelWorker) checkReferencedPeople(ctx context.Context) error {
	select {
	case <-c.globalChanged:
		c.peopleChecked = false
	default:
	}
	if c.peopleChecked || len(c.referencedPeople) == 0 {
		return nil
	}
	snapshot, err := c.gatewayServer.ReadGlobalState(ctx)
	c.peopleChecked = err == nil
	if err != nil || snapshot.Org == nil {
		return err
	}
	for _, name := range c.referencedPeople {
		if _, err := snapshot.Org.RequirePerson(name); err != nil {
			c.configFault = c.configFault.withCause(ConfigFile + ": " + c.summarizeError(err))
			return nil //nolint:nilerr // The error is recorded in configFault.
		}
	}
	c.configFault = nil
	return nil
}
