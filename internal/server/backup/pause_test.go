package backup

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/storage/checkpoint"
	"github.com/devir-dev/devir/internal/storage/segment"
	"github.com/devir-dev/devir/internal/storage/stream"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/schemas"
)

func TestPauseEventsExcludeTimeSinceBackupFromLeasesAndQueues(t *testing.T) {
	checkpointStore, err := checkpoint.Open(filepath.Join(t.TempDir(), "checkpoint.db"))
	expect.NoError(t, err)
	defer checkpointStore.Close()
	trail, err := segment.Open(t.TempDir(), segment.Options{})
	expect.NoError(t, err)
	defer trail.Close()
	replay, err := newReplayer(checkpointStore, trail)
	expect.NoError(t, err)
	backupTime := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	event, err := (&schemas.Event{
		ID: "1", Source: schemas.Gateway, Kind: schemas.PauseStarted, Time: backupTime, Data: &schemas.PauseData{Agent: "other"},
	}).Encode()
	expect.NoError(t, err)
	records := stream.ConvertToRecords(func(visit func(uint64, []byte) error) error { return visit(1, event) })
	expect.NoError(t, records(replay.applyRecord))

	restoreTime := backupTime.AddDate(0, 1, 0)
	_, _, err = replay.buildPauseEvents(restoreTime)
	expect.NoError(t, err)
	globalState := replay.state.Global()
	expect.Equal(t, "paused", globalState.IsPaused("payer"), true)
	expect.Equal(t, "the lease clock", globalState.ExcludeDowntime(restoreTime), backupTime)
	expect.Equal(t, "the queue clock, a day later", globalState.ToQueueTime("payer", restoreTime.AddDate(0, 0, 1)), backupTime)
}
