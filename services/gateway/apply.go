package gateway

import (
	"cmp"
	"slices"

	"github.com/devir-dev/devir/internal/core/access"
	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

// handleApply uses two ops, and compiles between them, so that a large organisation does not block the event loop.
func (g *Server) handleApply(call *Call, a *schemas.ApplyRequest) error {
	validated, err := newValidatedCommand(call, a)
	if err != nil {
		return err
	}
	g.SubmitOp(engine.Op{Fail: call.Fail, Run: func(tx *engine.Tx) func(*engine.ReadTx) {
		cc, done, err := validated.beginCommand(tx)
		if err != nil || done {
			return cc.finishCommand(err, g.presentVersion)
		}
		compile, err := g.prepareCompile(cc.viewer, a)
		if err != nil {
			return cc.finishCommand(err, nil)
		}
		return func(v *engine.ReadTx) {
			findUncounted := g.PrepareUncounted(v)
			go g.runForCall(call, func() {
				compiled, err := compile()
				var uncounted []schemas.OrgDifference
				if err == nil {
					uncounted, err = findUncounted(compiled.org)
				}
				if err != nil {
					validated.Fail(err)
					return
				}
				g.submitApply(validated, a.Message, compiled, uncounted[:min(len(uncounted), maxRecordedUncounted)])
			})
		}
	}})
	return nil
}

func (g *Server) submitApply(validated validatedCommand, message string, compiled compiledOrg, uncounted []schemas.OrgDifference) {
	g.SubmitOp(validated.newOp(func(cc *commandContext) error {
		if !cc.viewer.IsAdmin() {
			return errNotAdmin
		}
		if compiled.digest == cc.Global.Org.Digest {
			return nil
		}
		event, err := stageFiles(cc.Tx, g.Orgs, cc.viewer.ID, compiled)
		if err != nil {
			return err
		}
		event.EventBase = engine.NewEventBase(message)
		event.Uncounted = uncounted
		return cc.recordEvent(schemas.OrgApplied, "", event)
	}, g.presentVersion))
}

// stageFiles emits compiled's files as org.staged events, and returns the payload of the org.applied event.
func stageFiles(tx *engine.Tx, orgs *engine.OrgCache, by string, compiled compiledOrg) (*schemas.OrgAppliedData, error) {
	removed, err := listRemovedMembers(tx.Org, compiled.org)
	if err != nil {
		return nil, err
	}
	orgs.Put(compiled.digest, compiled.org)
	staged, keptPaths := buildStagedEvents(compiled.files, tx.Global.Org.Files)
	for i, event := range staged {
		event.By, event.Digest, event.Index = by, compiled.digest, i
		tx.Emit(schemas.Gateway, schemas.OrgStaged, "", event)
	}
	return &schemas.OrgAppliedData{
		Version: tx.OrgVersion() + 1, Digest: compiled.digest, Chunks: len(staged), Removed: removed, QueueCredits: tx.MeasureSuspendedQueues(),
		KeptFiles: keptPaths, EndedDeputies: listEndedDeputies(tx, compiled.org),
	}, nil
}

// listRemovedMembers lists the ids in from that are not in to. An agent that becomes
// a person counts as removed, since its token could otherwise answer asks.
func listRemovedMembers(from, to *policy.Organisation) (removed []string, err error) {
	if from == nil {
		return nil, nil
	}
	for _, id := range slices.Concat(from.PersonIDs(), from.AgentIDs()) {
		switch declared, known := to.ResolveID(id); {
		case !known:
			removed = append(removed, id)
		case declared != id:
			return nil, schemas.Errorf(schemas.CodeBadOrganisation,
				"Nothing was changed. org.yaml now spells %s as %s, but tokens and subjects depend on the spelling. Keep %s.", id, declared, id)
		case (from.Agent(id) == nil) != (to.Agent(id) == nil):
			removed = append(removed, id)
		}
	}
	return removed, nil
}

func (g *Server) presentVersion(viewer access.Viewer, _ *state.State, r *state.Receipt) LazyJSON {
	current := viewer.Global.Org.OrgVersion
	current.Unchanged = r.Number == 0
	if current.Unchanged || r.Number == current.Version {
		return NewLazyJSON(current)
	}
	// The command is a retry, and a later version has been applied since.
	old, err := g.Archive.ReadOrgVersion(r.Number)
	old.Version = cmp.Or(old.Version, r.Number)
	return NewReply(old, err)
}

// ApplyAtStart applies the files that a starting server was given, unless that would
// undo a caller's apply. It returns the version that is current afterwards.
func (g *Server) ApplyAtStart(tx *engine.Tx, files policy.Files, o *policy.Organisation) (schemas.OrgVersion, error) {
	compiled, current := compiledOrg{files, schemas.OrgDigest(files), o}, tx.Global.Org
	if current.Version != 0 && (current.Digest == compiled.digest || !current.AtStart) {
		return current.OrgVersion, nil
	}
	event, err := stageFiles(tx, g.Orgs, schemas.Operator, compiled)
	if err != nil {
		return current.OrgVersion, err
	}
	event.By, event.AtStart = schemas.Operator, true
	tx.Emit(schemas.Gateway, schemas.OrgApplied, "", event)
	return tx.Global.Org.OrgVersion, nil
}
