package apidoc

import (
	"crypto/rand"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"testing"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// marker is in every word and value that a user of the scenario gives.
const (
	// marker is in all user-supplied text and values of the scenario.
	marker = "zq7private"
	input  = `{"note": "` + marker + `"}`
	result = `{"answer": "` + marker + `"}`
)

// scenario drives a real server through every verb, push and kind of event.
type scenario struct {
	*servertest.Env
	recorder *recorder
}

func newScenario(t *testing.T) scenario {
	files, err := policy.ReadDir("testdata/org")
	if err != nil {
		t.Fatal(err)
	}
	e := servertest.New(t, files)
	return scenario{e, newRecorder(e)}
}

func (t scenario) runAll() {
	for _, step := range []func(){t.runPlainPath, t.runRefusals, t.runApprovals, t.runFailedAttempts, t.runRepeatedChild, t.runDeferredStart, t.runReviews, t.runTimeouts, t.runAdminCommands, t.runOrgCommands, t.runReads, t.runAudit, t.runErasure} {
		step()
	}
}

// requireNoError fails the test if a call of the client's has failed.
func (t scenario) requireNoError(_ any, err error) {
	t.T.Helper()
	t.RequireNoError(err)
}

func (t scenario) submitRequest(to, skill string, more ...func(*schemas.Request)) *schemas.Delegation {
	t.T.Helper()
	return t.Delegate("asker", to, skill, input, append(more, func(r *schemas.Request) {
		r.Task, r.Resources, r.Urgency, r.Estimate = marker, []string{marker}, schemas.UrgencyHigh, new(schemas.Duration(48*time.Hour))
	})...)
}

func (t scenario) startJob(to, skill string) *schemas.Delegation {
	t.T.Helper()
	t.submitRequest(to, skill)
	return t.TakeJob(to)
}

func (t scenario) answerAsk(person string, d *schemas.Delegation, decision schemas.Decision) {
	t.T.Helper()
	t.AnswerAsk(person, d, schemas.Reply{Decision: decision, Reason: marker})
}

func (t scenario) runPlainPath() {
	ctx := t.T.Context()
	t.RequireNoJob("worker")
	t.submitRequest("worker", "plain", func(r *schemas.Request) { r.Attach = true })
	job := t.TakeJob("worker")
	t.requireNoError(t.ClientFor("worker").Progress(ctx, job, marker, client.WithUsage(&schemas.Usage{Tokens: 1, Cost: "0.25", Currency: "USD"})))
	t.Delegate("worker", "hasty", "sampled", input, func(r *schemas.Request) { r.Parent = job.ID })
	t.requireNoError(t.ClientFor("asker").GetDetail(ctx, job.ID))
	t.requireNoError(t.ClientFor("audit").GetStatus(ctx))
	t.CompleteJob(job, result)
	t.WaitForState(job, schemas.Completed)
	t.requireNoError(t.ClientFor("worker").Progress(ctx, job, "", client.WithUsage(&schemas.Usage{Tokens: 2})))
	t.requireNoError(t.ClientFor("asker").AddReportSummary(ctx, job.ID, marker))
	t.RequireNoError(t.ClientFor("asker").Acknowledge(ctx, job.ID))
}

func (t scenario) runRefusals() {
	t.WaitForState(t.submitRequest("no.such agent", "plain"), schemas.Denied)
	t.WaitForState(t.Delegate("asker", "worker", "plain", `{"`+marker+`": 1}`), schemas.Denied)
	t.WaitForState(t.submitRequest("worker", "approved", func(r *schemas.Request) { r.Deadline = time.Now().Add(50 * time.Millisecond) }), schemas.Expired)
	t.WaitForState(t.CompleteJob(t.startJob("worker", "refused"), result), schemas.Failed)
	_, err := t.ClientFor("asker").GetDelegation(t.T.Context(), "nothing")
	t.RequireErrorCode(err, schemas.CodeNotFound)
}

func (t scenario) runApprovals() {
	d := t.submitRequest("worker", "approved")
	t.AnswerAsk("manager", d, schemas.Reply{Decision: schemas.Approve, Input: jsontext.Value(`{"note": "another ` + marker + `"}`)})
	t.requireNoError(t.ClientFor("asker").CancelDelegation(t.T.Context(), t.TakeJob("worker").ID, marker))

	t.answerAsk("director", t.submitRequest("worker", "unlisted"), schemas.Reject)
	d = t.submitRequest("worker", "approved")
	_, err := t.ClientFor("manager").Reply(t.T.Context(), schemas.Reply{Ask: t.WaitForAsk("manager", d).ID, Decision: schemas.Approve, Input: jsontext.Value(`{"note": "again"}`)})
	t.RequireErrorCode(err, schemas.CodeBadRequest)
	t.AnswerAsk("manager", d, schemas.Reply{Decision: schemas.Redirect, To: "hasty", Reason: marker})
	t.WaitForState(d, schemas.Expired)
}

func (t scenario) runFailedAttempts() {
	ctx, worker := t.T.Context(), t.ClientFor("worker")
	t.requireNoError(worker.Fail(ctx, t.startJob("worker", "plain"), marker))
	t.requireNoError(worker.Fail(ctx, t.TakeJob("worker"), marker))
	t.requireNoError(worker.Decline(ctx, t.startJob("worker", "plain"), marker))

	job := t.startJob("worker", "plain")
	t.requireNoError(worker.Escalate(ctx, job, marker))
	t.WaitForState(job, schemas.Stuck)
	t.CompleteJob(job, result)
	t.answerAsk("manager", job, schemas.Accept)
	t.WaitForState(job, schemas.Completed)
}

func (t scenario) runRepeatedChild() {
	job := t.startJob("worker", "plain")
	requestChild := func() {
		t.Delegate("worker", "hasty", "sampled", input, func(r *schemas.Request) { r.Parent = job.ID })
	}
	requestChild()
	t.requireNoError(t.ClientFor("worker").Fail(t.T.Context(), job, marker))
	job = t.TakeJob("worker")
	requestChild()
	t.CompleteJob(job, result)
}

// runDeferredStart holds one job, and makes a time-dependent rule start to match while another is queued.
func (t scenario) runDeferredStart() {
	held := t.submitRequest("worker", "frozen")
	t.WaitForState(held, schemas.Queued)
	t.requireNoError(t.ClientFor(held.From).CancelDelegation(t.T.Context(), held.ID, marker))

	d := t.submitRequest("worker", "timed")
	t.Clock.AdvanceTo(t.Clock.Now().Add(2 * time.Second))
	t.RequireNoJob("worker")
	t.WaitForState(d, schemas.Denied)
}

func (t scenario) runReviews() {
	d := t.CompleteJob(t.startJob("worker", "reviewed"), result)
	t.answerAsk("lead", d, schemas.Revise)
	t.CompleteJob(t.TakeJob("worker"), result)
	t.answerAsk("lead", d, schemas.Revise)
	t.answerAsk("manager", d, schemas.Approve)
	t.WaitForState(d, schemas.Completed)

	t.answerAsk("manager", t.CompleteJob(t.startJob("worker", "sampled"), result), schemas.Reject)

	d = t.CompleteJob(t.startJob("worker", "reviewed"), result)
	t.requireNoError(t.ClientFor("asker").CancelDelegation(t.T.Context(), d.ID, marker))
	t.answerAsk("lead", d, schemas.Reject)
}

// runTimeouts lets asks expire. On a slow machine an ask can expire before its reminder is sent, so it repeats.
func (t scenario) runTimeouts() {
	t.CompleteJob(t.startJob("hasty", "sampled"), result)
	servertest.WaitUntil(t.T, "a reminder is pushed", func() bool {
		t.WaitForState(t.submitRequest("hasty", "approved"), schemas.Expired)
		return t.recorder.hasPush(schemas.PushReminder)
	})
}

func (t scenario) runAdminCommands() {
	ctx, manager, admin := t.T.Context(), t.ClientFor("manager"), t.ClientFor("director")
	t.requireNoError(manager.SetDeputy(ctx, schemas.Deputy{ID: "lead", Until: time.Now().Add(time.Hour)}))
	t.requireNoError(manager.GetSelf(ctx))
	t.requireNoError(manager.SetDeputy(ctx, schemas.Deputy{}))
	t.requireNoError(manager.PauseAgents(ctx, schemas.PauseRequest{Agent: "worker", Reason: marker}))
	t.requireNoError(admin.ResumeAgents(ctx, schemas.PauseRequest{All: true, Reason: marker}))
	t.requireNoError(manager.ResumeAgents(ctx, schemas.PauseRequest{Agent: "worker"}))
	t.submitRequest("worker", "plain")
	t.requireNoError(manager.CancelMany(ctx, schemas.CancelManyRequest{To: "worker", Message: marker}))

	token, err := admin.IssueToken(ctx, "lead")
	t.RequireNoError(err)
	t.requireNoError(admin.ListTokens(ctx))
	t.requireNoError(admin.RevokeToken(ctx, token.ID))
}

func (t scenario) runOrgCommands() {
	ctx, admin := t.T.Context(), t.ClientFor("director")
	stricter := servertest.EditOrgFile(t.T, t.Org, "agents/worker/policy.md", "notify: manager", "approve: manager")
	t.requireNoError(t.ClientFor("audit").SuggestPolicy(ctx, schemas.SuggestRequest{Agent: "worker"}))
	t.requireNoError(admin.PreviewApply(ctx, stricter))
	t.requireNoError(admin.ApplyOrg(ctx, stricter, marker))
	t.requireNoError(admin.RestoreOrg(ctx, 1, marker))
	t.requireNoError(client.Collect(admin.ListOrgVersions(ctx), 0))
	t.requireNoError(admin.GetOrgFiles(ctx, 2))
}

func (t scenario) runReads() {
	ctx, asker := t.T.Context(), t.ClientFor("asker")
	t.requireNoError(asker.GetSelf(ctx))
	t.requireNoError(t.ClientFor("worker").ListOwnSkills(ctx, schemas.OwnSkillsRequest{}))
	t.RequireNoError(t.ClientFor("worker").ReportDrift(ctx, schemas.DriftReport{Added: []string{"new_tool"}}))
	t.requireNoError(asker.ListAgents(ctx))
	for _, skill := range []string{"approved", "refused", "unlisted"} {
		t.requireNoError(asker.ExplainRequest(ctx, schemas.ExplainRequest{To: "worker", Skill: skill, Input: jsontext.Value(input)}))
	}
	for _, reader := range []string{"lead", "audit", schemas.Operator} {
		t.requireNoError(client.Collect(t.ClientFor(reader).ListDelegations(ctx, schemas.ListRequest{}), 0))
		t.requireNoError(client.Collect(t.ClientFor(reader).ListReports(ctx, schemas.ListRequest{}), 0))
		t.requireNoError(client.Collect(t.ClientFor(reader).ListAuditRecords(ctx, schemas.ListRequest{}), 0))
	}
}

func (t scenario) runAudit() {
	d := t.WaitForState(t.CompleteJob(t.startJob("worker", "plain"), result), schemas.Completed)
	t.sendRaw("manager", schemas.VerbAuditSign, schemas.SignOffRequest{Agent: "worker", Until: d.Created, Note: marker})
	t.sendRaw("director", schemas.VerbAuditRotate, schemas.RotateKeyRequest{Reason: marker})
	t.sendRaw("audit", schemas.VerbAuditKey, struct{}{})
	t.sendRaw("audit", schemas.VerbAuditCheckpoint, schemas.CheckpointRequest{Extends: 1})
	t.sendRaw("audit", schemas.VerbAuditExport, schemas.ExportRequest{})
	t.sendRaw("audit", schemas.VerbAuditEvents, schemas.EventsRequest{})
	t.sendRaw("audit", schemas.VerbAuditFollow, schemas.FollowRequest{})
	t.sendRaw("audit", schemas.VerbAuditHistory, schemas.HistoryRequest{ID: d.ID})
	t.sendRaw("audit", schemas.VerbAuditReport, schemas.AuditReportRequest{Agent: "worker", SlowThreshold: 1})
}

// sendRaw sends a verb with nats.go alone, and retries after CodeUnavailable.
func (t scenario) sendRaw[T any](caller string, verb schemas.Verb, data T) {
	t.T.Helper()
	message, err := json.Marshal(data)
	if verb.IsCommand() {
		message, err = json.Marshal(schemas.Envelope[T]{SpecVersion: schemas.SpecVersion, ID: rand.Text(), Source: caller, Type: verb.Type(), Data: data})
	}
	t.RequireNoError(err)
	conn := t.ConnectNATS(t.GetToken(caller))
	servertest.WaitUntil(t.T, string(verb)+" is answered", func() bool {
		reply, err := conn.Request(verb.Subject(caller), message, 10*time.Second)
		t.RequireNoError(err)
		var failure schemas.ErrorReply
		if json.Unmarshal(reply.Data, &failure) == nil && failure.Error != nil && failure.Error.Code != schemas.CodeUnavailable {
			t.T.Fatalf("%s: %v", verb, failure.Error)
		}
		return failure.Error == nil
	})
}

func (t scenario) runErasure() {
	ctx, admin := t.T.Context(), t.ClientFor("director")
	ids := []string{t.WaitForState(t.submitRequest("no.such agent", "plain"), schemas.Denied).ID}
	t.requireNoError(admin.PlaceLegalHolds(ctx, schemas.LegalHoldRequest{IDs: ids, Reason: marker}))
	t.requireNoError(admin.ListLegalHolds(ctx))
	t.requireNoError(admin.ReleaseLegalHolds(ctx, schemas.LegalHoldRequest{IDs: ids, Reason: marker}))
	job := t.startJob("worker", "plain")
	t.requireNoError(admin.Erase(ctx, schemas.ErasureSelection{IDs: append(ids, job.ID)}, marker, time.Minute))
	t.requireNoError(t.ClientFor("worker").Progress(ctx, job, "", client.WithUsage(&schemas.Usage{Tokens: 3})))
	for _, err := range t.ClientFor("audit").ReadEvents(ctx, client.EventsOptions{}) {
		t.RequireNoError(err)
	}
}
