package schemas

import (
	"encoding/json/jsontext"
	"time"
)

// NoParent, as Request.Parent, means that the request belongs to none of the requester's jobs.
const NoParent = "none"

// InheritParent, as Request.Parent, is for a requester that cannot name the parent job. If it holds one job, that is the parent.
// If it holds several, the request has an Inheritance.
const InheritParent = "inherit"

// Request asks another agent for work. The reply is the Delegation.
type Request struct {
	// To is the worker's id.
	To    string `json:"to" validate:"required,maxBytes=MaxNameBytes"`
	Skill string `json:"skill" validate:"required,maxBytes=MaxNameBytes"`
	// Input is a JSON object. It defaults to {}.
	Input jsontext.Value `json:"input,omitzero" validate:"object"`
	// Task is free text for the worker and for approvers. Rules read it as `task`.
	Task      string    `json:"task,omitzero" validate:"maxBytes=MaxTextBytes"`
	Urgency   Urgency   `json:"urgency,omitzero"`
	Estimate  *Duration `json:"estimate,omitzero"`
	Resources []string  `json:"resources,omitzero" validate:"maxBytes=MaxTextBytes"`
	// Deadline is when the delegation expires. A child's is never later than its parent's.
	Deadline time.Time `json:"deadline,omitzero"`
	// Parent is the id of the parent job, NoParent or InheritParent. An agent that holds jobs must set it.
	Parent string `json:"parent,omitzero" validate:"maxBytes=MaxNameBytes"`
	// Fresh creates a new delegation even if an earlier attempt of the parent job made the same request.
	Fresh bool `json:"fresh,omitzero"`
	// Attach returns the caller's identical earlier request that also had Attach, until VerbAcknowledge is sent for that
	// delegation or AttachTimeout has passed since it ended. Urgency, Estimate, Deadline and Wait may differ.
	Attach bool `json:"attach,omitzero"`
	// NoException makes a request that would become an exception fail with CodeForbidden, so that no person is asked to permit it.
	NoException bool `json:"no_exception,omitzero"`
	// Execute is required for an in_process worker, and denied for any other. The requester runs the job: once it is cleared, this
	// request, its retry or a get starts an attempt, and a long poll ends when the job is running.
	Execute bool `json:"execute,omitzero"`
	// Executor, with Execute, is a unique id of the calling process. If it is set, only calls that give one start the job, and
	// Delegation.Started is set in every reply to the executor that did. A retry may change it.
	Executor string `json:"executor,omitzero" validate:"maxBytes=MaxNameBytes"`
	// Once, with Execute, allows one attempt only. If it fails, is lost or is returned for rework, the delegation fails without an ask.
	Once bool `json:"once,omitzero"`
	// Context is the requester's own label for requests that belong together, such as A2A's contextId.
	Context string `json:"context,omitzero" validate:"maxBytes=MaxNameBytes"`
	// Wait is the long-poll timeout: the reply comes when the delegation is final, or after this long. A retry may change it.
	Wait Duration `json:"wait,omitzero"`
}

// Take starts an attempt at the caller's next job. The reply is the Delegation, or {} if there is none. Sending the same key again
// ends the earlier long poll, and returns the job that it got, if any.
type Take struct {
	// Wait is the long-poll timeout. Without it, the reply comes at once.
	Wait Duration `json:"wait,omitzero"`
	// JobToken, if set, is HashSecret of a secret with which JobCaller may connect while the attempt runs.
	JobToken string `json:"job_token,omitzero" validate:"sha256"`
	// Sender is set only by Devir itself, when it takes a job for a remote agent.
	Sender string `json:"sender,omitzero" validate:"maxBytes=MaxNameBytes"`
	// Remote accompanies Sender. It is the URL and credential name with which the job will be sent, and must match the current
	// organisation.
	Remote string `json:"remote,omitzero"`
}

// ResultRequest submits an attempt's result. The reply is the Delegation, with Late set if the attempt had ended.
type ResultRequest struct {
	ID      string `json:"id" validate:"required,maxBytes=MaxNameBytes"`
	Attempt int    `json:"attempt" validate:"required,min=1"`
	// Result is a JSON object. It defaults to {}.
	Result jsontext.Value `json:"result,omitzero" validate:"object"`
	// Usage is the attempt's running total. It is recorded even if the attempt has ended.
	Usage *Usage `json:"usage,omitzero"`
}

// AttemptUpdate is the data of a worker's progress, decline, fail or escalate. The reply is the Delegation.
type AttemptUpdate struct {
	ID      string `json:"id" validate:"required,maxBytes=MaxNameBytes"`
	Attempt int    `json:"attempt" validate:"required,min=1"`
	Message string `json:"message,omitzero" validate:"maxBytes=MaxTextBytes"`
	// Usage is the attempt's running total. It is recorded even if the attempt has ended.
	Usage *Usage `json:"usage,omitzero"`
	// RemoteTask is set only by Devir itself, once a remote agent has returned its task id for the attempt.
	RemoteTask string `json:"remote_task,omitzero" validate:"maxBytes=MaxNameBytes"`
}

// MessageRequest cancels a delegation, or adds the requester's summary to its report. The reply is the Delegation.
type MessageRequest struct {
	ID      string `json:"id" validate:"required,maxBytes=MaxNameBytes"`
	Message string `json:"message,omitzero" validate:"maxBytes=MaxTextBytes"`
}

// AcknowledgeRequest confirms that the requester has the outcome of a Request with Attach, so that the same request is
// a new delegation from then on. The reply is {}.
type AcknowledgeRequest struct {
	ID string `json:"id" validate:"required,maxBytes=MaxNameBytes"`
}

// CancelManyRequest cancels each open delegation that matches and that the caller may cancel.
// It needs a filter, or All. The reply is a CancelCount.
type CancelManyRequest struct {
	Filter
	All     bool   `json:"all,omitzero"`
	Message string `json:"message,omitzero" validate:"maxBytes=MaxShortTextBytes"`
}

// CancelCount counts the delegations that a CancelManyRequest cancelled.
type CancelCount struct {
	Count int `json:"cancelled"`
}

// Decision is a person's answer to an ask.
type Decision string

// The decisions. Ask.Decisions lists those that are valid for one ask.
const (
	Approve  Decision = "approve"
	Reject   Decision = "reject"
	Redirect Decision = "redirect"
	Revise   Decision = "revise"
	// Accept adopts a stuck job's late result, which is then checked like any other.
	Accept Decision = "accept"
)

// Reply answers an ask. The reply is the Delegation.
type Reply struct {
	Ask      string   `json:"ask" validate:"required,maxBytes=MaxNameBytes"`
	Decision Decision `json:"decision" validate:"required"`
	// Input, with Approve, replaces the request's whole input.
	Input jsontext.Value `json:"input,omitzero" validate:"object"`
	// To, with Redirect, is the new worker.
	To     string `json:"to,omitzero" validate:"maxBytes=MaxNameBytes"`
	Reason string `json:"reason,omitzero" validate:"maxBytes=MaxTextBytes"`
}

// Deputy names the person who answers asks for the caller, overriding any deputy in org.yaml. An empty ID withdraws the caller's
// choice. The reply is the Deputy as stored.
type Deputy struct {
	ID    string    `json:"id,omitzero" validate:"maxBytes=MaxNameBytes"`
	From  time.Time `json:"from,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// PauseRequest pauses or resumes one agent or, with All, every agent. The reply is the PauseState.
type PauseRequest struct {
	Agent  string `json:"agent,omitzero" validate:"maxBytes=MaxNameBytes"`
	All    bool   `json:"all,omitzero"`
	Reason string `json:"reason,omitzero" validate:"maxBytes=MaxTextBytes"`
}

// PauseState lists the active pauses. An agent's own pause continues after a pause of all has ended.
type PauseState struct {
	All    bool     `json:"all"`
	Agents []string `json:"agents"`
	// Causes says which of Agents a rule paused, and why.
	Causes []PauseCause `json:"causes,omitempty"`
	// RestoredTo is set while the pause of all is the one that follows a restore. It is the time of the backup's last event.
	RestoredTo time.Time `json:"restored_to,omitzero"`
}

// IssueTokenRequest registers a secret that the caller generated with NewSecret. The reply is the Token.
type IssueTokenRequest struct {
	// For is the id of the holder, a person or an agent.
	For string `json:"for" validate:"required,maxBytes=MaxNameBytes"`
	// Hash is HashSecret of the secret.
	Hash string `json:"hash" validate:"required,sha256"`
	// Replay makes it an auditor's token, which is valid only for a JetStream client.
	Replay bool `json:"replay,omitzero"`
	// Lifetime, if set, is the time after which the token expires and its connections are closed.
	Lifetime Duration `json:"life,omitzero"`
	// Use, if set, is UseLink. A link requires a Lifetime.
	Use TokenUse `json:"use,omitzero"`
}

// TokenUse marks a person's token that is valid only at the web console, and never as a caller's token.
type TokenUse string

// The token uses.
const (
	// UseLink is a sign-in link, which can be exchanged once for a session.
	UseLink TokenUse = "link"
	// UseSession is the session of a signed-in browser. Only the console issues one.
	UseSession TokenUse = "session"
)

// RevokeTokenRequest revokes a token and closes its connections. The reply lists its holder's remaining tokens.
type RevokeTokenRequest struct {
	// ID is a token's id, or the id of a person or agent to revoke all of their tokens.
	ID string `json:"id" validate:"required,maxBytes=MaxNameBytes"`
}

// Token describes an issued token, without its secret.
type Token struct {
	ID       string    `json:"id"`
	For      string    `json:"for"`
	Replay   bool      `json:"replay"`
	Use      TokenUse  `json:"use,omitzero"`
	IssuedBy string    `json:"issued_by"`
	Issued   time.Time `json:"issued"`
	Expires  time.Time `json:"expires,omitzero"`
}
