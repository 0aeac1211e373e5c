package scenario

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/devir-dev/devir/internal/server/app"
	"github.com/devir-dev/devir/internal/storage/segment"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
)

const sectorSize = 512

// diskImage is the trail and the stream of a running server at one moment.
type diskImage struct {
	// synced and written hold each file of the trail as of its last sync and of its last write, by name.
	synced, written map[string][]byte
	streamBlock     []byte
	acknowledgedSeq uint64
}

// recordingFS takes a diskImage before each write and sync of the trail. Package segment tests the loss of directory entries.
type recordingFS struct {
	segment.OSFS
	t       *testing.T
	dataDir string
	// ignoresSync makes no write to an active segment durable.
	ignoresSync bool

	mu     sync.Mutex
	synced map[string][]byte
	images []diskImage
}

type recordedFile struct {
	segment.File
	fs   *recordingFS
	path string
}

func (r *recordingFS) OpenFile(path string, flag int) (segment.File, error) {
	file, err := r.OSFS.OpenFile(path, flag)
	return recordedFile{file, r, path}, err
}

func (r *recordingFS) Rename(oldPath, newPath string) error {
	defer r.lockAndRecord()()
	r.synced[filepath.Base(newPath)] = r.synced[filepath.Base(oldPath)]
	delete(r.synced, filepath.Base(oldPath))
	return os.Rename(oldPath, newPath)
}

func (r *recordingFS) Remove(path string) error {
	defer r.lockAndRecord()()
	return os.Remove(path)
}

func (f recordedFile) WriteAt(data []byte, offset int64) (int, error) {
	defer f.fs.lockAndRecord()()
	return f.File.WriteAt(data, offset)
}

func (f recordedFile) SyncData() error {
	defer f.fs.lockAndRecord()()
	if !f.fs.ignoresSync || filepath.Ext(f.path) != ".wal" {
		f.fs.synced[filepath.Base(f.path)] = readFile(f.fs.t, f.path)
	}
	return nil
}

func (r *recordingFS) lockAndRecord() (unlock func()) {
	r.mu.Lock()
	image := diskImage{synced: map[string][]byte{}, written: readTrailFiles(r.t, r.dataDir)}
	for name := range image.written {
		image.synced[name] = r.synced[name]
	}
	image.streamBlock = readFile(r.t, filepath.Join(r.dataDir, firstStreamBlock))
	// The watermark is written before any reply.
	image.acknowledgedSeq = binary.BigEndian.Uint64(readFile(r.t, filepath.Join(r.dataDir, "watermark-all")))
	r.images = append(r.images, image)
	return r.mu.Unlock
}

// readTrailFiles returns the segment files of `devir up`, by name.
func readTrailFiles(t *testing.T, dataDir string) map[string][]byte {
	paths, err := filepath.Glob(filepath.Join(dataDir, trailFiles))
	expect.NoError(t, err)
	files := map[string][]byte{}
	for _, path := range paths {
		files[filepath.Base(path)] = readFile(t, path)
	}
	return files
}

// recordedRun is the images of one run of a server.
type recordedRun struct {
	// baseDir is the data directory before the run. Its checkpoint and its watermark stand for those after a power failure.
	baseDir string
	images  []diskImage
	events  []string
}

func recordRun(t *testing.T, ignoresSync bool) recordedRun {
	e := startServer(t, newOrgFiles(newWorkerPolicy("")))
	e.Stop()
	run := recordedRun{baseDir: copyDataDir(t, e.DataDir)}
	fs := &recordingFS{t: t, dataDir: e.DataDir, ignoresSync: ignoresSync, synced: readTrailFiles(t, e.DataDir)}
	server, err := app.StartAll(t.Context(), app.Config{
		DataDir: e.DataDir, NATSListen: "127.0.0.1:0", TrailOptions: segment.Options{FS: fs, SegmentBytes: 12 << 10},
	})
	expect.NoError(t, err)
	attached := servertest.Attach(t, e.DataDir)
	submitRequest(attached, "1")
	completeNextJob(attached)
	run.events = readStreamEvents(attached)
	attached.CloseClients()
	expect.NoError(t, server.Close())
	run.images = fs.images
	return run
}

// startAfterPowerLoss starts a server on what remains of image, and returns the number of acknowledged events that it lacks.
// Each unsynced sector of the trail survives with the probability trailShare, and streamShare of the stream's new bytes do.
func (r recordedRun) startAfterPowerLoss(t *testing.T, image diskImage, trailShare, streamShare float64) (lostCount int) {
	dataDir, random := copyDataDir(t, r.baseDir), rand.New(rand.NewPCG(image.acknowledgedSeq, 1))
	for name := range readTrailFiles(t, dataDir) {
		expect.NoError(t, os.Remove(filepath.Join(dataDir, trailDir, name)))
	}
	for name, written := range image.written {
		data := slices.Clone(image.synced[name])
		for offset := 0; offset+sectorSize <= len(written); offset += sectorSize {
			if random.Float64() < trailShare {
				data = append(data, make([]byte, max(0, offset+sectorSize-len(data)))...)
				copy(data[offset:], written[offset:offset+sectorSize])
			}
		}
		expect.NoError(t, os.WriteFile(filepath.Join(dataDir, trailDir, name), data, 0o600))
	}
	blockPath := filepath.Join(dataDir, firstStreamBlock)
	baseSize := len(readFile(t, blockPath))
	expect.NoError(t, os.WriteFile(blockPath, image.streamBlock[:baseSize+int(streamShare*float64(len(image.streamBlock)-baseSize))], 0o600))

	events := startAndCompareCopies(t, dataDir)
	for index, expected := range r.events[:image.acknowledgedSeq] {
		if index >= len(events) || events[index] != expected {
			lostCount++
		}
	}
	return lostCount
}

func TestPowerLossAtEveryWriteLosesNoAcknowledgedEvent(t *testing.T) {
	run := recordRun(t, false)
	expect.Equal(t, "a segment was sealed", slices.ContainsFunc(run.images, func(image diskImage) bool {
		return image.written["00000000000000000001.seg"] != nil
	}), true)
	for index, image := range run.images {
		// The first pair loses all that was not synced. The second varies, so that each kind of write meets each share.
		pairs := [][2]float64{{0, 0}, {float64(1+index%2) / 2, float64(index%5) / 4}}
		if testing.Short() {
			pairs = pairs[index%2:][:1]
		}
		for _, shares := range pairs {
			t.Run(fmt.Sprint("write ", index, " keeps ", shares), func(t *testing.T) {
				expect.Equal(t, "lost events", run.startAfterPowerLoss(t, image, shares[0], shares[1]), 0)
			})
		}
	}
}

func TestPowerLossWithoutSyncLosesAcknowledgedEvents(t *testing.T) {
	run := recordRun(t, true)
	// The first commit of the run is acknowledged before any segment is full.
	index := slices.IndexFunc(run.images, func(image diskImage) bool { return image.acknowledgedSeq > run.images[0].acknowledgedSeq })
	expect.Equal(t, "events are lost", run.startAfterPowerLoss(t, run.images[index], 0, 0) > 0, true)
}
