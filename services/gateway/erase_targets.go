package gateway

import (
	"cmp"
	"slices"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/core/query"
	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// erasurePlan is the set of delegations that an erasure covers. It reads the archive off the event loop.
type erasurePlan struct {
	server *Server
	// targets lists each delegation after its Source.
	targets  []schemas.ErasureTarget
	isListed map[string]bool
	// err is the first error of a read. The plan is incomplete if it is not nil.
	err error
}

// stateView is the committed state at one time, with the delegations of one chunk of ids prepared.
type stateView struct {
	global   *state.GlobalState
	lookup   state.Lookup
	snapshot query.Snapshot
}

func (g *Server) newErasurePlan() *erasurePlan {
	return &erasurePlan{server: g, isListed: map[string]bool{}}
}

func (p *erasurePlan) readView(ids []string) (view stateView, ok bool) {
	if p.err == nil {
		p.err = p.server.ReadState(func(v *engine.ReadTx) {
			view = stateView{global: v.Global, lookup: v.State.PrepareLookup(ids), snapshot: query.NewSnapshot(v.State, p.server.Archive)}
		})
	}
	return view, p.err == nil
}

// visitDelegations calls visit for each of ids that exists, in order.
func (p *erasurePlan) visitDelegations(ids []string, visit func(stateView, *state.Delegation)) {
	for chunk := range slices.Chunk(ids, maxLookupsPerOp) {
		view, ok := p.readView(chunk)
		if !ok {
			return
		}
		for _, id := range chunk {
			d, err := view.lookup.Get(id)
			p.err = cmp.Or(p.err, err)
			if d != nil {
				visit(view, d)
			}
		}
	}
}

// readDelegation returns nil if id is empty or unknown.
func (p *erasurePlan) readDelegation(id string) (found *state.Delegation) {
	if id != "" {
		p.visitDelegations([]string{id}, func(_ stateView, d *state.Delegation) { found = d })
	}
	return found
}

// addTargets appends those of ids that exist and are not listed yet.
func (p *erasurePlan) addTargets(ids []string, cause schemas.ErasureCause, source string) {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return p.isListed[id] })
	p.visitDelegations(ids, func(view stateView, d *state.Delegation) { p.addTarget(view, d, cause, source) })
}

func (p *erasurePlan) addTarget(view stateView, d *state.Delegation, cause schemas.ErasureCause, source string) {
	if p.isListed[d.ID] {
		return
	}
	target := schemas.ErasureTarget{
		ID: d.ID, From: d.Request.From, To: d.Request.To, Skill: d.Request.Skill, State: d.State(), Cause: cause, Source: source, Erased: d.Erased,
	}
	if d.Erasure == nil {
		target.LegalHold = view.global.FindLegalHold(d, p.readDelegation)
	}
	p.targets, p.isListed[d.ID] = append(p.targets, target), true
}

// addNamed appends the delegations ids. It sets p.err if one does not exist.
func (p *erasurePlan) addNamed(ids []string) {
	p.addTargets(ids, schemas.ErasureNamed, "")
	if index := slices.IndexFunc(ids, func(id string) bool { return !p.isListed[id] }); index >= 0 && p.err == nil {
		p.err = schemas.Errorf(schemas.CodeNotFound, "There is no delegation %q, so nothing was erased.", truncateEcho(ids[index]))
	}
}

// addRelated appends the descendants of every target and the delegations that hold a copy of its content, transitively.
func (p *erasurePlan) addRelated() {
	for start := 0; start < len(p.targets) && p.err == nil; {
		ids := listTargetIDs(p.targets[start:min(len(p.targets), start+maxLookupsPerOp)])
		start += len(ids)
		var root *state.Delegation
		p.visitDelegations(ids, func(_ stateView, d *state.Delegation) {
			switch {
			case d.Request.Root == "":
				root = d
			case root == nil || root.ID != d.Request.Root:
				root = p.readDelegation(d.Request.Root)
			}
			p.addTargets(d.ListChildIDs(root), schemas.ErasureDescendant, d.ID)
			if d.Request.IsLookup {
				// The parent's facts hold the lookup's result, and the lookup's input came from the parent.
				p.addTargets([]string{d.Request.Parent}, schemas.ErasureCopy, d.ID)
			}
		})
		p.addFactReaders(ids)
	}
}

// addFactReaders appends the delegations that read one of sources through a field of the type `delegation of`.
func (p *erasurePlan) addFactReaders(sources []string) {
	view, ok := p.readView(nil)
	if !ok {
		return
	}
	tags := make([]query.Tag, len(sources))
	for i, id := range sources {
		tags[i] = query.FactSource.NewTag(id)
	}
	var readers []*state.Delegation
	collect := func(d *state.Delegation) bool {
		if !p.isListed[d.ID] {
			readers = append(readers, d)
		}
		return true
	}
	selection := query.Query{}.And(tags)
	view.snapshot.VisitOpen(selection, query.Cursor{}, collect)
	p.err = view.snapshot.VisitReported(selection, query.Cursor{}, collect)
	for _, d := range readers {
		if index := slices.IndexFunc(d.FactSources, func(id string) bool { return p.isListed[id] }); index >= 0 {
			p.addTarget(view, d, schemas.ErasureCopy, d.FactSources[index])
		}
	}
}

func (p *erasurePlan) buildReply() schemas.Erasure {
	count := min(len(p.targets), schemas.MaxErasureTargets)
	return schemas.Erasure{Targets: p.targets[:count], TargetsOmitted: len(p.targets) - count}
}

func listTargetIDs(targets []schemas.ErasureTarget) []string {
	ids := make([]string, len(targets))
	for i, target := range targets {
		ids[i] = target.ID
	}
	return ids
}
