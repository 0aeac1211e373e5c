package bench

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/devir-dev/devir/internal/cli/loadgen"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// BenchmarkApply puts 1,000 agents with 20 rules each in force on a running server, until a request is evaluated by them.
func BenchmarkApply(b *testing.B) {
	files := loadgen.BuildOrg(1)
	e := servertest.New(b, files)
	for round := 0; b.Loop(); round++ {
		large := loadgen.BuildOrg(1)
		for i := range 1000 {
			large["org.yaml"] += fmt.Sprintf("  agent%d: {responsible_id: manager}\n", i)
			large[fmt.Sprintf("agents/agent%d/policy.md", i)] = strings.ReplaceAll(files["agents/worker/policy.md"], "> ", fmt.Sprintf("> %d", round*1000+i+1))
		}
		e.ApplyOrg(large)
		e.Delegate("requester", "worker", "order", string(loadgen.BuildInput(loadgen.InputSize)))
	}
}

// BenchmarkFlood times one caller's requests alone, and while another sends
// 30,000 a second without waiting for any answer.
func BenchmarkFlood(b *testing.B) {
	e := servertest.New(b, loadgen.BuildOrg(1))
	calm, flooder := e.ClientFor("manager"), e.ConnectNATS(e.GetToken("requester"))
	request := schemas.Request{To: "worker", Skill: "order", Input: loadgen.BuildInput(loadgen.InputSize)}
	measure := func() loadgen.Result {
		return mustGet(loadgen.Run(b.Context(), 1, *duration, func(ctx context.Context) error {
			_, err := calm.Delegate(ctx, request)
			return err
		}))(b)
	}
	for b.Loop() {
		b.ReportMetric(measure().MedianMS, "alone-median-ms")
		ctx, stop := context.WithTimeout(b.Context(), 2**duration)
		var flooding errgroup.Group
		flooding.Go(func() error { return sendFlood(ctx, flooder, 30, request.Input) })
		flooded := measure()
		stop()
		mustGet(0, flooding.Wait())(b)
		b.ReportMetric(flooded.MedianMS, "flooded-median-ms")
		b.ReportMetric(flooded.P99MS, "flooded-p99-ms")
	}
}

// sendFlood sends the given number of requests each millisecond, as requester, until ctx ends.
func sendFlood(ctx context.Context, conn *nats.Conn, each int, input []byte) (err error) {
	for sent, tick := 0, time.Tick(time.Millisecond); ctx.Err() == nil && err == nil; sent++ {
		if sent%each == 0 {
			<-tick
		}
		err = conn.PublishRequest(schemas.VerbRequest.Subject("requester"), "_INBOX_requester.flood", fmt.Appendf(nil,
			`{"specversion":"1.0","id":"%d","source":"flood","type":%q,"data":{"to":"worker","skill":"order","input":%s}}`,
			sent, schemas.VerbRequest.Type(), input))
	}
	return err
}
