package scenario

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/filesearch"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// completeWithMarker completes a delegation whose task and result hold marker.
func completeWithMarker(e *servertest.Env, marker string) *schemas.Delegation {
	e.T.Helper()
	d := submitRequest(e, "1", func(r *schemas.Request) { r.Task = marker })
	e.CompleteJob(e.TakeJob("b"), `{"out":"`+marker+`"}`)
	return e.WaitForState(d, schemas.Completed)
}

func TestErasureLeavesNoContentInAnyFile(t *testing.T) {
	const secretMarker, otherMarker = "secret-4f1c9a7e", "other-83d2b6c0"
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	admin := e.ClientFor("chief")
	secret, sealing := completeWithMarker(e, secretMarker), completeWithMarker(e, "sealing")
	completeWithMarker(e, otherMarker)
	eraseDelegation := func(d *schemas.Delegation) {
		erasure, err := admin.Erase(t.Context(), schemas.ErasureSelection{IDs: []string{d.ID}}, "test", servertest.WaitTimeout)
		e.RequireNoError(err)
		expect.Equal(t, "lagging processes", fmt.Sprint(erasure.LaggingProcesses), "[]")
		expect.Equal(t, "complete", erasure.IsComplete, true)
	}
	// This erasure seals the segment, and precedes the mirror.
	eraseDelegation(sealing)
	token, err := admin.IssueReplayToken(t.Context(), "auditor1")
	e.RequireNoError(err)
	auditor, err := client.Connect(client.Config{URL: e.URL, Token: token.Text})
	e.RequireNoError(err)
	defer auditor.Close()
	mirror, err := auditor.OpenStream(t.Context())
	e.RequireNoError(err)
	servertest.WaitUntil(t, "the mirror has stored the content", func() bool {
		return filesearch.ListPaths(t, filepath.Join(e.DataDir, "jetstream", natsserver.ReplayAccount), secretMarker) != ""
	})
	expect.Contains(t, filesearch.ListPaths(t, e.DataDir, secretMarker), "DEVIR/streams/DELEGATION", "REPLAY/streams/DELEGATION", ".seg")

	eraseDelegation(secret)
	expect.Equal(t, "files with the content", filesearch.ListPaths(t, e.DataDir, secretMarker), "")
	status, err := admin.GetStatus(t.Context())
	e.RequireNoError(err)
	expect.Equal(t, "lagging processes in the status", fmt.Sprint(status.Lagging), "[]")
	js, err := jetstream.New(e.ConnectInternal(natsserver.ServiceUser))
	e.RequireNoError(err)
	source, err := js.Stream(t.Context(), schemas.StreamName)
	e.RequireNoError(err)
	for _, events := range []jetstream.Stream{source, mirror} {
		expect.Contains(t, e.ReplayWithStockClient(events), otherMarker, schemas.ContentErased.Type())
	}

	auditor.Close()
	e.Stop()
	for _, directory := range []string{natsserver.ServicesAccount, natsserver.ReplayAccount} {
		e.RequireNoError(os.RemoveAll(filepath.Join(e.DataDir, "jetstream", directory)))
	}
	e.Start()
	expect.Equal(t, "erased, after the stream was rebuilt", e.GetDelegation("a", secret.ID).Erased, true)
	e.Stop()
	expect.Contains(t, filesearch.ListPaths(t, e.DataDir, otherMarker), "DEVIR/streams/DELEGATION", "trail-"+datadir.AllServices)
	expect.Equal(t, "files with the content, after the stream was rebuilt", filesearch.ListPaths(t, e.DataDir, secretMarker), "")
}
