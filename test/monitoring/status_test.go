package monitoring

import (
	"encoding/json/v2"
	"fmt"
	"slices"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestStatusShowsWhoWaitsForWhom(t *testing.T) {
	t.Parallel()
	_, e := startSingleProcess(t)
	oldest := e.WaitForAsk("hr_manager", requestPositions(e, "5"))
	answered := requestPositions(e, "6")
	requestPositions(e, "7")
	e.ApproveAsk("hr_manager", answered)
	job := e.TakeJob(assistant)
	child := e.Delegate(assistant, "db_agent", "query_database", `{"question":"`+marker+`"}`, withParent(job))
	proctest.RunDevir(t, 0, "pause", "report_writer", "--reason", marker, "--data", e.DataDir)

	table := proctest.RunDevir(t, 0, "status", "--data", e.DataDir)
	requireMatch(t, table, `policy-checker +leading`, `gateway +serving`, `Version 1 .* Paused: report_writer`,
		`hr_manager +2 +`+oldest.ID+` +\d+s`, `HR_assistant +1 of 3 running, 0 queued`, `db_agent +0 of 2 running, 1 queued`,
		job.ID+` +HR_assistant +`+child.ID+` +db_agent +query_database +queued`)
	expect.NotContains(t, table, "MISSING")

	text := proctest.RunDevir(t, 0, "status", "--json", "--data", e.DataDir)
	expect.NotContains(t, text, marker)
	var o schemas.Overview
	e.RequireNoError(json.Unmarshal([]byte(text), &o))
	if *o.Head != uint64(len(e.ReadEvents())) || !o.Asks[0].Since.Equal(oldest.AskedAt) || o.ParentCount != 1 {
		t.Fatalf("the status is %s", text)
	}

	for _, caller := range []string{"coo", "internal_audit"} {
		_, err := e.ClientFor(caller).GetStatus(t.Context())
		e.RequireNoError(err)
	}
	for _, caller := range []string{"hr_manager", assistant} {
		_, err := e.ClientFor(caller).GetStatus(t.Context())
		e.RequireErrorCode(err, schemas.CodeForbidden)
	}
}

func TestStatusShowsLeadersAndAMissingService(t *testing.T) {
	t.Parallel()
	instances, e := startServicePairs(t)
	shows := func(service schemas.Service, missing []schemas.Service, expected ...string) {
		t.Helper()
		servertest.WaitUntil(t, fmt.Sprintf("the %s's instances are %q", service, expected), func() bool {
			o, err := e.ClientFor(schemas.Operator).GetStatus(t.Context())
			e.RequireNoError(err)
			var got []string
			for _, i := range o.Instances {
				if i.Service == service && i.Lag == 0 && i.Position == *o.Head {
					got = append(got, i.Name+" "+string(i.State))
				}
			}
			return slices.Equal(got, expected) && slices.Equal(o.Missing, missing)
		})
	}
	shows(schemas.Gateway, nil, "a serving", "b serving")
	shows(schemas.ApprovalRouter, nil, "a leading", "b standby")
	routers := instances[schemas.ApprovalRouter]
	routers[0].Kill()
	shows(schemas.ApprovalRouter, nil, "b leading")
	routers[1].Kill()
	shows(schemas.ApprovalRouter, []schemas.Service{schemas.ApprovalRouter})
	requireMatch(t, proctest.RunDevir(t, 0, "status", "--data", e.DataDir), `^MISSING: no approval-router`, `No organisation is in force`)
}
