package gateway

import (
	"math/rand/v2"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// applyToFork applies compiled to a fork of the state, and runs the services until they have no backlog. No event is stored.
func (g *Server) applyToFork(fork *state.State, viewer access.Viewer, compiled compiledOrg) error {
	if compiled.digest == viewer.Global.Org.Digest {
		return nil
	}
	orgs := &engine.OrgCache{}
	orgs.Put(viewer.Global.Org.Digest, viewer.Org)
	// The seed decides only salts and samples, and a preview shows neither.
	forked := engine.New(engine.Config{State: fork, Services: g.NewForkServices(fork), Orgs: orgs, Rand: rand.New(rand.NewPCG(0, 0))})
	tx := forked.Begin(viewer.Now)
	event, err := stageFiles(tx, orgs, viewer.ID, compiled)
	if err != nil {
		return err
	}
	noOpReason := tx.Emit(schemas.Gateway, schemas.OrgApplied, "", event)
	if noOpReason != "" {
		return schemas.Errorf(schemas.CodeUnavailable, "The preview cannot apply the files, because %s. Try again.", noOpReason)
	}
	for forked.HasBacklog() && fork.Err() == nil {
		forked.Begin(viewer.Now).RunBacklog()
	}
	return fork.Err()
}

// buildAppliedChange compares a delegation before an apply and after it.
func buildAppliedChange(before, after *state.Delegation) schemas.VerdictChange {
	r := before.Request
	change := schemas.VerdictChange{
		Delegation: before.ID, From: r.From, To: r.To, Skill: r.Skill, State: before.State(),
		Before: before.Policy.Verdict, After: after.Policy.Verdict,
	}
	if after.Request.To != r.To {
		change.After = schemas.Verdict{Kind: schemas.VerdictRedirect, Redirect: after.Request.To}
	}
	if after.IsFinal() && !before.IsFinal() {
		change.FinalState, change.Releases = after.State(), after.State() == schemas.Completed
	}
	return change
}
