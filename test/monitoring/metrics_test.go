package monitoring

import (
	"io"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func (i instance) scrapeMetrics(t *testing.T) string {
	t.Helper()
	response, err := http.Get(i.url + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("the scrape gave %s, %v: %s", response.Status, err, text)
	}
	return string(text)
}

// metricValues maps a metric's name and labels, as a scrape writes them, to its value.
type metricValues map[string]float64

func sumSeries(t *testing.T, instances ...instance) metricValues {
	t.Helper()
	total := metricValues{}
	for _, i := range instances {
		for line := range strings.Lines(i.scrapeMetrics(t)) {
			if name, text, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(name, "devir_") {
				value, err := strconv.ParseFloat(text, 64)
				if err != nil {
					t.Fatal(err)
				}
				total[name] += value
			}
		}
	}
	return total
}

// requireTotals waits until the instances together show expected.
func requireTotals(t *testing.T, expected metricValues, instances ...instance) {
	t.Helper()
	var got metricValues
	defer func() {
		if t.Failed() {
			t.Logf("got  %v\nexpected %v", got, expected)
		}
	}()
	servertest.WaitUntil(t, "the metrics add up", func() bool {
		got = sumSeries(t, instances...)
		maps.DeleteFunc(got, func(name string, _ float64) bool { _, isExpected := expected[name]; return !isExpected })
		return maps.Equal(got, expected)
	})
}

// runMixedWorkload completes one delegation and has two refused. It leaves one running, two queued and two asks open.
func runMixedWorkload(e *servertest.Env) {
	requestPositions(e, "1")
	e.WaitForState(e.CompleteJob(e.TakeJob(assistant), posting), schemas.Completed)
	e.WaitForState(e.Delegate(scheduler, assistant, "open_position", `{}`), schemas.Denied)
	e.WaitForState(e.Delegate(scheduler, marker, marker, `{}`), schemas.Denied)
	for range 3 {
		e.WaitForState(requestPositions(e, "1"), schemas.Queued)
	}
	e.TakeJob(assistant)
	for range 2 {
		e.WaitForAsk("hr_manager", requestPositions(e, "5"))
	}
}

var (
	mixedGauges = metricValues{"devir_queue_depth": 2, "devir_running_jobs": 1, "devir_open_asks": 2, "devir_lag_events": 0}
	mixedCounts = metricValues{
		`devir_verdicts_total{verdict="allow"}`:                4,
		`devir_verdicts_total{verdict="approve"}`:              2,
		`devir_verdicts_total{verdict="deny"}`:                 1,
		`devir_verdicts_total{verdict="invalid"}`:              1,
		`devir_outcomes_total{state="completed"}`:              1,
		`devir_outcomes_total{state="denied"}`:                 2,
		`devir_stage_duration_seconds_count{stage="judging"}`:  8,
		`devir_stage_duration_seconds_count{stage="queued"}`:   2,
		`devir_stage_duration_seconds_count{stage="running"}`:  1,
		`devir_stage_duration_seconds_count{stage="checking"}`: 1,
	}
)

func TestMetricsHoldNoIDsAndCountNoReplay(t *testing.T) {
	t.Parallel()
	server, e := startSingleProcess(t)
	startedAt := time.Now()
	runMixedWorkload(e)
	requireTotals(t, mixedCounts, server)
	requireTotals(t, mixedGauges, server)
	requireTotals(t, metricValues{"devir_events_stored_total": float64(len(e.ReadEvents()))}, server)
	got := sumSeries(t, server)
	for _, name := range []string{"devir_oldest_ask_age_seconds", `devir_stage_duration_seconds_sum{stage="running"}`} {
		if got[name] <= 0 || got[name] > time.Since(startedAt).Seconds() {
			t.Errorf("%s is %v", name, got[name])
		}
	}
	expect.NotContains(t, server.scrapeMetrics(t), marker, scheduler, assistant, "hr_manager", "open_position")

	server.Kill()
	e.RequireNoError(os.Remove(e.DataDir + "/checkpoint-all.db"))
	server.Process = server.Restart()
	requireTotals(t, mixedGauges, server)
	got = sumSeries(t, server)
	for name := range mixedCounts {
		if got[name] != 0 {
			t.Errorf("after a replay %s is %v", name, got[name])
		}
	}
}

func TestMetricsCountNothingTwiceAcrossInstances(t *testing.T) {
	t.Parallel()
	instances, e := startServicePairs(t)
	e.ApplyOrg(servertest.LoadExampleOrg(t, "hiring"))
	runMixedWorkload(e)
	all := slices.Concat(slices.Collect(maps.Values(instances))...)
	requireTotals(t, mixedGauges, all...)
	requireTotals(t, mixedCounts, all...)
	requireTotals(t, metricValues{`devir_active{part="gateway"}`: 2, `devir_active{part="policy-checker"}`: 1, "devir_stream_up": 10}, all...)

	instances[schemas.PolicyChecker][0].Kill()
	e.WaitForState(requestPositions(e, "1"), schemas.Queued)
	requireTotals(t, metricValues{`devir_active{part="policy-checker"}`: 1, `devir_verdicts_total{verdict="allow"}`: 1}, instances[schemas.PolicyChecker][1])
}

func TestSlowDownsAreCounted(t *testing.T) {
	t.Parallel()
	server, e := startSingleProcess(t, "--limit-rate", "5")
	conn, refused := e.ConnectNATS(e.GetToken(scheduler)), 0.0
	servertest.WaitUntil(t, "three calls are refused", func() bool {
		reply, err := conn.Request(schemas.VerbSelf.Subject(scheduler), nil, time.Minute)
		e.RequireNoError(err)
		if strings.Contains(string(reply.Data), string(schemas.CodeSlowDown)) {
			refused++
		}
		return refused == 3
	})
	requireTotals(t, metricValues{"devir_slow_down_total": refused, `devir_panics_total{component="call"}`: 0}, server)
}

func TestAlertsAndDocsNameRealMetrics(t *testing.T) {
	t.Parallel()
	server, e := startSingleProcess(t)
	scraped, metric := server.scrapeMetrics(t), regexp.MustCompile(`devir_\w+(\{\w+="[^"]*"\})?`)
	for _, file := range []string{"../../deploy/alerts.yml", "../../docs/monitoring.md"} {
		text, err := os.ReadFile(file)
		e.RequireNoError(err)
		requireMatch(t, string(text), metric.String())
		for _, name := range metric.FindAllString(string(text), -1) {
			requireMatch(t, scraped, `(?m)^(# TYPE )?`+regexp.QuoteMeta(name)+`[ {]`)
		}
	}
}
