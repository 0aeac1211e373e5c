package scenario

import (
	"encoding/json/jsontext"
	"io"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func marshalToString[T any](e *servertest.Env, value T) string {
	e.T.Helper()
	data, err := schemas.Marshal(value)
	e.RequireNoError(err)
	return string(data)
}

func TestRuleConditionsAreHiddenFromRequester(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "n in [1, 424242424242] | deny", "n in [2, 424242424242] | approve: legal")))
	denied, waiting := submitRequest(e, "1"), submitRequest(e, "2")
	expect.Contains(t, denied.Reason.Message, "Rule A", "`n`")
	for _, d := range []*schemas.Delegation{denied, waiting} {
		requireHiddenFrom(e, d, "424242424242", "a", "a_owner")
		e.RequireErrorCode(e.ClientFor("a").ExportTrail(t.Context(), io.Discard, schemas.ExportRequest{Delegation: d.ID, NoContent: true}, nil), schemas.CodeForbidden)
		expect.Contains(t, e.GetDelegation("b_owner", d.ID).Verdict.Rules[0].When, "424242424242")
	}
	for _, input := range []string{`{"n":1}`, `{"n":2}`, `{"n":3}`} {
		request := schemas.ExplainRequest{From: "a", To: "b", Skill: "work", Input: jsontext.Value(input)}
		forRequester, err := e.ClientFor("a").ExplainRequest(t.Context(), request)
		e.RequireNoError(err)
		expect.NotContains(t, marshalToString(e, forRequester), "424242424242")
		forManager, err := e.ClientFor("b_owner").ExplainRequest(t.Context(), request)
		e.RequireNoError(err)
		expect.Contains(t, marshalToString(e, forManager), "424242424242")
	}
}

func TestExplainAndLoadRequirePermissionToAsk(t *testing.T) {
	e := startServer(t, servertest.EditOrgFile(t, newOrgFiles(newWorkerPolicy("")), getPolicyPath("b"), "| work | anyone |", "| work | c |"))
	e.Delegate("c", "b", "work", inputOfOne)
	for _, target := range []string{"b", "d"} {
		_, err := e.ClientFor("a").ExplainRequest(t.Context(), schemas.ExplainRequest{To: target, Skill: "work", Input: jsontext.Value(inputOfOne)})
		e.RequireErrorCode(err, schemas.CodeForbidden)
	}
	agents, err := e.ClientFor("a").ListAgents(t.Context())
	e.RequireNoError(err)
	expect.Equal(t, "the first agent", agents[0].ID, "b")
	expect.Equal(t, "its LoadHidden", agents[0].LoadHidden, true)
	expect.Equal(t, "its Queued", agents[0].Queued, 0)
	expect.Equal(t, "LoadHidden of an agent that may be asked", agents[1].LoadHidden, false)
}

func TestDetailShowsChildWaitStatusToRequestersManager(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy(""), "c", newWorkerPolicy("", "always | approve: legal")))
	root := submitRequest(e, "1")
	e.Delegate("b", "c", "work", inputOfOne, withParent(e.TakeJob("b")))
	detail, err := e.ClientFor("a_owner").GetDetail(t.Context(), root.ID)
	e.RequireNoError(err)
	expect.Equal(t, "the number of children", len(detail.Children), 1)
	expect.Equal(t, "what the child waits for", detail.Children[0].Waiting.For, "approval by legal")
}
