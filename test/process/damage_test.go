package process

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/proctest"
)

func TestStartAfterKillRepairsChangedByteInStream(t *testing.T) {
	t.Parallel()
	server, e := startSingleProcess(t, t.TempDir())
	requestPositions(e, "1")
	e.CompleteJob(e.TakeJob("HR_assistant"), onePosting)
	before := e.ReadEvents()
	server.Kill()
	path := filepath.Join(e.DataDir, "jetstream/DEVIR/streams/DELEGATION/msgs/1.blk")
	block, err := os.ReadFile(path)
	e.RequireNoError(err)
	block[len(block)/2] ^= 1
	e.RequireNoError(os.WriteFile(path, block, 0o600))
	server.Restart()
	after := e.ReadEvents()
	for index, expected := range before {
		expect.Equal(t, "event", string(after[index].Bytes), string(expected.Bytes))
	}
}

func TestFailedBackupKeepsTheEarlierFile(t *testing.T) {
	t.Parallel()
	_, e := startSingleProcess(t, t.TempDir())
	file := filepath.Join(t.TempDir(), "devir.backup")
	proctest.RunDevir(t, 0, "backup", file, "--data", e.DataDir)
	e.RequireNoError(os.Remove(filepath.Join(e.DataDir, "trail-key.json")))
	expect.Contains(t, proctest.RunDevir(t, 1, "backup", file, "--data", e.DataDir), "no backup was written")
	output := proctest.RunDevir(t, 0, "restore", file, "--data", t.TempDir())
	expect.Contains(t, output, "everyone paused", "devir token revoke", "devir cancel", "devir resume --all")
}
