package scenario

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/filesearch"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestRetentionLeavesNoContentInAnyBlockOfTheStreamOrTheMirror(t *testing.T) {
	const expiredMarker, keptMarker = "secret-4f1c9a7e", "other-83d2b6c0"
	files := newOrgFiles(newWorkerPolicy(""))
	files["org.yaml"] += "\nretention: {content: 10 days}\n"
	e := startServer(t, files)
	token, err := e.ClientFor("chief").IssueReplayToken(t.Context(), "auditor1")
	e.RequireNoError(err)
	auditor, err := client.Connect(client.Config{URL: e.URL, Token: token.Text})
	e.RequireNoError(err)
	defer auditor.Close()
	mirror, err := auditor.OpenStream(t.Context())
	e.RequireNoError(err)

	// The expired results fill one block file of 4 MiB, and share the second with the kept delegation.
	for index := range 24 {
		d := submitRequest(e, fmt.Sprint(index))
		e.CompleteJob(e.TakeJob("b"), `{"out":"`+strings.Repeat("x", 200<<10)+expiredMarker+`"}`)
		e.WaitForState(d, schemas.Completed)
	}
	e.AdvanceClock(time.Now().AddDate(0, 0, 6))
	completeWithMarker(e, keptMarker)
	storeDirectory := filepath.Join(e.DataDir, "jetstream")
	servertest.WaitUntil(t, "the mirror has stored the kept delegation", func() bool {
		return strings.Contains(filesearch.ListPaths(t, storeDirectory, keptMarker), "REPLAY/streams/DELEGATION/msgs/2.blk")
	})
	expect.Contains(t, filesearch.ListPaths(t, storeDirectory, expiredMarker),
		"DEVIR/streams/DELEGATION/msgs/1.blk", "DEVIR/streams/DELEGATION/msgs/2.blk",
		"REPLAY/streams/DELEGATION/msgs/1.blk", "REPLAY/streams/DELEGATION/msgs/2.blk")

	e.AdvanceClock(time.Now().AddDate(0, 0, 11))
	servertest.WaitUntil(t, "no file holds the expired content", func() bool { return filesearch.ListPaths(t, e.DataDir, expiredMarker) == "" })
	expect.Contains(t, filesearch.ListPaths(t, storeDirectory, keptMarker), "DEVIR/streams/DELEGATION", "REPLAY/streams/DELEGATION")
	expect.Contains(t, e.ReplayWithStockClient(mirror), keptMarker)
}
