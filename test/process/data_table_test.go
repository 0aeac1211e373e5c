package process

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

const tableOrgYAML = `people:
  head: {}
  ann: {responsible_id: head}
  bob: {responsible_id: head}
agents:
  clerk: {responsible_id: head, delegates_to: [payer]}
  payer: {responsible_id: head}
data:
  customers: {key: id, columns: {credit: money USD, owner: person}}
`

const tablePolicy = `---
capacity: 1
---
| Skill | Who may ask |
|---|---|
| pay | clerk |

| Field | Skill | Type | From |
|---|---|---|---|
| customer | pay | text | request |
| owner | pay | person | = customers[customer].owner |

| Rule | Skill | When | Then |
|---|---|---|---|
| Low credit | pay | customers[customer].credit < 10 USD | approve: owner |
`

func TestLargeTableIsAppliedStoredOnceAndNotExported(t *testing.T) {
	t.Parallel()
	orgDirectory, data := t.TempDir(), t.TempDir()
	writeFile := func(path, text string) {
		path = filepath.Join(orgDirectory, path)
		expect.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		expect.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
	var rows strings.Builder
	rows.WriteString("id;credit;owner\r\n")
	for i := range 100_000 {
		fmt.Fprintf(&rows, "customer-%d;%d,25;ann\r\n", i, i)
	}
	writeFile("org.yaml", tableOrgYAML)
	writeFile("agents/clerk/policy.md", "---\ncapacity: 0\n---\n")
	writeFile("agents/payer/policy.md", tablePolicy)
	writeFile("data/customers.csv", rows.String())
	server := proctest.StartAndWaitReady(t, proctest.Devir, "up", "--org", orgDirectory, "--data", data, "--nats-listen", proctest.FindFreeAddress(t), "--http-listen", "127.0.0.1:0")
	e := servertest.Attach(t, data)
	d := e.Delegate("clerk", "payer", "pay", `{"customer":"customer-7"}`)
	expect.Contains(t, fmt.Sprint(e.WaitForAsk("ann", d).EvaluatedValues), "customers[customer].credit 7.25 USD")

	changedRows := strings.Replace(rows.String(), "customer-7;7,25;ann", "customer-7;7,25;bob", 1)
	writeFile("data/customers.csv", changedRows)
	preview := proctest.RunDevir(t, 0, "apply", orgDirectory, "--dry-run", "--data", data)
	expect.Contains(t, preview, "0 added, 0 removed, 1 changed")
	expect.NotContains(t, preview, "customer-7")
	proctest.RunDevir(t, 0, "apply", orgDirectory, "--data", data)
	e.WaitForAsk("bob", d)

	writeFile("agents/payer/policy.md", tablePolicy+"\nGuidance.\n")
	proctest.RunDevir(t, 0, "apply", orgDirectory, "--data", data)
	var lastApplied *schemas.OrgAppliedData
	for _, stored := range e.ReadEvents() {
		if applied, isApplied := stored.Event.Data.(*schemas.OrgAppliedData); isApplied {
			lastApplied = applied
		}
	}
	expect.Equal(t, "chunks of the version that keeps the table", lastApplied.Chunks, 1)

	server.Kill()
	server.Restart()
	shown, export := filepath.Join(t.TempDir(), "org"), filepath.Join(t.TempDir(), "export")
	proctest.RunDevir(t, 0, "org", "show", "--out", shown, "--data", data)
	table, err := os.ReadFile(filepath.Join(shown, "data/customers.csv"))
	expect.NoError(t, err)
	expect.Equal(t, "the shown table equals the applied one", string(table) == changedRows, true)
	proctest.RunDevir(t, 0, "audit", "export", export, "--no-content", "--data", data)
	exported, err := os.ReadFile(export)
	expect.NoError(t, err)
	expect.Contains(t, string(exported), "org.staged")
	expect.NotContains(t, string(exported), "customer-7", "7.25 USD")
	key := strings.TrimSpace(proctest.RunDevir(t, 0, "audit", "key", "--data", data))
	expect.Contains(t, proctest.RunDevir(t, 0, "audit", "verify", export, "--key", key), "Verified")
}
