package scenario

import (
	"archive/zip"
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

var shouldWriteFormat2 = flag.Bool("write-format2", false, "rewrite testdata/format2.*, which is allowed only until format 2 is released")

// erasedResult is the result of the delegation that is erased.
const erasedResult = `{"out":"marker-of-erased-content"}`

// submitWithKey is submitRequest with n as the idempotency key, so that a repeated call returns the stored delegation.
func submitWithKey(e *servertest.Env, n string) *schemas.Delegation {
	d, err := e.ClientFor("a").Delegate(e.T.Context(), schemas.Request{To: "b", Skill: "work", Input: []byte(`{"n":` + n + `}`)}, client.Key(n))
	e.RequireNoError(err)
	return d
}

func eraseDelegation(e *servertest.Env, d *schemas.Delegation) {
	erasure, err := e.ClientFor(schemas.Operator).Erase(e.T.Context(), schemas.ErasureSelection{IDs: []string{d.ID}}, "test", servertest.WaitTimeout)
	e.RequireNoError(err)
	expect.Equal(e.T, "the erasure is complete", erasure.IsComplete, true)
}

// writeFormat2Fixture writes a stopped server's data directory without its secrets. Its sealed segment has the completed
// request 1 and the erased request 9, and its active segment request 4, whose ask is open. The checkpoint predates the erasure.
func writeFormat2Fixture(t *testing.T) {
	e := servertest.New(t, newOrgFiles(newWorkerPolicy("approval_timeout: 3650 days", "total(n, ever) > 20 | deny", "n == 4 | approve: legal")))
	submitWithKey(e, "1")
	e.CompleteJob(e.TakeJob("b"), `{"out":"one"}`)
	erased := submitWithKey(e, "9")
	e.CompleteJob(e.TakeJob("b"), erasedResult)
	keyText, checkpointText := signCheckpoint(e)
	eraseDelegation(e, erased)
	e.WaitForAsk("legal", submitWithKey(e, "4"))
	e.Stop()
	for _, name := range []string{"secrets.json", "reserve"} {
		e.RequireNoError(os.Remove(filepath.Join(e.DataDir, name)))
	}
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	e.RequireNoError(archive.AddFS(os.DirFS(e.DataDir)))
	e.RequireNoError(archive.Close())
	for extension, data := range map[string]string{"zip": content.String(), "key": keyText + "\n", "checkpoint": checkpointText} {
		e.RequireNoError(os.WriteFile("testdata/format2."+extension, []byte(data), 0o600))
	}
}

func TestFormat2OpensAndItsDelegationsFinish(t *testing.T) {
	if *shouldWriteFormat2 {
		writeFormat2Fixture(t)
	}
	for name, deleted := range map[string][]string{"whole": nil, "from the trail alone": {"checkpoint-all.db", "jetstream"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dataDir := extractArchive(t, "testdata/format2.zip", deleted)
			sealed, err := filepath.Glob(filepath.Join(dataDir, "trail-all", "*.seg"))
			expect.NoError(t, err)
			expect.Equal(t, "the sealed segments", len(sealed), 1)

			e := servertest.Open(t, nil, dataDir)
			expect.Equal(t, "the old result", string(submitWithKey(e, "1").Result), `{"out":"one"}`)
			expect.Equal(t, "request 9 is erased", submitWithKey(e, "9").Erased, true)
			// Only with the erased request's 9 does the total pass 20.
			requireFinalState(e, submitRequest(e, "7"), schemas.Denied, schemas.ReasonRule)
			asked := submitWithKey(e, "4")
			e.ApproveAsk("legal", asked)
			completeNextJob(e)
			e.WaitForState(asked, schemas.Completed)
			expect.NotContains(t, requireExtendsCheckpoint(e, readTestdata(e, "format2.key"), readTestdata(e, "format2.checkpoint")), erasedResult)
		})
	}
}
