//go:build unix

package cluster

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/testing/cluster"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/filesearch"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestErasureNamesWhatIsDownAndCompletesWhenItReturns(t *testing.T) {
	const marker = "secret-4f1c9a7e"
	s := startCluster(t)
	d := s.Delegate(scheduler, assistant, "open_position", `{"count":1}`, func(r *schemas.Request) { r.Task = marker })
	s.completeJob(d)
	_, router := s.findLeaderAndStandby(schemas.ApprovalRouter)
	_, node := s.findLeaderAndStandby(cluster.NATS)
	routerTrail := "trail-" + router.Name
	servertest.WaitUntil(t, "the standby's trail has the content", func() bool {
		return strings.Contains(filesearch.ListPaths(t, s.DataDir, marker), routerTrail)
	})
	expect.Contains(t, filesearch.ListPaths(t, s.DataDir, marker), node.Name+"/")
	s.RequireNoError(router.Stop(proctest.NewWaitContext(t)))
	node.Kill()

	selection := schemas.ErasureSelection{IDs: []string{d.ID}}
	servertest.WaitUntil(t, "the erasure names the standby and the node", func() bool {
		erasure, err := s.cluster.Operator.Erase(t.Context(), selection, "test", time.Second)
		if err != nil {
			t.Logf("erasing: %v", err)
			return false
		}
		expect.Equal(t, "complete while they are down", erasure.IsComplete, false)
		lagging := strings.Join(erasure.LaggingProcesses, "\n")
		return strings.Contains(lagging, router.Name) && strings.Contains(lagging, "NATS node "+node.Name+" is down")
	})
	expect.Contains(t, filesearch.ListPaths(t, s.DataDir, marker), routerTrail)

	s.restoreCluster()
	erasure, err := s.cluster.Operator.Erase(t.Context(), selection, "test", servertest.WaitTimeout)
	s.RequireNoError(err)
	expect.Equal(t, "lagging processes", strings.Join(erasure.LaggingProcesses, "\n"), "")
	expect.Equal(t, "complete", erasure.IsComplete, true)
	expect.Equal(t, "files with the content", filesearch.ListPaths(t, s.DataDir, marker), "")
	js, err := jetstream.New(s.ConnectInternal(natsserver.ServiceUser))
	s.RequireNoError(err)
	events, err := js.Stream(t.Context(), schemas.StreamName)
	s.RequireNoError(err)
	expect.Contains(t, s.ReplayWithStockClient(events), schemas.ContentErased.Type())
	s.completeJob(s.requestPositions("1"))
}
