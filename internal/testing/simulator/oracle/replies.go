package oracle

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"

	"github.com/devir-dev/devir/schemas"
)

// WorkerTextMarker is in every result and message of a simulated worker, so that a leak can be found in any reply.
const WorkerTextMarker = "for-review"

// Call identifies a call. Key is empty for a read.
type Call struct {
	Caller string
	Verb   schemas.Verb
	Key    string
}

type attempt struct {
	delegation string
	number     int
}

// reply holds the members of a reply that the oracle reads.
type reply struct {
	Error   jsontext.Value `json:"error"`
	ID      string         `json:"id"`
	State   schemas.State  `json:"state"`
	Attempt int            `json:"attempt"`
	Input   jsontext.Value `json:"input"`
	Result  jsontext.Value `json:"result"`
}

// CheckReply checks a reply at the time when its caller receives it.
func (o *Oracle) CheckReply(call Call, body []byte) error {
	if call.Verb == schemas.VerbLegalHoldPlace || call.Verb == schemas.VerbLegalHoldRelease {
		return nil // The reply is a list, and a hold that does not change stores no event.
	}
	var r reply
	if err := json.Unmarshal(body, &r); err != nil {
		return fmt.Errorf("reading the reply %s: %w", body, err)
	}
	if r.Error != nil {
		return nil
	}
	d := o.byID[r.ID]
	switch {
	case call.Key != "" && o.commands[schemas.CommandID(call.Caller, call.Key)] == nil && !needsNoEvent(call.Verb, &r):
		return Acknowledged.Violationf("%s of %s was answered with %s, but the stream lacks it", call.Verb, call.Caller, body)
	case r.State == "":
		return nil
	case d == nil || r.State.IsFinal() && r.State != d.FinalState:
		return Acknowledged.Violationf("%s was shown %s, which contradicts the stream", call.Caller, body)
	case call.Verb == schemas.VerbTake:
		return o.checkTake(call, &r)
	}
	return cmp.Or(d.checkWithheld(call.Caller, &r, body), d.checkResult(&r))
}

func needsNoEvent(verb schemas.Verb, r *reply) bool {
	return verb == schemas.VerbAcknowledge ||
		verb == schemas.VerbTake && r.ID == "" ||
		verb == schemas.VerbCancel && r.State == schemas.Cancelled ||
		verb == schemas.VerbProgress && r.State.IsFinal()
}

func (o *Oracle) checkTake(call Call, r *reply) error {
	given := attempt{r.ID, r.Attempt}
	if key, taken := o.takeKeys[given]; taken && key != call.Key {
		return OneTake.Violationf("attempt %d of %s went to the takes %s and %s", r.Attempt, r.ID, key, call.Key)
	}
	o.takeKeys[given] = call.Key
	e := o.commands[schemas.CommandID(call.Caller, call.Key)]
	if start, ok := e.Data.(*schemas.RequestAcceptedData); !ok || e.Delegation != r.ID || start.Attempt != r.Attempt {
		return OneTake.Violationf("the take %s got attempt %d of %s, but the stream has %s for it", call.Key, r.Attempt, r.ID, e.ID)
	}
	if d := o.byID[r.ID]; d.Running && len(d.Workers) == r.Attempt && !bytes.Equal(r.Input, d.effectiveInput) {
		return Approvals.Violationf("%s got %s for %s, but %s was allowed", call.Caller, r.Input, d.ID, d.effectiveInput)
	}
	return nil
}

// checkWithheld checks that the requester sees no worker's text before release. Every SkillPay or SkillWrite result may need a review.
func (d *Delegation) checkWithheld(caller string, r *reply, body []byte) error {
	leaks := r.Result != nil || (d.Skill == SkillPay || d.Skill == SkillWrite) && bytes.Contains(body, []byte(WorkerTextMarker))
	if caller == d.From && d.FinalState != schemas.Completed && leaks {
		return Review.Violationf("%s was shown its worker's text before release: %s", caller, body)
	}
	return nil
}

func (d *Delegation) checkResult(r *reply) error {
	if r.State == schemas.Completed && r.Result != nil && !bytes.Equal(r.Result, d.result) {
		return OneResult.Violationf("%s shows the result %s, but %s was accepted", d.ID, r.Result, d.result)
	}
	return nil
}
