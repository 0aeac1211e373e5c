package scenario

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/devir-dev/devir/internal/server/app"
	"github.com/devir-dev/devir/internal/storage/checkpoint"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestStartServiceFailsOnTruncatedExternalStream(t *testing.T) {
	t.Parallel()
	dataDir := t.TempDir()
	var blockSize int
	for range 2 {
		t.Run("run", func(t *testing.T) {
			serveStreamOnly(t, dataDir, 1)
			if block, err := os.ReadFile(filepath.Join(dataDir, firstStreamBlock)); err == nil {
				blockSize = len(block)
			}
			server, err := app.StartService(t.Context(), app.Config{DataDir: dataDir}, schemas.ApprovalRouter, "")
			expect.NoError(t, err)
			expect.NoError(t, server.Close())
		})
	}
	expect.NoError(t, os.Truncate(filepath.Join(dataDir, firstStreamBlock), int64(blockSize)))
	// The trail alone shows the loss.
	expect.NoError(t, removePaths(dataDir, streamIndex, "checkpoint-*", "watermark-*"))
	serveStreamOnly(t, dataDir, 1)
	_, err := app.StartService(t.Context(), app.Config{DataDir: dataDir}, schemas.ApprovalRouter, "")
	expect.Contains(t, fmt.Sprint(err), "the stream is damaged", "the trail has reached")
}

func TestStartFailsUntilDamagedWatermarkIsRemoved(t *testing.T) {
	e, _ := startInFlightWork(t)
	e.Stop()
	path := filepath.Join(e.DataDir, "watermark-all")
	e.RequireNoError(flipBit(path, 7))
	expect.Contains(t, getStartError(t, e.DataDir), "watermark-all is damaged")
	e.RequireNoError(os.Remove(path))
	e.Start()
}

func TestStartFailsOnDamagedCheckpointKeyOrIndex(t *testing.T) {
	e, work := startInFlightWork(t)
	var openKey, closedKey []byte
	for _, s := range e.ReadEvents() {
		switch {
		case s.Event.Delegation == work.queued.ID && s.Event.Kind == schemas.RequestSubmitted:
			openKey = binary.BigEndian.AppendUint64(nil, s.Seq)
		case s.Event.Delegation == work.completed.ID && s.Event.Kind == schemas.ReportFiled:
			closedKey = binary.BigEndian.AppendUint64(nil, s.Seq)
		}
	}
	e.Stop()
	path := filepath.Join(e.DataDir, "checkpoint-all.db")
	original := readFile(t, path)
	// In a bbolt page, a key is directly followed by its value.
	for _, pattern := range [][]byte{[]byte("anchor{"), []byte("world{"), []byte("ids"), openKey, closedKey} {
		changed := bytes.Clone(pattern)
		changed[len(changed)-2] ^= 0x10
		e.RequireNoError(os.WriteFile(path, bytes.ReplaceAll(original, pattern, changed), 0o600))
		expect.Contains(t, getStartError(t, e.DataDir), "checkpoint-all.db is damaged")
	}
}

func TestStartUpgradesFormat1AndRebuildsCheckpoint(t *testing.T) {
	t.Parallel()
	dataDir := extractArchive(t, "testdata/format1.zip", nil)
	isCheckpointOutdated := func() bool {
		checkpoint, err := checkpoint.Open(filepath.Join(dataDir, "checkpoint-all.db"))
		expect.NoError(t, err)
		defer checkpoint.Close()
		meta, err := checkpoint.ReadMeta()
		expect.NoError(t, err)
		return meta.IsOutdated()
	}
	expect.Equal(t, "outdated before the start", isCheckpointOutdated(), true)
	servertest.Open(t, nil, dataDir).Stop()
	expect.Equal(t, "the format", string(readFile(t, filepath.Join(dataDir, datadir.FormatFile))), "2\n")
	expect.Equal(t, "outdated after the start", isCheckpointOutdated(), false)
}
