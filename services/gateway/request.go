package gateway

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/clock"
	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

func (g *Server) handleRequest(call *Call) error {
	r, err := decodeRequest(call.Data)
	if err != nil {
		return err
	}
	if _, job := schemas.SplitCaller(call.Caller); job != "" {
		if !slices.Contains([]string{"", schemas.InheritParent, job}, r.Parent) {
			return newForbiddenError("This token may only request children of job %s. Omit parent.", job)
		}
		r.Parent = job
	}
	if r.Execute {
		return g.handleExecute(call, r)
	}
	present := presentDelegation
	if r.Wait > 0 {
		present, r.Wait = g.presentWhenFinal(call, r.Wait), 0
	}
	validated, err := newValidatedCommand(call, r)
	if err == nil {
		validated.onRetry = claimChildOnRetry
		attachDigest := digestAttachRequest(call.Caller, r)
		call.submitCommand(validated.newOp(func(cc *commandContext) error { return submitRequest(cc, r, attachDigest) }, present))
	}
	return err
}

// presentWhenFinal turns call into a long poll. Past Limits.Waits it replies at once instead of failing, since the request is stored.
func (g *Server) presentWhenFinal(call *Call, wait schemas.Duration) presenter {
	return func(viewer access.Viewer, s *state.State, r *state.Receipt) LazyJSON {
		if d := s.GetUnsettled(r.Subject); d != nil && !d.IsFinal() {
			err := g.enqueueGet(&pendingGet{Call: call, request: &schemas.GetRequest{ID: d.ID, Wait: wait}})
			if err == nil {
				return nil
			}
		}
		return presentDelegation(viewer, s, r)
	}
}

// decodeRequest accepts an input with a duplicate member name, and quotes it as a string,
// so that policy finds it invalid and the denial is recorded.
func decodeRequest(data []byte) (*schemas.Request, error) {
	r, strictErr := decodeRequestData(data)
	if strictErr == nil {
		return r, validateRequest(r)
	}
	r, err := decodeRequestData(data, jsontext.AllowDuplicateNames(true))
	if err != nil || len(r.Input) == 0 || r.Input.IsValid() {
		return nil, strictErr
	}
	if err := validateRequest(r); err != nil {
		return nil, err
	}
	r.Input, err = jsontext.AppendQuote(nil, r.Input)
	return r, err
}

// decodeRequestData is decodeData for a request. It distinguishes a deadline that is the zero time from an absent one.
func decodeRequestData(data []byte, options ...json.Options) (*schemas.Request, error) {
	decoded, err := decodeData[struct {
		schemas.Request
		Deadline *time.Time `json:"deadline"`
	}](data, options...)
	if err != nil {
		return nil, err
	}
	decoded.Request.Deadline = clock.ToDeadline(decoded.Deadline)
	return &decoded.Request, nil
}

// submitRequest records r, unless it repeats an earlier attempt's request or attaches to a delegation.
func submitRequest(cc *commandContext, r *schemas.Request, attachDigest []byte) error {
	callerID := cc.viewer.ID
	if cc.viewer.IsOperator() {
		return newForbiddenError("The operator cannot request work. Use the token of an agent or a person.")
	}
	s := &schemas.RequestSubmittedData{
		From: callerID, To: r.To, Content: &schemas.Content{Input: r.Input, Task: r.Task, Resources: r.Resources, Context: r.Context},
		AttachKey: computeAttachKey(cc.Global.AttachSecret, attachDigest),
		Skill:     r.Skill, Urgency: r.Urgency, Estimate: r.Estimate, Deadline: r.Deadline,
		Parent: r.Parent, Chain: []string{callerID}, Owner: cc.ResponsiblePerson(callerID), Traceparent: schemas.NormalizeTraceparent(cc.Traceparent),
	}
	if r.Execute {
		s.Execute = &schemas.ExecutionOptions{Once: r.Once, NeedsExecutor: cc.executor.given != ""}
	}
	if worker := cc.Org.Agent(r.To); worker != nil {
		s.To = worker.ID
	} else {
		s.UnknownTo = true
	}
	if err := linkParent(cc, s); err != nil {
		return err
	}
	if s.Parent != "" && s.Parent != schemas.NoParent {
		parent, digest := cc.State.Get(s.Parent), digestChildRequest(cc, r)
		earlier, err := findEarlierChild(cc, parent, r, digest)
		if err != nil {
			return err
		}
		if earlier != nil {
			return cc.recordEvent(schemas.RequestRepeated, earlier.ID, &schemas.RequestRepeatedData{ParentAttempt: parent.Attempt()})
		}
		s.Content.RequestDigest = digest
	}
	return recordSubmission(cc, s, r.NoException)
}
