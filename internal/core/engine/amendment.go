package engine

import (
	"encoding/json/jsontext"
	"slices"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// Amendment is a person's change to a request: an edited Input, or a redirect to Target. With
// neither, it is an answer that runs the unchanged request again.
type Amendment struct {
	By     string
	Input  jsontext.Value
	Target string
}

// CheckAmendment returns the reason why d would be denied after amendment, or the zero Reason.
// It follows the redirects that policies would add. evaluate gives the verdict at each worker.
func CheckAmendment(v *ReadTx, d *state.Delegation, amendment Amendment, evaluate func(policy.Request) policy.Evaluation) schemas.Reason {
	request, visited := BuildEditedRequest(d, amendment.Input, v.Now), slices.Clone(d.PreviousWorkers)
	switch {
	case amendment.Target != "":
		visited = append(visited, request.To)
		request.Input, request.To, request.RedirectedBy = BuildPolicyRequest(d, v.Now).Input, amendment.Target, amendment.By
	case amendment.Input == nil:
		request = BuildVerdictRequest(d, v.Now)
		request.StartAt, request.RefreshesSpending = v.Now, true
	}
	for {
		verdict := evaluate(request)
		if verdict.Reason.Code == schemas.ReasonFactPending {
			// The verdict follows the lookups, which are made once the amendment has taken effect.
			return schemas.Reason{}
		}
		switch verdict.Kind {
		case schemas.VerdictDeny, schemas.VerdictInvalid:
			return verdict.Reason
		case schemas.VerdictRedirect:
			visited = append(visited, request.To)
			if slices.Contains(visited, verdict.Redirect) {
				return NewReason(schemas.ReasonCycle, "%s That redirects it to %s, where it has already been.", verdict.Reason.Message, verdict.Redirect)
			}
			request.To, request.RedirectedBy = verdict.Redirect, ""
		default:
			if request.To == d.Request.To {
				return schemas.Reason{}
			}
			return checkAdmission(v, request.To, verdict.Kind)
		}
	}
}

// checkAdmission returns a Reason if worker would reject a redirected request because it is full.
// A request that needs approval is queued only later, so it is rejected now only if the capacity is 0.
func checkAdmission(v *ReadTx, worker string, verdictKind schemas.VerdictKind) schemas.Reason {
	limits := v.Org.Policy(worker)
	running, queued := v.State.CountJobs(worker)
	isFull := limits.Capacity == 0 || verdictKind == schemas.VerdictAllow && running+queued >= limits.Capacity+limits.Queue
	if !isFull || limits.WhenFull.Action != policy.Reject {
		return schemas.Reason{}
	}
	return NewReason(schemas.ReasonQueueFull, "%s is full: %d running and %d waiting, with a capacity of %d and a queue of %d.",
		worker, running, queued, limits.Capacity, limits.Queue)
}
