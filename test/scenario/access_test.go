package scenario

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func listIDs(e *servertest.Env, viewer string, request schemas.ListRequest) (ids []string) {
	e.T.Helper()
	for d, err := range e.ClientFor(viewer).ListDelegations(e.T.Context(), request) {
		e.RequireNoError(err)
		ids = append(ids, d.ID)
	}
	return ids
}

// getAccessLevel checks that get and list agree, and returns "none", "metadata" or "content".
func getAccessLevel(e *servertest.Env, viewer string, d *schemas.Delegation) string {
	e.T.Helper()
	got, err := e.ClientFor(viewer).GetDelegation(e.T.Context(), d.ID)
	expect.Equal(e.T, "whether "+viewer+"'s list has it", slices.Contains(listIDs(e, viewer, schemas.ListRequest{}), d.ID), err == nil)
	switch {
	case client.CodeOf(err) == schemas.CodeNotFound:
		return "none"
	case got.MetadataOnly:
		requireHiddenFrom(e, d, "SECRET", viewer)
		return "metadata"
	}
	expect.Contains(e.T, got.Task, "SECRET")
	return "content"
}

func TestAccessLevelPerRoleOnGetAndList(t *testing.T) {
	files := newOrgFiles(newWorkerPolicy(""), "c", newWorkerPolicy("observer: risk", "always | approve: legal"))
	e := startServer(t, servertest.EditOrgFile(t, files, "org.yaml", "outsider: {}", "outsider: {}\n  root: {roles: [admin]}"))
	submitRequest(e, "1")
	d := e.Delegate("b", "c", "work", inputOfOne, withParent(e.TakeJob("b")), func(r *schemas.Request) { r.Task = "SECRET" })
	expected := map[string]string{
		"b": "content", "c": "none", "legal": "content", "b_owner": "content", "c_owner": "content", "head": "content",
		"risk": "content", "auditor1": "content", "root": "metadata", "a": "metadata",
		"d": "none", "finance": "none", "outsider": "none", "a_owner": "metadata",
	}
	check := func() {
		t.Helper()
		for viewer, expected := range expected {
			expect.Equal(t, "what "+viewer+" sees", getAccessLevel(e, viewer, d), expected)
		}
	}
	check()
	e.ApproveAsk("legal", d)
	expected["c"] = "content"
	check()
	e.CompleteJob(e.TakeJob("c"), `{"out":"SECRET"}`)
	e.Restart()
	check()
}

func TestListsPageAndFilterAcrossMemoryAndArchive(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("", "n > 5 | deny")))
	var closed, open []string
	for i := range 12 {
		if i == 6 {
			e.Restart()
		}
		if i%3 == 0 {
			open = append(open, submitRequest(e, "1").ID)
		} else {
			closed = append(closed, submitRequest(e, "9").ID)
		}
	}
	middle := e.GetDelegation("a", closed[4]).Closed
	slices.Reverse(open)
	slices.Reverse(closed)
	for _, c := range []struct {
		request  schemas.ListRequest
		expected []string
	}{
		{schemas.ListRequest{Limit: 3}, slices.Concat(open, closed)},
		{schemas.ListRequest{Open: true}, open},
		{schemas.ListRequest{State: schemas.Denied, Skill: "WORK", Agent: "b", Limit: 1}, closed},
		{schemas.ListRequest{State: schemas.Denied, Since: middle}, closed[:4]},
		{schemas.ListRequest{State: schemas.Denied, Until: middle}, closed[4:]},
		{schemas.ListRequest{To: "c"}, nil},
		{schemas.ListRequest{Since: time.Now().Add(time.Hour)}, nil},
	} {
		expect.Equal(t, fmt.Sprintf("the list for %+v", c.request), fmt.Sprint(listIDs(e, "a", c.request)), fmt.Sprint(c.expected))
	}
}

func TestReportSummaryRequiresRequesterAndFinalState(t *testing.T) {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	d := submitRequest(e, "1")
	_, err := e.ClientFor("a").AddReportSummary(t.Context(), d.ID, "Too soon")
	e.RequireErrorCode(err, schemas.CodeWrongState)
	completeNextJob(e)
	e.Restart()
	_, err = e.ClientFor("b").AddReportSummary(t.Context(), d.ID, "All mine")
	e.RequireErrorCode(err, schemas.CodeForbidden)
	_, err = e.ClientFor("a").AddReportSummary(t.Context(), d.ID, "It went well")
	e.RequireNoError(err)
	for range 2 {
		got := listReports(e, "a_owner")
		expect.Equal(t, "reports", len(got), 1)
		expect.Equal(t, "summary", got[0].Report.Summary, "It went well")
		e.Restart()
	}
}
