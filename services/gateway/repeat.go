package gateway

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/schemas"
)

// digestChildRequest identifies the work that r asks for, whatever its key, urgency, deadline,
// or spelling of the same input.
func digestChildRequest(cc *commandContext, r *schemas.Request) string {
	work := schemas.Request{To: keyword.FoldCase(r.To), Skill: keyword.FoldCase(r.Skill), Input: cc.Org.NormalizeInput(r.To, r.Skill, r.Input), Task: r.Task}
	if len(r.Resources) > 0 {
		work.Resources = r.Resources
	}
	hash := sha256.New()
	// 100.0 equals 100. Integers keep their digits, since an account number may exceed float64's precision.
	// Marshalling cannot fail, because newValidatedCommand has marshalled the same values.
	_ = json.MarshalWrite(hash, work, jsontext.ReorderRawObjects(true), jsontext.CanonicalizeRawFloats(true))
	return base64.RawURLEncoding.EncodeToString(hash.Sum(nil)[:16])
}

// findEarlierChild returns the oldest child with this digest that an earlier attempt of parent requested, and that the
// current attempt has not repeated yet. It returns nil if there is none. After a redirect of parent, the new worker
// gets the previous worker's child only if it may ask for r itself.
//
// An erased child has no digest. If only such a child could be the same request, err says so.
func findEarlierChild(cc *commandContext, parent *state.Delegation, r *schemas.Request, digest string) (_ *state.Delegation, err error) {
	if parent.Attempt() < 2 || r.Fresh {
		return nil, nil
	}
	for _, ref := range cc.State.ListChildRefs(parent) {
		if ref.ParentAttempt >= parent.Attempt() {
			continue
		}
		child := cc.State.Get(ref.ID)
		switch {
		case child == nil, isSafeToRequestAgain(child), child.Request.From != cc.viewer.ID && !cc.Org.MayAsk(cc.viewer.ID, r.To, r.Skill):
		case child.Request.Digest == digest:
			return child, nil
		case child.Erased && hasSameWorkerAndSkill(child, r):
			err = newWrongStateError("An earlier attempt of %s asked for this skill in %s, which is %s. Its content has been erased, so Devir cannot tell "+
				"whether this request repeats it. If this is new work, send it with fresh.", parent.ID, child.ID, child.State())
		}
	}
	return nil, err
}

// hasSameWorkerAndSkill reports whether d was at any time a request to r.To for r.Skill.
func hasSameWorkerAndSkill(d *state.Delegation, r *schemas.Request) bool {
	isSameWorker := func(worker string) bool { return keyword.FoldCase(worker) == keyword.FoldCase(r.To) }
	return keyword.FoldCase(d.Request.Skill) == keyword.FoldCase(r.Skill) && (isSameWorker(d.Request.To) || slices.ContainsFunc(d.PreviousWorkers, isSameWorker))
}

// claimChildOnRetry assigns a child to its parent's current attempt when that attempt has repeated the request under
// the child's own key. Otherwise a second, identical request of this attempt would get the same child.
func claimChildOnRetry(cc *commandContext) error {
	child := cc.State.Get(cc.receipt.Subject)
	if child == nil || child.Request.Parent == "" {
		return nil
	}
	parent := cc.State.GetUnsettled(child.Request.Parent)
	if !access.IsRunningJob(cc.viewer.ID, parent) || parent.Attempt() < 2 {
		return nil
	}
	for _, ref := range cc.State.ListChildRefs(parent) {
		if ref.ID == child.ID && ref.ParentAttempt < parent.Attempt() {
			return cc.emitEvent(schemas.RequestRepeated, child.ID, &schemas.RequestRepeatedData{ParentAttempt: parent.Attempt()})
		}
	}
	return nil
}

// isSafeToRequestAgain reports whether d ended before any worker took it, and without a person's rejection.
func isSafeToRequestAgain(d *state.Delegation) bool {
	return d.IsFinal() && d.Attempt() == 0 && d.Outcome.Reason.Code != schemas.ReasonRejected
}
