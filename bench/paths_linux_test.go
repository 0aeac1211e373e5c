package bench

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/cli/loadgen"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/testing/cluster"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

const (
	workerPolicy = "agents/worker/policy.md"
	longWait     = schemas.Duration(25 * time.Second)
)

// path is one kind of delegation to measure.
type path struct {
	name string
	// rule is added to the workers' policy.
	rule string
	// size is that of an input, and defaults to loadgen.InputSize.
	size int
	// depth is the length of a chain of workers, and width the number of workers among which requests are spread.
	depth, width int
	cluster      bool
}

var paths = []path{
	{name: "plain"},
	{name: "approval", rule: "always | approve: manager"},
	{name: "review", rule: "always | review: manager"},
	{name: "totals", rule: "`total(price, 1 day, vendor) > 900000000 USD` | deny"},
	{name: "chain-of-5", depth: 5},
	{name: "100kB", size: 100_000},
	{name: "1000-agents", width: 1000},
	{name: "cluster", cluster: true},
}

func (p path) listWorkers() (ids []string) {
	for i := range max(1, p.depth, p.width) {
		ids = append(ids, fmt.Sprint("w", i))
	}
	return ids
}

func (p path) buildOrg(capacity int) policy.Files {
	files, ids := loadgen.BuildOrg(capacity), p.listWorkers()
	text := files[workerPolicy]
	delete(files, workerPolicy)
	if p.rule != "" {
		text += "| Added | order | " + p.rule + " |\n"
	}
	chart := "people:\n  manager: {}\nagents:\n  requester: {responsible_id: manager, delegates_to: [" + strings.Join(ids, ", ") + "]}\n"
	for i, id := range ids {
		next := ""
		if i+1 < p.depth {
			next = ids[i+1]
		}
		chart += fmt.Sprintf("  %s: {responsible_id: manager, delegates_to: [%s]}\n", id, next)
		files["agents/"+id+"/policy.md"] = text
	}
	files["org.yaml"] = chart
	return files
}

// newInputGenerator returns inputs that, unlike those of `devir bench`, all differ, with quotes, line ends and several scripts.
func newInputGenerator(size int) (all []jsontext.Value) {
	random, words := rand.New(rand.NewPCG(1, 2)), []string{"sipariş ", "order ", `\"urgent\" `, `\n`, "注文 ", "<b> ", "2027-01-31 ", "🙂"}
	for range 500 {
		text := fmt.Appendf(nil, `{"vendor":"shop%d.example","price":%d.%02d,"quantity":%d,"note":"`,
			random.IntN(300), random.IntN(90), random.IntN(100), 1+random.IntN(9))
		for len(text) < size {
			text = append(text, words[random.IntN(len(words))]...)
		}
		all = append(all, append(text, `"}`...))
	}
	return all
}

// completeJob approves each ask about d, and returns once d has completed.
func completeJob(ctx context.Context, requester, manager *client.Client, d *schemas.Delegation, err error) error {
	for err == nil && !d.State.IsFinal() {
		if len(d.WaitingFor) > 0 {
			if _, err = manager.Reply(ctx, schemas.Reply{Ask: d.Waiting.Ask, Decision: schemas.Approve}); err != nil {
				return err
			}
			manager = nil
		}
		if manager == nil {
			d, err = requester.Wait(ctx, d.ID)
		} else {
			d, err = requester.WaitChange(ctx, d)
		}
	}
	if err == nil && d.State != schemas.Completed {
		return fmt.Errorf("delegation %s ended as %s: %v", d.ID, d.State, d.Reason)
	}
	return err
}

// serveWorkers starts p's workers, and returns one whole delegation as an operation.
func (p path) serveWorkers(b *testing.B, e *servertest.Env, inFlight int) func(context.Context) error {
	ids := p.listWorkers()
	for i, id := range ids {
		handler := func(context.Context, *client.Job) (any, error) { return jsontext.Value(`{"placed":true}`), nil }
		if me, last := e.ClientFor(id), handler; i+1 < p.depth {
			handler = func(ctx context.Context, job *client.Job) (any, error) {
				d, err := me.Delegate(ctx, schemas.Request{To: ids[i+1], Skill: job.Skill, Input: job.Input, Wait: longWait})
				if err := completeJob(ctx, me, nil, d, err); err != nil {
					return nil, err
				}
				return last(ctx, job)
			}
		}
		if p.width > 0 {
			b.Cleanup(startWorker(e, id, 1+inFlight/(i+1), handler))
		} else {
			b.Cleanup(startWorker(e, id, inFlight, handler))
		}
	}
	var manager *client.Client
	wait := longWait
	if strings.Contains(p.rule, "manager") {
		manager, wait = e.ClientFor("manager"), 0
	}
	requester, all := e.ClientFor("requester"), newInputGenerator(max(p.size, loadgen.InputSize))
	return func(ctx context.Context) error {
		// The cube sends a tenth of the work to the first of 1,000 workers, and half to the first eighth.
		u := rand.Float64()
		d, err := requester.Delegate(ctx, schemas.Request{To: ids[int(u*u*u*float64(p.width))], Skill: "order", Input: all[rand.IntN(len(all))], Wait: wait})
		return completeJob(ctx, requester, manager, d, err)
	}
}

func (p path) startWorkload(b *testing.B, inFlight int) func(context.Context) error {
	if !p.cluster {
		return p.serveWorkers(b, startServer(b, p.buildOrg(inFlight)).Env, inFlight)
	}
	c := mustGet(cluster.Start(b.Context(), cluster.Config{BinDir: proctest.BinDir, DataDir: b.TempDir(), Org: p.buildOrg(inFlight)}))(b)
	b.Cleanup(c.Close)
	return p.serveWorkers(b, servertest.Attach(b, c.DataDir), inFlight)
}

// BenchmarkPaths times each path through the real binary.
func BenchmarkPaths(b *testing.B) {
	buildPrograms(b)
	for _, p := range paths {
		for _, inFlight := range []int{1, 256} {
			b.Run(fmt.Sprint(p.name, "/", inFlight), func(b *testing.B) {
				operation := p.startWorkload(b, inFlight)
				for b.Loop() {
					reportResult(b, mustGet(loadgen.Run(b.Context(), inFlight, *duration, operation))(b))
				}
			})
		}
	}
}

// BenchmarkArrivals times the plain path when requests come at a fixed rate, whatever became of earlier ones.
func BenchmarkArrivals(b *testing.B) {
	buildPrograms(b)
	for _, rate := range []int{100, 500, 1000} {
		b.Run(fmt.Sprint(rate), func(b *testing.B) {
			operation := path{}.startWorkload(b, 1024)
			for b.Loop() {
				reportResult(b, mustGet(loadgen.RunAtRate(b.Context(), rate, 2**duration, operation))(b))
			}
		})
	}
}
