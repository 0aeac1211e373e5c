//go:build unix

package cluster

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/devir-dev/devir/examples"
	"github.com/devir-dev/devir/internal/testing/cluster"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/schemas"
)

// maxClusters is how many run at once. Tests mostly wait for timeouts, so it need not match the cores.
const maxClusters = 3

// idleClusters holds the clusters that passing tests have released, since a start takes longer than most tests.
var idleClusters = make(chan *cluster.Cluster, maxClusters)

// acquireCluster gives a test exclusive use of a healthy cluster with no open delegation.
func acquireCluster(t *testing.T) *cluster.Cluster {
	t.Helper()
	c, err := getIdleOrNewCluster(proctest.NewWaitContext(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { releaseCluster(t, c) })
	if err := c.RecoverAll(proctest.NewWaitContext(t)); err != nil {
		t.Fatal(err)
	}
	if _, err := c.Operator.CancelMany(t.Context(), schemas.CancelManyRequest{All: true}); err != nil {
		t.Fatal(err)
	}
	return c
}

func getIdleOrNewCluster(ctx context.Context) (*cluster.Cluster, error) {
	select {
	case c := <-idleClusters:
		return c, nil
	default:
	}
	data, err := os.MkdirTemp("", "devir-cluster-")
	if err != nil {
		return nil, err
	}
	c, err := cluster.Start(ctx, cluster.Config{BinDir: proctest.BinDir, DataDir: data, Org: examples.LoadOrg("hiring"), EnablePartitions: true})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(data))
	}
	return c, nil
}

func releaseCluster(t *testing.T, c *cluster.Cluster) {
	if err := c.CheckCrashes(); err != nil {
		t.Error(err)
	}
	if t.Failed() {
		for _, m := range c.Members {
			t.Logf("%s said:\n%s", m.Name, m.LogTail())
		}
		discardCluster(c)
		return
	}
	select {
	case idleClusters <- c:
	default:
		discardCluster(c)
	}
}

func discardCluster(c *cluster.Cluster) {
	c.Close()
	_ = os.RemoveAll(c.DataDir) // It is in the temporary directory.
}
