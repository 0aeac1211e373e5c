//go:build unix

package chaos

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/devir-dev/devir/internal/testing/simulator/oracle"
	"github.com/devir-dev/devir/schemas"
)

// sentContent holds the Call.Content of each command, by command ID.
type sentContent map[string]jsontext.Value

func (e *Evidence) indexSentContent() sentContent {
	sent := sentContent{}
	for _, call := range e.Calls {
		if call.Content != nil {
			sent[schemas.CommandID(call.Caller, call.Key)] = call.Content
		}
	}
	return sent
}

// restoreContent returns event with the input or result that its caller sent, so that the oracle also checks what was erased.
func (s sentContent) restoreContent(event *schemas.Event) (*schemas.Event, error) {
	sent, stored := s[event.Data.Base().Command], event.Data.Base().Content
	switch {
	case sent == nil:
		return event, nil
	case stored != nil && !bytes.Equal(stored.Input, sent) && !bytes.Equal(stored.Result, sent):
		return nil, InvariantContent.Violationf("%s holds the input %s and the result %s, but its caller sent %s", event.ID, stored.Input, stored.Result, sent)
	case !event.ContentRemoved:
		return event, nil
	}
	restored := *event
	switch data := event.Data.(type) {
	case *schemas.RequestSubmittedData:
		restored.Data = new(*data)
		restored.Data.Base().Content = &schemas.Content{Input: sent}
	case *schemas.AttemptData:
		restored.Data = new(*data)
		restored.Data.Base().Content = &schemas.Content{Result: sent}
	}
	return &restored, nil
}

func (e *Evidence) checkErasures() error {
	if len(e.Leaks) > 0 {
		return InvariantErased.Violationf("%d files hold an erased marker: %+v", len(e.Leaks), e.Leaks[:min(len(e.Leaks), 10)])
	}
	completedAt := map[string]time.Duration{}
	for _, erasure := range e.Erasures {
		completedAt[erasure.ID] = erasure.CompletedAt
	}
	for _, event := range e.Events {
		switch _, isErased := completedAt[event.Delegation]; {
		case isErased && event.Kind.HasErasableContent() && event.Data.Base().Content != nil:
			return InvariantErased.Violationf("the trail holds the content of %s (%s)", event.ID, event.Kind)
		case !isErased && event.Kind == schemas.ErasureRequested:
			return InvariantRequested.Violationf("no caller erased %s", event.Delegation)
		}
	}
	for _, call := range e.Calls {
		at, isErased := completedAt[call.Shown.ID]
		if isErased && call.Sent >= at && (!call.Shown.Erased || markerPattern.Match(call.Shown.Input) || call.Shown.Result != nil) {
			return InvariantErased.Violationf("%+v, though its erasure was complete at %s", call, at)
		}
	}
	return nil
}

// checkTotalsKept checks that each reading of a total includes every payment that its worker had received before.
func (e *Evidence) checkTotalsKept(sent sentContent) error {
	amounts := map[string]int{}
	for _, event := range e.Events {
		if request, ok := event.Data.(*schemas.RequestSubmittedData); ok && !event.Void && request.Skill == oracle.SkillPay {
			var input struct {
				Amount int `json:"amount"`
			}
			err := json.Unmarshal(sent[request.Command], &input)
			if err != nil {
				return InvariantRequested.Violationf("no caller sent the input of %s: %v", event.Delegation, err)
			}
			amounts[event.Delegation] = input.Amount
		}
	}
	// Calls and Totals are both in order of time.
	calls, started := e.Calls, map[[2]string]int{}
	for _, reading := range e.Totals {
		for ; len(calls) > 0 && calls[0].Answered < reading.Sent; calls = calls[1:] {
			if call := calls[0]; call.Verb == schemas.VerbTake && amounts[call.Shown.ID] > 0 {
				started[[2]string{call.Caller, amountTotal}] += amounts[call.Shown.ID]
				started[[2]string{call.Caller, countTotal}]++
				delete(amounts, call.Shown.ID)
			}
		}
		minimum := started[[2]string{reading.Worker, reading.Total}]
		if reading.Value < minimum || reading.Total != amountTotal && reading.Total != countTotal {
			return InvariantTotalsKept.Violationf("%+v, expected %s or %s of at least %d", reading, amountTotal, countTotal, minimum)
		}
	}
	return nil
}

// checkStream checks that each message equals the trail's event, and that an erasure or an expiry explains each missing one.
func (e *Evidence) checkStream() error {
	expiredSeq, isErased := uint64(0), map[string]bool{}
	for _, event := range e.Events {
		if expiry, ok := event.Data.(*schemas.ContentExpiredData); ok && !event.Void {
			expiredSeq = expiry.Through
		}
		if event.Kind == schemas.ContentErased && !event.Void {
			isErased[event.Delegation] = true
		}
	}
	for _, message := range e.Messages {
		if message.Seq > uint64(len(e.Events)) {
			return InvariantStream.Violationf("the stream has sequence %d, but the trail ends at %d", message.Seq, len(e.Events))
		}
		switch event, isMissing := e.Events[message.Seq-1], message.LeafHash == (tlog.Hash{}); {
		case !isMissing && message.LeafHash != event.LeafHash:
			return InvariantStream.Violationf("the message at %d differs from the trail's %s (%s)", message.Seq, event.ID, event.Kind)
		case isMissing && message.Seq > expiredSeq && (!isErased[event.Delegation] || !event.Kind.HasErasableContent()):
			return InvariantStream.Violationf("the stream lacks %s (%s) at %d, and retention has reached only %d", event.ID, event.Kind, message.Seq, expiredSeq)
		}
	}
	return nil
}
