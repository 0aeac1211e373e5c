package scenario

import (
	"encoding/json/jsontext"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func newOrgFilesWithCap(condition string) policy.Files {
	files := newOrgFiles(newWorkerPolicy(""))
	files[policy.OrgPolicyFile] = "| Field | Skill | Type | From |\n|---|---|---|---|\n| n | work | whole number | request |\n\n" +
		"| Rule | Skill | When | Then |\n|---|---|---|---|\n| Cap | work | " + condition + " | deny |\n"
	return files
}

func TestOrgTotalIsExactAcrossAgents(t *testing.T) {
	e := startServer(t, newOrgFilesWithCap("total(n, 30 days) > 20"))
	submitSpend(e, "3")
	writeSubtotals(e, time.Now())
	requester := e.ClientFor("a")
	var (
		requests     sync.WaitGroup
		allowedCount atomic.Int32
	)
	// The 800 requests make the archive long enough for a background load.
	for i := range 16 {
		requests.Go(func() {
			for range 50 {
				d, err := requester.Delegate(t.Context(), schemas.Request{To: []string{"b", "c"}[i%2], Skill: "work", Input: jsontext.Value(inputOfOne)})
				if err != nil {
					t.Error(err)
				} else if d.State == schemas.Queued {
					allowedCount.Add(1)
				}
			}
		})
	}
	requests.Wait()
	expect.Equal(t, "allowed requests", allowedCount.Load(), 17)

	e.Restart()
	expect.Equal(t, "headroom after a restart", getHeadroom(e), 0)
	e.ApplyOrg(newOrgFilesWithCap("count(30 days) > 20"))
	explanation, err := e.ClientFor("a").ExplainRequest(t.Context(), schemas.ExplainRequest{To: "b", Skill: "work", Input: jsontext.Value(inputOfOne)})
	e.RequireNoError(err)
	expect.Equal(t, "explained verdict", explanation.Kind, schemas.VerdictAllow)
	expect.Equal(t, "headroom once the total is a count", getHeadroom(e), 2)
}
