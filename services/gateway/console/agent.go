package console

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/schemas"
)

type agentPage struct {
	*org.Agent
	Load schemas.Load
	// Requesters lists the ids that may delegate to the agent.
	Requesters []string
	// PausedByName is false if the agent is paused only because all agents are.
	MayPause, PausedByName bool
	// PauseCause is set if a rule has paused the agent, and the viewer may resume it.
	PauseCause *schemas.PauseCause
	// Policy and the fields below are set only if the viewer may read the agent's policy.
	Policy   *policy.Policy
	Settings []displayField
	Skills   []policy.SkillSummary
	DryRun   *dryRun
	// Observation is nil if the policy is fully enforced.
	Observation *schemas.Observation
	// Spend is nil if the viewer may see no limit on the agent.
	Spend *schemas.Spend
}

// dryRun is the form that evaluates a request against the policy without submitting it.
type dryRun struct {
	requestForm
	From        control
	Explanation *schemas.LiveExplanation
}

// loadAgentPage returns the page of the agent in the URL, and the request in its dry-run form.
func (rc *requestContext) loadAgentPage() (p agentPage, request schemas.Request, err error) {
	p.Agent = rc.org.Agent(rc.r.PathValue("id"))
	if p.Agent == nil {
		return p, request, errPageNotFound
	}
	loads, err := rc.queries.GetAgentLoads()
	p.Load, p.MayPause = loads[p.ID], rc.queries.CanManage(p.ID)
	if p.MayPause {
		p.PauseCause = rc.queries.Global.GetPauseCause(p.ID)
	}
	p.PausedByName = slices.Contains(rc.queries.Global.ListPauses().Agents, p.ID)
	for _, id := range slices.Concat(rc.org.AgentIDs(), rc.org.PersonIDs()) {
		if slices.Contains(rc.org.DelegatesTo(id), p.ID) {
			p.Requesters = append(p.Requesters, id)
		}
	}
	if err != nil || !rc.queries.MayReadPolicy(p.ID) {
		return p, request, err
	}
	p.Observation, err = rc.queries.GetObservation(p.ID)
	if err == nil {
		p.Spend, err = rc.queries.GetSpend(rc.ctx, p.ID)
	}
	p.Policy, p.Skills = rc.org.Policy(p.ID), rc.org.ListSkills(p.ID)
	p.Settings = rc.formatPolicySettings(p.Policy)
	if len(p.Skills) > 0 {
		selected := max(0, slices.IndexFunc(p.Skills, func(s policy.SkillSummary) bool { return s.Name == rc.getQueryParam("skill") }))
		p.DryRun = &dryRun{From: control{Name: "from", Label: rc.translate("Requester"), Kind: "select", Required: true, Value: cmp.Or(rc.getFormValue("from"), p.Requesters[0])}}
		for _, id := range p.Requesters {
			p.DryRun.From.Options = append(p.DryRun.From.Options, selectOption{id, rc.formatName(id)})
		}
		request, p.DryRun.requestForm = rc.readRequest(p.ID, p.Skills[selected].Name)
	}
	return p, request, err
}

func (l locale) formatPolicySettings(p *policy.Policy) []displayField {
	formatFallback := func(f policy.Fallback) string {
		if f.Action == policy.Redirect {
			return l.translate("Redirect to %s", l.formatName(f.To))
		}
		return l.formatLabel("fallback", f.Action)
	}
	// A duration is shown in minutes, hours or days only if it is an exact multiple of that unit.
	formatLimit := func(d time.Duration) string {
		unit := time.Minute
		if d >= 47*time.Hour {
			unit = 24 * time.Hour
		} else if d >= 2*time.Hour {
			unit = time.Hour
		}
		if d%unit == 0 {
			return l.formatDuration(d)
		}
		return schemas.Duration(d).String()
	}
	return []displayField{
		{Label: l.translate("Jobs at once"), Text: l.formatCount(p.Capacity)},
		{Label: l.translate("Jobs that may wait"), Text: l.formatCount(p.Queue)},
		{Label: l.translate("Unlisted skill or requester"), Text: formatFallback(p.WhenNotAllowed)},
		{Label: l.translate("When full"), Text: formatFallback(p.WhenFull)},
		{Label: l.translate("When it declines"), Text: formatFallback(p.WhenDeclined)},
		{Label: l.translate("Time to answer an ask"), Text: formatLimit(p.ApprovalTimeout)},
		{Label: l.translate("Longest wait in the queue"), Text: formatLimit(p.StartWithin)},
		{Label: l.translate("Longest silence"), Text: formatLimit(p.Lease)},
		{Label: l.translate("Longest run"), Text: formatLimit(p.RunLimit)},
		{Label: l.translate("Rounds of rework"), Text: l.formatCount(p.ReviewRounds)},
		{Label: l.translate("Every request must give"), Text: strings.Join(p.RequiredAttributes(), ", ")},
	}
}

func (rc *requestContext) renderAgentPage(p agentPage) error {
	return rc.renderPage(pageMeta{Name: "agent", Title: rc.formatName(p.ID), Section: "organisation", Live: true, Version: strconv.Itoa(rc.orgVersion)}, p)
}

func showAgent(rc *requestContext) error {
	p, _, err := rc.loadAgentPage()
	if err != nil {
		return err
	}
	return rc.renderAgentPage(p)
}

func explainRequest(rc *requestContext) error {
	p, request, err := rc.loadAgentPage()
	switch {
	case err != nil:
		return err
	case p.DryRun == nil:
		return errPageNotFound
	case rc.problem != "" || rc.getFormValue("more") != "":
		return rc.renderAgentPage(p)
	}
	p.DryRun.Explanation, err = rc.api.ExplainRequest(rc.ctx, schemas.ExplainRequest{Request: request, From: p.DryRun.From.Value})
	if rc.applyClientErrorStatus(err) {
		rc.reportRefusal(err)
	} else if err != nil {
		return err
	}
	return rc.renderAgentPage(p)
}

var errMayNotPause = schemas.Errorf(schemas.CodeForbidden, "Only a person above this agent, or an admin, can pause or resume it.")

func pauseAgent(rc *requestContext) error {
	agent := rc.org.Agent(rc.r.PathValue("id"))
	if agent == nil {
		return errPageNotFound
	}
	if !rc.queries.CanManage(agent.ID) {
		return errMayNotPause
	}
	pauses, resume := rc.queries.Global.ListPauses(), rc.getFormValue("resume") != ""
	pausedByName := slices.Contains(pauses.Agents, agent.ID)
	notice, err := "", error(nil)
	switch {
	case resume && pausedByName:
		notice = "resumed"
		_, err = rc.api.ResumeAgents(rc.ctx, schemas.PauseRequest{Agent: agent.ID})
	case resume:
		notice = "not_paused"
	case pausedByName:
		notice = "already_paused"
	default:
		notice = "paused"
		_, err = rc.api.PauseAgents(rc.ctx, schemas.PauseRequest{Agent: agent.ID})
	}
	if err != nil {
		return err
	}
	if resume && pauses.All {
		notice = "all_paused"
	}
	return rc.redirectTo("/organisation/"+agent.ID, notice)
}
