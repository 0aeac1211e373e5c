//go:build unix

// Package cluster tests three real NATS nodes, with two instances of each service.
// The tests wait on conditions, and only log how long those took.
package cluster

import (
	"testing"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/cluster"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestMain(m *testing.M) {
	proctest.RunTestsInParallel(m, maxClusters)
	for range len(idleClusters) {
		discardCluster(<-idleClusters)
	}
}

const (
	scheduler = "recruitment_scheduler"
	assistant = "HR_assistant"
)

// testCluster is a cluster with the hiring organisation, and its callers.
type testCluster struct {
	*servertest.Env
	cluster *cluster.Cluster
}

func startCluster(t *testing.T) testCluster {
	t.Helper()
	t.Parallel()
	c := acquireCluster(t)
	env := servertest.Attach(t, c.DataDir)
	env.ConnectFunc = func(token string) (*client.Client, error) { return connectClient(t, c.URL, token), nil }
	return testCluster{env, c}
}

// connectClient keeps trying, since a token cannot be checked during an election.
func connectClient(t testing.TB, url, token string) (c *client.Client) {
	t.Helper()
	var err error
	servertest.WaitUntil(t, "the token is let in at "+url, func() bool {
		c, err = client.Connect(client.Config{URL: url, Token: token, Patience: cluster.RetryTimeout})
		return err == nil
	})
	return c
}

// connectToNode connects to one member: to a node over NATS, or to a gateway over HTTP.
func (s testCluster) connectToNode(m *cluster.Member, id string) *client.Client {
	s.T.Helper()
	c := connectClient(s.T, m.URL, s.GetToken(id))
	s.T.Cleanup(c.Close)
	return c
}

func (s testCluster) restoreCluster() {
	s.T.Helper()
	s.RequireNoError(s.cluster.RecoverAll(proctest.NewWaitContext(s.T)))
}

func (s testCluster) findLeaderAndStandby(service schemas.Service) (leader, other *cluster.Member) {
	s.T.Helper()
	leader, other, err := s.cluster.WaitForLeader(proctest.NewWaitContext(s.T), service)
	s.RequireNoError(err)
	return leader, other
}

func (s testCluster) logDuration(what string, do func()) {
	s.T.Helper()
	began := time.Now()
	do()
	s.T.Logf("%s after %s", what, time.Since(began).Round(time.Millisecond))
}

func (s testCluster) waitForLeader(m *cluster.Member) {
	s.T.Helper()
	servertest.WaitUntil(s.T, m.Name+" leads", func() bool { return m.IsLeader(s.T.Context()) })
}

// requestPositions requests count positions. Five or more need approval.
func (s testCluster) requestPositions(count string) *schemas.Delegation {
	s.T.Helper()
	return s.Delegate(scheduler, assistant, "open_position", `{"count":`+count+`}`)
}

// completeJob takes and completes the job of a request for one position.
func (s testCluster) completeJob(d *schemas.Delegation) {
	s.T.Helper()
	s.CompleteJob(s.TakeJob(assistant), `{"postings":["JOB-001"]}`)
	s.WaitForState(d, schemas.Completed)
}
