package console

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/core/approval"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
)

type askPage struct {
	*gateway.ConsoleAsk
	// Description is the skill's description.
	Description string
	// Editing is set if the page shows Controls in place of the input.
	Editing  bool
	Controls []control
	// RedirectTargets lists the agents to which the request could be redirected.
	RedirectTargets []string
	Precedents      []precedent
	HistoryRows     []historyRow
	// FieldsHash is hashFields of the Fields that the page shows.
	FieldsHash string
	// editType is the type of an edited input.
	editType *value.Type
	// MissingReason is set if a revise decision was posted without a reason.
	MissingReason bool
	// IsTooLargeToEdit is set if an approval may change the input, but its form would exceed maxEditControls.
	IsTooLargeToEdit bool
}

// AcceptsDecision reports whether the ask can be answered with decision.
func (p askPage) AcceptsDecision(decision schemas.Decision) bool {
	return slices.Contains(p.Decisions, decision)
}

// IsEditable reports whether the page offers to change the input.
func (p askPage) IsEditable() bool {
	return approval.GetKindSpec(p.Kind).CanEditInput() && !p.IsTooLargeToEdit
}

// HashInput digests the worker and the input. A draft of an edit is restored only under the same digest.
func (p askPage) HashInput() string { return schemas.HashSecret(p.To + " " + string(p.Input))[:16] }

// ListEvaluatedValues returns the values that the named rule's condition evaluated.
func (p askPage) ListEvaluatedValues(rule string) []schemas.EvaluatedValue {
	return slices.DeleteFunc(slices.Clone(p.EvaluatedValues), func(r schemas.EvaluatedValue) bool { return r.Rule != rule })
}

// loadAskPage returns the page of the ask in the URL, or nil if the viewer cannot answer it now. It
// reports a problem if the posted form was rendered under other Fields.
func (rc *requestContext) loadAskPage(editing bool) (*askPage, error) {
	ask := rc.queries.FindAsk(rc.r.PathValue("id"))
	if ask == nil {
		return nil, nil
	}
	evaluatedTypes, err := rc.loadSkillTypes(ask.PolicyVersion, ask.Currencies, ask.To, ask.Skill)
	if err != nil {
		return nil, err
	}
	// An edit is evaluated under the current version of the organisation.
	p := &askPage{ConsoleAsk: ask, editType: addUndeclaredMembers(findSkillTypes(rc.org, ask.To, ask.Skill).input, ask.Input)}
	p.IsTooLargeToEdit = p.IsEditable() && countControls(p.editType, ask.Input) > maxEditControls
	p.Editing, p.FieldsHash = editing && p.IsEditable(), rc.hashFields(evaluatedTypes.input, evaluatedTypes.result, p.editType)
	p.HistoryRows = rc.formatHistory(ask.History, evaluatedTypes)
	rc.checkFieldsHash(p.FieldsHash)
	return p, nil
}

func showAsk(rc *requestContext) error {
	p, err := rc.loadAskPage(rc.getQueryParam("edit") != "")
	if err != nil {
		return err
	}
	if p == nil {
		return rc.showClosedAsk()
	}
	return rc.renderAskPage(p)
}

func (rc *requestContext) renderAskPage(p *askPage) error {
	if p.Editing {
		p.Controls = rc.buildControls(p.editType, p.Input, rc.r.PostForm, rc.controlProblems)
	} else if p.AcceptsDecision(schemas.Redirect) {
		p.RedirectTargets = rc.queries.ListRedirectTargets(p.ID)
	}
	for _, skill := range rc.org.ListSkills(p.To) {
		if skill.Name == p.Skill {
			p.Description = skill.Description
		}
	}
	p.Precedents = rc.findPrecedents(p.Ask)
	return rc.renderPage(pageMeta{Name: "ask", Title: rc.formatLabel("ask", p.Kind), Section: "inbox", Live: true, Version: p.ID + " " + p.FieldsHash}, p)
}

// answerAsk lets the gateway decide whether the ask is still open, so that a form posted twice gets the same outcome.
func answerAsk(rc *requestContext) error {
	if rc.getFormValue("show") != "" || rc.getFormValue("more") != "" {
		return showAsk(rc)
	}
	reply := schemas.Reply{
		Ask: rc.r.PathValue("id"), Decision: schemas.Decision(rc.getFormValue("decision")), To: rc.getFormValue("to"), Reason: strings.TrimSpace(rc.getFormValue("reason")),
	}
	if reply.To != "" {
		reply.Decision = schemas.Redirect
	}
	editing, noticeName := rc.getFormValue("edit") != "", string(reply.Decision)
	p, err := rc.loadAskPage(editing)
	switch {
	case err != nil:
		return err
	case p == nil && editing:
		rc.status = http.StatusConflict
		return rc.showClosedAsk()
	case p == nil:
	case editing && p.IsTooLargeToEdit:
		rc.reportProblem(http.StatusBadRequest, "This request is too large to edit here. Use the command line.")
	case editing:
		var problems map[string]string
		reply.Input, problems = rc.decodeInput(rc.r.PostForm, p.editType, p.Input)
		rc.reportControlProblems(problems)
		noticeName = rc.appendSentValues(noticeName, p.editType, normalizeInput(findSkillTypes(rc.org, p.To, p.Skill).input, reply.Input), p.Input)
	case reply.Decision == schemas.Revise && reply.Reason == "":
		rc.reportControlProblems(map[string]string{"reason": rc.translate("Say what the worker should change.")})
		p.MissingReason = true
	}
	if rc.problem != "" {
		return rc.renderAskPage(p)
	}
	_, err = rc.api.Reply(rc.ctx, reply, rc.getKeyOption())
	switch {
	case err == nil:
		return rc.redirectTo("/", noticeName)
	case !rc.applyClientErrorStatus(err):
		return err
	case p == nil || client.CodeOf(err) == schemas.CodeOutdatedAsk:
		return rc.showClosedAsk()
	}
	rc.reportRefusal(err)
	return rc.renderAskPage(p)
}

// precedent is a closed delegation of the same worker and skill, with the answer to its ask.
type precedent struct {
	*schemas.Delegation
	Answer schemas.TimelineEntry
}

const (
	maxPrecedentsShown = 4
	maxPrecedentsRead  = 12
	// precedentTimeout keeps an unavailable audit-writer from delaying the ask page.
	precedentTimeout = 500 * time.Millisecond
)

// findPrecedents returns the latest closed delegations of ask's worker and skill in which the viewer had an ask of the same kind.
func (rc *requestContext) findPrecedents(ask *schemas.Ask) (found []precedent) {
	ctx, cancel := context.WithTimeout(rc.ctx, precedentTimeout)
	defer cancel()
	records, _ := client.Collect(rc.api.ListAuditRecords(ctx, schemas.ListRequest{ // After an error, the page shows no precedents.
		Agent: ask.To, Skill: ask.Skill, Person: rc.queries.ID, Limit: maxPrecedentsRead,
	}), maxPrecedentsRead)
	for _, record := range records {
		d, err := rc.api.GetDetail(ctx, record.Delegation)
		if err != nil || len(found) == maxPrecedentsShown {
			break
		}
		if answer := findLastAnswer(ask.Kind, d); answer != nil && d.ID != ask.Delegation {
			found = append(found, precedent{d, *answer})
		}
	}
	return found
}

// findLastAnswer returns the last answer to an ask of this kind in d's timeline, or nil.
func findLastAnswer(kind schemas.AskKind, d *schemas.Delegation) (answer *schemas.TimelineEntry) {
	var asked schemas.AskKind
	for _, m := range d.Timeline {
		if m.Ask != "" {
			asked = m.Ask
		}
		if m.Decision != "" && asked == kind {
			answer = &m
		}
	}
	return answer
}
