package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/devir-dev/devir/internal/core/engine"
	"github.com/devir-dev/devir/internal/recovery"
	"github.com/devir-dev/devir/internal/server/eventloop"
	"github.com/devir-dev/devir/schemas"
)

// scrapeTimeout bounds a scrape's wait for the stream, and separately for the event loop. Gauges that time out are omitted.
const scrapeTimeout = 2 * time.Second

// Sources holds the objects from which a process's metrics are read.
type Sources struct {
	Loop     *eventloop.Loop
	Services []schemas.Service
	// GetLastSeq requests the stream's last sequence.
	GetLastSeq func(context.Context) (uint64, error)
	// SlowDownCount returns the number of calls that the gateway rejected with slow_down.
	SlowDownCount func() uint64
	// ListChannels lists the channels on which this process delivers notifications.
	ListChannels func() []schemas.ChannelStatus
	// Recoverer counts the panics that the process has recovered.
	Recoverer *recovery.Recoverer
}

var (
	activeDesc       = prometheus.NewDesc("devir_active", "1 if this process leads the service or serves as a gateway, and otherwise 0.", []string{"part"}, nil)
	streamUpDesc     = prometheus.NewDesc("devir_stream_up", "1 if the stream answered this process, and otherwise 0.", nil, nil)
	lagDesc          = prometheus.NewDesc("devir_lag_events", "Events in the stream that this process has yet to read.", nil, nil)
	queueDepthDesc   = prometheus.NewDesc("devir_queue_depth", "Jobs in all workers' queues.", nil, nil)
	runningJobsDesc  = prometheus.NewDesc("devir_running_jobs", "Jobs that hold a worker's slot.", nil, nil)
	openAsksDesc     = prometheus.NewDesc("devir_open_asks", "Asks that wait for people.", nil, nil)
	oldestAskAgeDesc = prometheus.NewDesc("devir_oldest_ask_age_seconds", "How long the oldest open ask has waited, or 0.", nil, nil)
)

// gaugeCollector reads its gauges at each scrape, so they cost nothing between scrapes.
type gaugeCollector struct{ Sources }

// Describe implements prometheus.Collector.
func (gaugeCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{activeDesc, streamUpDesc, lagDesc, queueDepthDesc, runningJobsDesc, openAsksDesc, oldestAskAgeDesc} {
		out <- desc
	}
}

type gaugeSetter func(desc *prometheus.Desc, value float64, labels ...string)

// Collect implements prometheus.Collector.
func (g gaugeCollector) Collect(out chan<- prometheus.Metric) {
	set := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	isActive := map[schemas.Service]bool{}
	for _, service := range g.Services {
		isActive[service] = g.Loop.InstanceState(service).IsActive()
		set(activeDesc, boolToFloat(isActive[service]), string(service))
	}
	g.collectLag(set)
	if !isActive[schemas.CapacityTracker] && !isActive[schemas.ApprovalRouter] {
		return
	}
	counts, ok := g.readBacklog()
	if ok && isActive[schemas.CapacityTracker] {
		set(queueDepthDesc, float64(counts.queuedJobs))
		set(runningJobsDesc, float64(counts.runningJobs))
	}
	if ok && isActive[schemas.ApprovalRouter] {
		set(openAsksDesc, float64(counts.openAsks))
		set(oldestAskAgeDesc, counts.oldestAskAge.Seconds())
	}
}

func (g gaugeCollector) collectLag(set gaugeSetter) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	lastSeq, err := g.GetLastSeq(ctx)
	set(streamUpDesc, boolToFloat(err == nil))
	if err == nil {
		set(lagDesc, float64(lastSeq-min(lastSeq, g.Loop.Position())))
	}
}

type backlog struct {
	runningJobs, queuedJobs, openAsks int
	oldestAskAge                      time.Duration
}

func (g gaugeCollector) readBacklog() (backlog, bool) {
	result := make(chan backlog, 1)
	// Submit blocks while the event loop's queue is full.
	go g.Loop.Submit(engine.NewStaleReadOp(func(error) { close(result) }, func(tx *engine.ReadTx) {
		counts := backlog{openAsks: tx.State.CountOpenAsks()}
		counts.runningJobs, counts.queuedJobs = tx.State.CountAllJobs()
		if loads := tx.State.ListAskLoads(); len(loads) > 0 {
			counts.oldestAskAge = max(0, tx.Now.Sub(loads[0].Since))
		}
		result <- counts
	}))
	select {
	case counts, ok := <-result:
		return counts, ok
	case <-time.After(scrapeTimeout):
		return backlog{}, false
	}
}

func boolToFloat(value bool) float64 {
	if value {
		return 1
	}
	return 0
}
