package scenario

import (
	"archive/zip"
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/storage/trail"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// format1.zip is a data directory that the first release of format 1 wrote, without its secrets.json. Never regenerate it.
// Agent a's token is "a.format1", and each of its requests to b has its n as key. b has one slot, and the rules
// `total(n, ever) > 20 | deny`, `n == 4 | approve: legal` and `n == 5 | review: legal`.
var format1States = map[string]schemas.State{
	"1": schemas.Completed, "21": schemas.Denied, "5": schemas.InReview, "3": schemas.Stuck,
	"2": schemas.Running, "4": schemas.AwaitingApproval, "0": schemas.Queued,
}

func TestFormat1OpensAndItsDelegationsFinish(t *testing.T) {
	for name, deleted := range map[string][]string{"whole": nil, "from the stream alone": {"checkpoint-all.db", "trail.db"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := servertest.Open(t, nil, extractArchive(t, "testdata/format1.zip", deleted))
			a, err := client.Connect(client.Config{URL: e.URL, Token: "a.format1"})
			e.RequireNoError(err)
			defer a.Close()
			stored := map[string]*schemas.Delegation{}
			for n, state := range format1States {
				// A retry finds each by its key.
				stored[n], err = a.Delegate(t.Context(), schemas.Request{To: "b", Skill: "work", Input: []byte(`{"n":` + n + `}`)}, client.Key(n))
				e.RequireNoError(err)
				expect.Equal(t, "the state of "+n, stored[n].State, state)
			}
			expect.Equal(t, "the old result", string(stored["1"].Result), `{"out":"one"}`)
			requireFinalState(e, submitRequest(e, "6"), schemas.Denied, schemas.ReasonRule)

			e.CompleteJob(stored["2"], `{}`)
			for _, n := range []string{"3", "4", "5"} {
				e.ApproveAsk(stored[n].WaitingFor[0], stored[n])
			}
			for range 3 {
				completeNextJob(e)
			}
			for _, n := range []string{"0", "2", "3", "4", "5"} {
				e.WaitForState(stored[n], schemas.Completed)
			}
			requireExtendsFormat1(e)
		})
	}
}

func extractArchive(t *testing.T, file string, deleted []string) string {
	dataDir := t.TempDir()
	archive, err := zip.OpenReader(file)
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	err = os.CopyFS(dataDir, archive)
	for _, name := range deleted {
		err = cmp.Or(err, os.RemoveAll(filepath.Join(dataDir, name)))
	}
	if err != nil {
		t.Fatal(err)
	}
	return dataDir
}

// requireExtendsFormat1 verifies the current trail against the signed checkpoint and the key that were exported from format1.zip.
func requireExtendsFormat1(e *servertest.Env) {
	requireExtendsCheckpoint(e, readTestdata(e, "format1.key"), readTestdata(e, "format1.checkpoint"))
}

// requireExtendsCheckpoint exports the whole trail, verifies it against a signed checkpoint, and returns the export.
func requireExtendsCheckpoint(e *servertest.Env, keyText, checkpointText string) string {
	keys, err := trail.ParseKeys(keyText)
	e.RequireNoError(err)
	kept, err := trail.ParseCheckpoint(checkpointText)
	e.RequireNoError(err)
	var export bytes.Buffer
	e.RequireNoError(e.ClientFor("auditor1").ExportTrail(e.T.Context(), &export, schemas.ExportRequest{}, func(int64, int64) {}))
	_, err = trail.VerifyExport(bytes.NewReader(export.Bytes()), keys, []trail.Checkpoint{kept})
	e.RequireNoError(err)
	return export.String()
}

// signCheckpoint returns the texts of the signing key and of a new checkpoint.
func signCheckpoint(e *servertest.Env) (keyText, checkpointText string) {
	key, err := e.ClientFor("auditor1").GetSigningKey(e.T.Context())
	e.RequireNoError(err)
	checkpoint, err := e.ClientFor("auditor1").GetCheckpoint(e.T.Context(), schemas.CheckpointRequest{})
	e.RequireNoError(err)
	return key.Key, checkpoint.Text
}
