//go:build unix

package chaos

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json/v2"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/storage/trail"
	"github.com/devir-dev/devir/internal/testing/simulator/oracle"
	"github.com/devir-dev/devir/schemas"
)

// The invariants that only a run of real processes can break. The oracle has the rest.
const (
	InvariantRequested      oracle.Invariant = "nothing happens that no caller asked for"
	InvariantExpectedErrors oracle.Invariant = "a refusal is true, and stores nothing"
	InvariantFreshReads     oracle.Invariant = "no answer is older than one given before its call"
	InvariantTrail          oracle.Invariant = "the trail verifies, and extends every earlier checkpoint"
	InvariantStream         oracle.Invariant = "the stream equals the trail, but for what erasure and retention removed"
	InvariantContent        oracle.Invariant = "stored content is what its caller sent"
	InvariantErased         oracle.Invariant = "no file, event or reply holds content once its erasure is complete"
	InvariantTotalsKept     oracle.Invariant = "neither erasure nor retention lowers a total"
)

// Check returns an *oracle.Violation for the first broken invariant.
func (e *Evidence) Check() error {
	appliedCount := 0
	o := oracle.New(func(string) oracle.Rules {
		appliedCount++
		return e.Rules[min(appliedCount, len(e.Rules))-1]
	})
	sent := e.indexSentContent()
	for _, event := range e.Events {
		if event.Void {
			continue
		}
		restored, err := sent.restoreContent(event.Event)
		if err == nil {
			err = o.ApplyEvent(restored)
		}
		if err != nil {
			return err
		}
	}
	err := cmp.Or(o.CheckAllReported(), e.checkReplies(o), e.checkCommands(), e.checkFreshness(), e.checkErasures(), e.checkTotalsKept(sent))
	if err != nil {
		return err
	}
	err = e.checkTrail()
	if err != nil {
		return InvariantTrail.Violationf("%v", err)
	}
	return e.checkStream()
}

func (e *Evidence) checkReplies(o *oracle.Oracle) error {
	for _, call := range e.Calls {
		if call.ErrorCode != "" {
			continue
		}
		shown := call.Shown
		if call.Verb == schemas.VerbRequest && shown.ID != schemas.CommandID(call.Caller, call.Key) || call.About != "" && shown.ID != call.About {
			return oracle.Acknowledged.Violationf("%+v was answered with another delegation", call)
		}
		// The oracle has seen the whole stream by now, so it cannot tell whether a result came too early.
		if call.Caller == requester && shown.Result != nil && shown.State != schemas.Completed {
			return oracle.Review.Violationf("%s was shown the result of %s while it was %s", call.Caller, shown.ID, shown.State)
		}
		body, err := json.Marshal(shown)
		if err = cmp.Or(err, o.CheckReply(call.Call, body)); err != nil {
			return err
		}
	}
	return nil
}

// expectedErrorCodes lists the one error that each verb can return to a correct caller, after a race.
var expectedErrorCodes = map[schemas.Verb]schemas.ErrorCode{
	schemas.VerbCancel: schemas.CodeWrongState, schemas.VerbReply: schemas.CodeOutdatedAsk,
	schemas.VerbTake: schemas.CodeStaleAttempt, schemas.VerbFail: schemas.CodeStaleAttempt,
}

// checkCommands compares the stream's commands with those that were sent, and the errors with both.
func (e *Evidence) checkCommands() error {
	sent, stored, ends := map[string]bool{}, map[string]bool{}, map[string]schemas.State{}
	for _, call := range e.Calls {
		sent[schemas.CommandID(call.Caller, call.Key)] = true
	}
	for _, event := range e.Events {
		command := event.Data.Base().Command
		if filing, ok := event.Data.(*schemas.ReportFiledData); ok && !event.Void {
			ends[event.Delegation] = filing.State
		}
		if event.Void || command == "" || event.Delegation == "" {
			continue
		}
		stored[command] = true
		if !sent[command] {
			return InvariantRequested.Violationf("no caller sent the command behind %s (%s)", event.ID, event.Kind)
		}
	}
	for _, call := range e.Calls {
		switch {
		case call.ErrorCode == "":
		case call.ErrorCode != expectedErrorCodes[call.Verb], call.Verb == schemas.VerbCancel && ends[call.About] == schemas.Cancelled:
			return InvariantExpectedErrors.Violationf("%+v had no grounds", call)
		// A take is refused only when it is sent again after the attempt that it began.
		case stored[schemas.CommandID(call.Caller, call.Key)] != (call.Verb == schemas.VerbTake):
			return InvariantExpectedErrors.Violationf("the stream contradicts %+v", call)
		}
	}
	return nil
}

// checkFreshness checks that time never runs backwards, whichever gateways answer.
func (e *Evidence) checkFreshness() error {
	type news struct {
		at    time.Duration
		shown *DelegationSnapshot
	}
	told := map[string][]news{}
	for i := range e.Calls {
		call := &e.Calls[i]
		if call.Shown.ID == "" {
			continue
		}
		stale := func(n news) bool {
			return n.at < call.Sent && (n.shown.Attempt > call.Shown.Attempt || n.shown.State.IsFinal() && !call.Shown.State.IsFinal())
		}
		earlier := told[call.Shown.ID]
		if at := slices.IndexFunc(earlier, stale); at >= 0 {
			return InvariantFreshReads.Violationf("%+v, though at %s it was %+v", *call, earlier[at].at, *earlier[at].shown)
		}
		told[call.Shown.ID] = append(earlier, news{call.Answered, &call.Shown})
	}
	return nil
}

// checkTrail runs the shipped verifier on the export, and compares its events with e.Events.
func (e *Evidence) checkTrail() error {
	keys, err := trail.ParseKeys(e.Key)
	if err != nil {
		return err
	}
	kept := make([]trail.Checkpoint, len(e.Checkpoints))
	for i, text := range e.Checkpoints {
		if kept[i], err = trail.ParseCheckpoint(text); err != nil {
			return err
		}
	}
	export, err := os.Open(e.Export)
	if err != nil {
		return err
	}
	defer export.Close()
	if _, err := trail.VerifyExport(export, keys, kept); err != nil {
		return err
	}
	if _, err := export.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return e.compareExport(bufio.NewScanner(export))
}

func (e *Evidence) compareExport(lines *bufio.Scanner) error {
	lines.Buffer(nil, 16<<20)
	var hasher trail.LeafHasher
	next := 0
	for next < len(e.Events) && lines.Scan() {
		if _, event, ok := bytes.Cut(lines.Bytes(), []byte(`,"event":`)); ok && bytes.HasPrefix(lines.Bytes(), []byte(`{"seq":`)) {
			leafHash, _ := hasher.HashEvent(event[:len(event)-1])
			if leafHash != e.Events[next].LeafHash {
				break
			}
			next++
		}
	}
	if next < len(e.Events) {
		return cmp.Or(lines.Err(), fmt.Errorf("the export lacks event %d", next+1))
	}
	return nil
}
