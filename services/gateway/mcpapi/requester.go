package mcpapi

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"time"

	"github.com/devir-dev/devir/internal/clock"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/schemas"
)

const (
	// defaultListLimit keeps a list from filling a model's context, and maxListLimit is more delegations than fit one reply.
	defaultListLimit = 20
	maxListLimit     = 60
	// maxListReadBytes bounds the inputs and results that one page reads.
	maxListReadBytes = 2 << 20
)

// howToReadAgent completes the notice for an omitted member of an agent.
const howToReadAgent = "list_agents with this id as agent"

func newRequesterTools() []tool {
	return []tool{
		newTool("whoami", readOnlyHints, "Show which agent you are, the person responsible for you, your policy's guidance for your jobs, and your load.", getSelf),
		newTool("list_agents", readOnlyHints, "List the agents that you may delegate to. Each has the skills that you may ask for, with JSON Schemas of "+
			"their input and result, how busy it is, and in `require` the arguments that delegate must give. Call this before delegate.", listAgents),
		newTool("delegate", additiveHints, "Ask another agent to do a piece of work. The request is recorded and judged by policy, and the reply is the "+
			"delegation with its id and state: queued or running (go on with wait_for), awaiting_approval (a person must agree first, which is "+
			"normal), or denied (see reason, and do not work around it). Each call is a new request unless you repeat its key.", submitRequest),
		newTool("wait_for", readOnlyHints, "Wait until a delegation has ended, or the time is up, and return it as it stands. Once state is completed, "+
			"result holds the outcome; denied, declined, failed, cancelled and expired come with a reason. Any other state means that it goes on "+
			"without you: call again, now or much later.", waitForDelegation),
		newTool("get_delegation", readOnlyHints, "Read a delegation or a job at once, with its input. It also reads a member that another reply has omitted.", getDelegation),
		newTool("list_delegations", readOnlyHints, "List the delegations that you requested or were given, open ones first, newest first. "+
			"Use it to find your work again in a new conversation.", listDelegations),
		newTool("cancel_delegation", destructiveHints, "Cancel an open delegation that you requested, and all that its worker passed on. "+
			"What was already done is not undone.", cancelDelegation),
		newTool("report_outcome", additiveHints, "Add your own summary to the report of a delegation that you requested and that has ended. "+
			"The person responsible for you reads it.", reportOutcome),
	}
}

func getSelf(ctx context.Context, c *caller, a *memberSelector) (jsontext.Value, error) {
	self, err := c.GetSelf(ctx)
	if err != nil {
		return nil, err
	}
	return a.encodeSelection(self, "whoami")
}

type listAgentsArguments struct {
	After string `json:"after,omitzero" jsonschema:"For the next page, the id of the last agent that you saw."`
	Agent string `json:"agent,omitzero" jsonschema:"Return only the agent with this id."`
	memberSelector
}

type agentList struct {
	Next   string           `json:"next,omitzero"`
	Agents []jsontext.Value `json:"agents"`
}

func listAgents(ctx context.Context, c *caller, a *listAgentsArguments) (jsontext.Value, error) {
	agents, err := c.ListAgents(ctx)
	if err != nil {
		return nil, err
	}
	id := cmp.Or(a.Agent, a.After)
	index := slices.IndexFunc(agents, func(agentInfo schemas.AgentInfo) bool { return keyword.FoldCase(agentInfo.ID) == keyword.FoldCase(id) })
	switch {
	case id != "" && index < 0:
		return nil, schemas.Errorf(schemas.CodeNotFound, "%.100q is not an agent that you may delegate to. Call list_agents with no arguments.", id)
	case a.Member != "" && a.Agent == "":
		return nil, schemas.Errorf(schemas.CodeBadRequest, "member needs agent, the id of the agent whose member it is.")
	case a.Member != "":
		return a.encodeSelection(agents[index], howToReadAgent)
	case a.Agent != "":
		agents = agents[index : index+1]
	default:
		agents = agents[index+1:]
	}
	var list agentList
	// A model needs an agent's skills in order to delegate, so a page has fewer agents before it omits any member.
	list.Agents, err = encodePrefix(agents, maxContentBytes, howToReadAgent)
	if err != nil {
		return nil, err
	}
	if count := len(list.Agents); count < len(agents) {
		list.Next = fmt.Sprintf("There are %d more agents. Repeat the call with after=%s.", len(agents)-count, agents[count-1].ID)
	}
	return schemas.Marshal(list)
}

type delegateArguments struct {
	To        string            `json:"to" jsonschema:"The agent's id, from list_agents."`
	Skill     string            `json:"skill" jsonschema:"One of that agent's skills."`
	Input     jsontext.Value    `json:"input,omitzero" jsonschema:"An object that fits the skill's input schema. Numbers and money are JSON numbers."`
	Task      string            `json:"task,omitzero" jsonschema:"What you want and why, in words, for the worker and for any approver."`
	Urgency   schemas.Urgency   `json:"urgency,omitzero" jsonschema:"Defaults to normal."`
	Estimate  *schemas.Duration `json:"estimate,omitzero" jsonschema:"How long the work should take, such as 90m or 2 days."`
	Resources []string          `json:"resources,omitzero" jsonschema:"The systems or data that the work needs."`
	Deadline  *time.Time        `json:"deadline,omitzero" jsonschema:"When the delegation expires if it has not ended, in RFC 3339."`
	Parent    string            `json:"parent,omitzero" jsonschema:"Required while you hold a job from take_job: the id of the job that this is a part of, or the word none."`
	Fresh     bool              `json:"fresh,omitzero" jsonschema:"Make a new delegation even if an earlier attempt of the parent job made the same request. The work is then done again."`
	Context   string            `json:"context,omitzero" jsonschema:"Your own label for requests that belong together."`
	Wait      *schemas.Duration `json:"wait,omitzero" jsonschema:"How long to wait for the outcome before replying, such as 20s. 45s at most. The default is not to wait."`
	keyArgument
}

func submitRequest(ctx context.Context, c *caller, a *delegateArguments) (jsontext.Value, error) {
	d, err := c.Delegate(ctx, schemas.Request{
		To: a.To, Skill: a.Skill, Input: a.Input, Task: a.Task, Urgency: a.Urgency, Estimate: a.Estimate,
		Resources: a.Resources, Deadline: clock.ToDeadline(a.Deadline), Parent: a.Parent, Fresh: a.Fresh, Context: a.Context,
	}, c.buildOptions(a.keyArgument)...)
	if wait := clampWait(a.Wait, 0); err == nil && wait > 0 && !d.State.IsFinal() {
		// The request is already stored, so its id must be returned even if the wait fails.
		updated, _ := c.WaitTimeout(ctx, d.ID, wait)
		d = cmp.Or(updated, d)
	}
	return c.encodeShortResult(d, err)
}

type waitArguments struct {
	ID   string            `json:"id" jsonschema:"The delegation's id."`
	Wait *schemas.Duration `json:"wait,omitzero" jsonschema:"How long to wait. 25s by default, 45s at most."`
}

func waitForDelegation(ctx context.Context, c *caller, a *waitArguments) (jsontext.Value, error) {
	return c.encodeShortResult(c.WaitTimeout(ctx, a.ID, clampWait(a.Wait, defaultWait)))
}

type getArguments struct {
	ID     string `json:"id" jsonschema:"The delegation's id."`
	Detail bool   `json:"detail,omitzero" jsonschema:"Add its timeline, and the delegations below it."`
	memberSelector
}

func getDelegation(ctx context.Context, c *caller, a *getArguments) (jsontext.Value, error) {
	get := c.GetDelegation
	if a.Detail || a.Member == "timeline" || a.Member == "children" {
		get = c.GetDetail
	}
	d, err := get(ctx, a.ID)
	if err != nil {
		return nil, err
	}
	return a.encodeSelection(c.newResult(d), howToReadDelegation)
}

type listArguments struct {
	From  string        `json:"from,omitzero" jsonschema:"Only those that this agent requested."`
	To    string        `json:"to,omitzero" jsonschema:"Only those for this worker. Your own id finds your jobs."`
	Skill string        `json:"skill,omitzero"`
	State schemas.State `json:"state,omitzero"`
	Open  bool          `json:"open,omitzero" jsonschema:"Leave out those that have ended."`
	Limit int           `json:"limit,omitzero" jsonschema:"How many to return. 20 by default."`
	After string        `json:"after,omitzero" jsonschema:"For the next page, the cursor of the last one that you saw. An empty page is the end."`
}

type delegationList struct {
	Next        string           `json:"next,omitzero"`
	Delegations []jsontext.Value `json:"delegations"`
}

func listDelegations(ctx context.Context, c *caller, a *listArguments) (jsontext.Value, error) {
	page := schemas.Page{After: a.After, Limit: min(cmp.Or(a.Limit, defaultListLimit), maxListLimit)}
	filter := schemas.Filter{From: a.From, To: a.To, Skill: a.Skill, State: a.State}
	var found []*delegationResult
	size, truncated := 0, false
	for d, err := range c.ListDelegations(ctx, schemas.ListRequest{Filter: filter, Page: page, Open: a.Open}) {
		if err != nil {
			return nil, err
		}
		size += len(d.Input) + len(d.Result)
		found = append(found, c.newResult(d).omitLongInput())
		truncated = len(found) == page.Limit || size > maxListReadBytes
		if truncated {
			break
		}
	}
	items, err := encodePage(found, howToReadDelegation)
	if err != nil {
		return nil, err
	}
	list := delegationList{Delegations: items}
	if truncated || len(items) < len(found) {
		list.Next = fmt.Sprintf("There may be more. Repeat the call with after=%s.", found[len(items)-1].Cursor)
	}
	return schemas.Marshal(list)
}

type cancelArguments struct {
	ID      string `json:"id" jsonschema:"The delegation's id."`
	Message string `json:"message,omitzero" jsonschema:"Why, for the record."`
	keyArgument
}

func cancelDelegation(ctx context.Context, c *caller, a *cancelArguments) (jsontext.Value, error) {
	return c.encodeShortResult(c.CancelDelegation(ctx, a.ID, a.Message, c.buildOptions(a.keyArgument)...))
}

type reportArguments struct {
	ID      string `json:"id" jsonschema:"The delegation's id."`
	Message string `json:"message" jsonschema:"What came of it, in your own words."`
	keyArgument
}

func reportOutcome(ctx context.Context, c *caller, a *reportArguments) (jsontext.Value, error) {
	return c.encodeShortResult(c.AddReportSummary(ctx, a.ID, a.Message, c.buildOptions(a.keyArgument)...))
}
