package console

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/policy/value"
	"github.com/devir-dev/devir/schemas"
)

// requestForm is the form for one skill, used to submit a request and for a dry run.
type requestForm struct {
	To, Skill string
	Controls  []control
	// MetadataControls edit the request's urgency, estimate and resources.
	MetadataControls []control
	// FieldsHash is hashFields of the skill's input.
	FieldsHash string
	inputType  *value.Type
}

// readRequest returns the request that was posted, if any, and the form that shows it again.
// It reports the problems that keep the request from being sent.
func (rc *requestContext) readRequest(to, skill string) (schemas.Request, requestForm) {
	t := findSkillTypes(rc.org, to, skill).input
	r := schemas.Request{To: to, Skill: skill, Task: strings.TrimSpace(rc.getFormValue("task")), Urgency: schemas.Urgency(rc.getFormValue("urgency"))}
	form := requestForm{To: to, Skill: skill, FieldsHash: rc.hashFields(t), inputType: t}
	rc.checkFieldsHash(form.FieldsHash)
	for resource := range strings.SplitSeq(rc.getFormValue("resources"), ",") {
		resource = strings.TrimSpace(resource)
		if resource != "" {
			r.Resources = append(r.Resources, resource)
		}
	}
	if rc.r.Method == http.MethodPost && rc.getFormValue("more") == "" {
		var problems map[string]string
		r.Input, problems = rc.decodeInput(rc.r.PostForm, t, nil)
		estimate, problem := rc.parseEstimate(rc.getFormValue("estimate"))
		r.Estimate = estimate
		if problem != "" {
			problems["estimate"] = problem
		}
		rc.reportControlProblems(problems)
	}
	form.Controls, form.MetadataControls = rc.buildControls(t, nil, rc.r.PostForm, rc.controlProblems), rc.buildMetadataControls(rc.org.Policy(to).RequiredAttributes())
	return r, form
}

// parseEstimate returns nil for blank text.
func (l locale) parseEstimate(text string) (estimate *schemas.Duration, problem string) {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil, ""
	}
	duration, err := schemas.ParseDuration(text)
	if err != nil {
		return nil, l.translate("Write the estimate like 90m, 4h or 2d.")
	}
	return &duration, l.checkDurationNumbers(text)
}

// buildMetadataControls omits estimate and resources unless required lists them, since only then can rules read them.
func (rc *requestContext) buildMetadataControls(required []string) []control {
	urgency := control{Name: "urgency", Label: rc.translate("Urgency"), Kind: "select", Required: true, Value: cmp.Or(rc.getFormValue("urgency"), string(schemas.UrgencyNormal))}
	for _, u := range schemas.Urgencies {
		urgency.Options = append(urgency.Options, selectOption{string(u), rc.formatLabel("level", u)})
	}
	controls := []control{urgency}
	for _, c := range []control{
		{Name: "estimate", Label: rc.translate("Estimate"), Hint: rc.translate("Such as 90m, 4h or 2d.")},
		{Name: "resources", Label: rc.translate("Resources"), Hint: rc.translate("With commas between.")},
	} {
		c.Kind, c.Required, c.Value, c.Problem = "text", true, rc.getFormValue(c.Name), rc.controlProblems[c.Name]
		if slices.Contains(required, c.Name) {
			controls = append(controls, c)
		}
	}
	return controls
}

type requestPage struct {
	// Agents is shown until a skill is selected, and Form from then on.
	Agents      []schemas.AgentInfo
	Form        *requestForm
	Description string
	Task        string
}

func (rc *requestContext) renderRequestPage(p requestPage) error {
	meta := pageMeta{Name: "request", Title: rc.translate("Ask an agent"), Section: "delegations"}
	if p.Form != nil {
		meta.Version = p.Form.FieldsHash
	}
	return rc.renderPage(meta, p)
}

// loadRequestPage returns the form for the query parameters "to" and "skill", or the list of agents if the viewer may not request that skill.
func (rc *requestContext) loadRequestPage() (r schemas.Request, p requestPage, err error) {
	if p.Agents, err = rc.api.ListAgents(rc.ctx); err != nil {
		return r, p, err
	}
	p.Agents = slices.DeleteFunc(p.Agents, func(o schemas.AgentInfo) bool { return len(o.Skills) == 0 })
	for _, agent := range p.Agents {
		for _, skill := range agent.Skills {
			if agent.ID == rc.getQueryParam("to") && skill.Name == rc.getQueryParam("skill") {
				r, form := rc.readRequest(agent.ID, skill.Name)
				return r, requestPage{Form: &form, Description: skill.Description, Task: r.Task}, nil
			}
		}
	}
	return r, p, nil
}

func showRequest(rc *requestContext) error {
	_, p, err := rc.loadRequestPage()
	if err != nil {
		return err
	}
	return rc.renderRequestPage(p)
}

func sendRequest(rc *requestContext) error {
	r, p, err := rc.loadRequestPage()
	switch {
	case err != nil:
		return err
	case p.Form == nil:
		return errPageNotFound
	case rc.problem != "" || rc.getFormValue("more") != "":
		return rc.renderRequestPage(p)
	}
	// An invalid input is shown again for correction, and is not recorded as a denied request.
	if explanation, err := rc.api.ExplainRequest(rc.ctx, schemas.ExplainRequest{Request: r}); err == nil && explanation.Kind == schemas.VerdictInvalid {
		rc.reportProblem(http.StatusBadRequest, explanation.Reason.Message)
		return rc.renderRequestPage(p)
	}
	resent, err := rc.queries.HasReceipt(rc.getFormValue("key"))
	if err != nil {
		return err
	}
	d, err := rc.api.Delegate(rc.ctx, r, rc.getKeyOption())
	switch {
	case err == nil && resent:
		return rc.redirectTo("/delegations/"+d.ID, "already_requested")
	case err == nil:
		return rc.redirectTo("/delegations/"+d.ID, rc.appendSentValues("requested", p.Form.inputType, normalizeInput(p.Form.inputType, r.Input), nil))
	case client.CodeOf(err) == schemas.CodeKeyReused && rc.matchesSentRequest(r, p.Form.inputType):
		return rc.redirectTo("/delegations/"+rc.getSentRequestID(), "already_requested")
	case !rc.applyClientErrorStatus(err):
		return err
	}
	rc.reportRefusal(err)
	return rc.renderRequestPage(p)
}

// getSentRequestID returns the id of the delegation that the form's idempotency key creates.
func (rc *requestContext) getSentRequestID() string {
	return schemas.CommandID(rc.queries.ID, rc.getFormValue("key"))
}

// matchesSentRequest reports whether r differs from the request under the form's key only in the order and the defaults
// of its input's members, as it does when Fields change between two attempts.
func (rc *requestContext) matchesSentRequest(r schemas.Request, inputType *value.Type) bool {
	sent, err := rc.api.GetDetail(rc.ctx, rc.getSentRequestID())
	return err == nil && sent.To == r.To && sent.Skill == r.Skill && sent.Task == r.Task && slices.Equal(sent.Resources, r.Resources) &&
		slices.Equal(normalizeInput(inputType, sent.Input), normalizeInput(inputType, r.Input))
}
