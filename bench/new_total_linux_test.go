package bench

import (
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/cli/loadgen"
	"github.com/devir-dev/devir/schemas"
)

// BenchmarkNewTotal applies a new total to an agent with -history closed delegations. It reports how long that agent's
// first verdict waits, and the slowest verdict of another agent during that wait.
func BenchmarkNewTotal(b *testing.B) {
	buildPrograms(b)
	files, input := path{width: 2}.buildOrg(1000), newInputGenerator(loadgen.InputSize)[0]
	for b.Loop() {
		s := startServer(b, files)
		runRepeatedly(b, *fillHistory, path{}.serveWorkers(b, s.Env, 1000))
		changed, requester := path{width: 2}.buildOrg(1000), s.ClientFor("requester")
		changed["agents/w0/policy.md"] += "| Added | order | `total(price, 30 days, vendor) > 900000000000 USD` | deny |\n"
		s.ApplyOrg(changed)

		appliedAt, loadErr := time.Now(), make(chan error, 1)
		go func() {
			d, err := requester.Delegate(b.Context(), schemas.Request{To: "w0", Skill: "order", Input: input, Wait: longWait})
			loadErr <- completeJob(b.Context(), requester, nil, d, err)
		}()
		var slowest time.Duration
		verdictCount := 0
		for ; len(loadErr) == 0; verdictCount++ {
			startedAt := time.Now()
			d := mustGet(requester.Delegate(b.Context(), schemas.Request{To: "w1", Skill: "order", Input: input}))(b)
			slowest = max(slowest, time.Since(startedAt))
			mustGet(requester.CancelDelegation(b.Context(), d.ID, ""))(b)
		}
		s.RequireNoError(<-loadErr)
		b.ReportMetric(time.Since(appliedAt).Seconds(), "load-s")
		b.ReportMetric(slowest.Seconds()*1000, "other-agent-max-ms")
		b.ReportMetric(float64(verdictCount), "other-agent-verdicts")
	}
}
