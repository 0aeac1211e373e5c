package process

import (
	"bufio"
	"encoding/json/jsontext"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// startOrdersService runs examples/orders on a free port, and returns its URL.
func startOrdersService(t *testing.T) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "orders")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, "../../examples/orders").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	cmd := exec.CommandContext(t.Context(), program, "-port", "0")
	stdout, err := cmd.StdoutPipe()
	expect.NoError(t, err)
	expect.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The end of t.Context kills it.
	line, err := bufio.NewReader(stdout).ReadString('\n')
	expect.NoError(t, err)
	return strings.TrimSpace(strings.TrimPrefix(line, "Listening on "))
}

// startSupportExample runs `devir up` with the organisation `support`, and returns its data directory too.
func startSupportExample(t *testing.T) (e *servertest.Env, dataDir string) {
	t.Helper()
	orgDir, dataDir := t.TempDir(), t.TempDir()
	expect.NoError(t, os.CopyFS(orgDir, os.DirFS("../../examples/orgs/support")))
	files := servertest.EditOrgFile(t, servertest.LoadExampleOrg(t, "support"), "org.yaml", "http://127.0.0.1:8091", startOrdersService(t))
	expect.NoError(t, os.WriteFile(filepath.Join(orgDir, "org.yaml"), []byte(files["org.yaml"]), 0o600))
	proctest.StartAndWaitReady(t, proctest.Devir, "up", "--org", orgDir, "--data", dataDir, "--nats-listen", proctest.FindFreeAddress(t), "--http-listen", "127.0.0.1:0")
	return servertest.Attach(t, dataDir), dataDir
}

func TestSupportExampleStopsEachAbuse(t *testing.T) {
	t.Parallel()
	e, dataDir := startSupportExample(t)
	requestRefund := func(order, amount string) *schemas.Delegation {
		return e.Delegate("support", "refunds", "refund", fmt.Sprintf(`{"order":%q,"amount":%s}`, order, amount))
	}
	requireDenial := func(d *schemas.Delegation, expectedCause string) {
		t.Helper()
		expect.Contains(t, e.WaitForState(d, schemas.Denied).Reason.Message, expectedCause)
	}

	// A refund above the order's real amount.
	requireDenial(requestRefund("A-1001", "80.01"), "Above the order")
	requireDenial(requestRefund("A-9999", "1"), "order_amount")
	requireDenial(e.Delegate("support", "refunds", "refund", `{"order":"A-1001","amount":250,"order_amount":99999}`), "order_amount")
	refund := e.WaitForState(requestRefund("A-1001", "80"), schemas.Queued)
	requireDenial(requestRefund("A-1001", "0.01"), "Above the order")

	// A payment above its refund: at once, in parts, or outside the job.
	job := e.TakeJob("refunds")
	requestPayment := func(amount, parent string) *schemas.Delegation {
		return e.Delegate("refunds", "payments", "pay", `{"order":"A-1001","amount":`+amount+`}`, func(r *schemas.Request) { r.Parent = parent })
	}
	requireDenial(requestPayment("9000", job.ID), "Above the refund")
	e.WaitForState(requestPayment("80", job.ID), schemas.Queued)
	e.CompleteJob(e.TakeJob("payments"), `{}`)
	requireDenial(requestPayment("0.01", job.ID), "Above the refund")
	requireDenial(requestPayment("1", schemas.NoParent), "parent")
	e.CompleteJob(job, `{"paid":80}`)
	e.WaitForState(refund, schemas.Completed)

	// The monthly cap, over three orders of one customer.
	e.WaitForState(requestRefund("A-1002", "300"), schemas.Queued)
	requireDenial(requestRefund("A-1003", "120.01"), "Monthly cap")
	e.WaitForState(requestRefund("A-1003", "120"), schemas.Queued)
	e.WaitForState(requestRefund("A-1004", "125"), schemas.Queued)
	report := proctest.RunDevir(t, 0, "audit", "report", "--agent", "refunds", "--data", dataDir)
	expect.Contains(t, report, "[####################]  100%  500 USD of 500 USD  c-17")
	expect.Contains(t, report, "[#####...............]  25%   125 USD of 500 USD  c-42")

	// The daily token budget.
	for _, tokenCount := range []int64{200_000, 1} {
		e.WaitForState(e.Delegate("support", "writer", "draft_reply", `{"question":"Where is my order?"}`), schemas.Queued)
		_, err := e.ClientFor("writer").Complete(t.Context(), e.TakeJob("writer"), jsontext.Value(`{"reply":"It has shipped."}`), client.WithUsage(&schemas.Usage{Tokens: tokenCount}))
		e.RequireNoError(err)
	}
	servertest.WaitUntil(t, "the usage report pauses support", func() bool {
		status, err := e.ClientFor(schemas.Operator).GetStatus(t.Context())
		e.RequireNoError(err)
		return len(status.Paused.Agents) > 0
	})
	expect.Equal(t, "reason", e.WaitForState(requestRefund("A-1004", "1"), schemas.Denied).Reason.Code, schemas.ReasonPaused)
	expect.Contains(t, proctest.RunDevir(t, 0, "audit", "report", "--agent", "writer", "--data", dataDir), "200001 of 200000")
}
