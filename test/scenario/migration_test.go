package scenario

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/server/app"
	"github.com/devir-dev/devir/internal/server/migration"
	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/storage/checkpoint"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/storage/eventlog"
	"github.com/devir-dev/devir/internal/storage/stream"
	"github.com/devir-dev/devir/internal/storage/trail"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// These variables make TestMigrationResumesAfterKillAtEachStep the child process.
const (
	dataDirVariable  = "DEVIR_TEST_MIGRATION_DIR"
	killStepVariable = "DEVIR_TEST_MIGRATION_STEP"
)

// mirrorAckedSeq is the last event that the consumer of addFormat1Mirror has acknowledged.
const mirrorAckedSeq = 5

// stepKiller is a slog.Handler that kills its process when the migration logs a step for which remainingSteps is 0.
type stepKiller struct {
	slog.Handler
	remainingSteps *int
}

func (stepKiller) Enabled(context.Context, slog.Level) bool { return true }

func (k stepKiller) Handle(_ context.Context, record slog.Record) error {
	if record.Message != "migrating to format 2" {
		return nil
	}
	*k.remainingSteps--
	if *k.remainingSteps >= 0 {
		return nil
	}
	fmt.Println("killed at:", record)
	self, err := os.FindProcess(os.Getpid())
	if err == nil {
		err = self.Kill()
	}
	if err == nil {
		select {}
	}
	return err
}

func TestMigrationResumesAfterKillAtEachStep(t *testing.T) {
	if dataDir := os.Getenv(dataDirVariable); dataDir != "" {
		step, err := strconv.Atoi(os.Getenv(killStepVariable))
		expect.NoError(t, err)
		server, err := app.StartAll(t.Context(), app.Config{DataDir: dataDir, NATSListen: "127.0.0.1:0", Logger: slog.New(stepKiller{slog.DiscardHandler, &step})})
		expect.NoError(t, err)
		expect.NoError(t, server.Close())
		return
	}
	t.Parallel()
	original := extractArchive(t, "testdata/format1.zip", nil)
	addFormat1Mirror(t, original)
	for step, isKilled := 0, true; isKilled && !t.Failed(); step++ {
		t.Run(strconv.Itoa(step), func(t *testing.T) {
			dataDir := t.TempDir()
			expect.NoError(t, os.CopyFS(dataDir, os.DirFS(original)))
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestMigrationResumesAfterKillAtEachStep$")
			child.Env = append(os.Environ(), dataDirVariable+"="+dataDir, killStepVariable+"="+strconv.Itoa(step))
			output, err := child.CombinedOutput()
			t.Logf("%s", output)
			isKilled = strings.Contains(string(output), "killed at:")
			if !isKilled {
				expect.NoError(t, err)
				expect.Equal(t, "the kills cover the stream and the mirror", step > 12, true)
			}
			requireMigrated(servertest.Open(t, nil, dataDir))
		})
	}
}

// startEmbeddedNATS runs a NATS server without services on dataDir, until stop is called.
func startEmbeddedNATS(t *testing.T, dataDir string) (dir *datadir.Dir, dialer *natsserver.Dialer, stop func()) {
	dir, err := datadir.Create(dataDir)
	expect.NoError(t, err)
	logger := slog.New(slog.DiscardHandler)
	server, err := natsserver.StartEmbedded(dir, "127.0.0.1:0", natsserver.TLS{}, logger)
	expect.NoError(t, err)
	dialer = &natsserver.Dialer{Secrets: dir.Secrets, Embedded: server, Logger: logger}
	return dir, dialer, func() {
		dialer.Close()
		server.Close()
	}
}

// addFormat1Mirror adds the mirror as format 1 configured it, with the durable consumer "siem".
func addFormat1Mirror(t *testing.T, dataDir string) {
	_, dialer, stop := startEmbeddedNATS(t, dataDir)
	defer stop()
	conn, err := dialer.Connect(natsserver.MirrorUser)
	expect.NoError(t, err)
	js, err := jetstream.New(conn)
	expect.NoError(t, err)
	mirror, err := js.CreateStream(t.Context(), jetstream.StreamConfig{
		Name: schemas.StreamName, DenyDelete: true, DenyPurge: true, PersistMode: jetstream.AsyncPersistMode,
		Mirror: &jetstream.StreamSource{Name: schemas.StreamName, External: &jetstream.ExternalStream{APIPrefix: schemas.SourceAPIPrefix, DeliverPrefix: "mirror"}},
	})
	expect.NoError(t, err)
	consumer, err := mirror.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "siem"})
	expect.NoError(t, err)
	for range mirrorAckedSeq {
		message, err := consumer.Next()
		expect.NoError(t, err)
		expect.NoError(t, message.DoubleAck(t.Context()))
	}
}

// requireMigrated checks a server that was started on format1.zip after addFormat1Mirror.
func requireMigrated(e *servertest.Env) {
	t := e.T
	expect.Contains(t, readText(e, datadir.IssuedSizesFile), strings.Split(readTestdata(e, "format1.checkpoint"), "\n")[1]+"\n")
	requireExtendsFormat1(e)
	requireFinalState(e, submitRequest(e, "6"), schemas.Denied, schemas.ReasonRule)
	expect.Equal(t, "the format", readText(e, datadir.FormatFile), "2\n")
	for _, pattern := range []string{"trail.db", "migration-*", "jetstream/*/streams/DEVIR_MIGRATION"} {
		matches, err := fs.Glob(os.DirFS(e.DataDir), pattern)
		e.RequireNoError(err)
		expect.Equal(t, "the files "+pattern, len(matches), 0)
	}

	js, err := jetstream.New(e.ConnectInternal(natsserver.MirrorUser))
	e.RequireNoError(err)
	mirror, err := js.Stream(t.Context(), schemas.StreamName)
	e.RequireNoError(err)
	expect.Equal(t, "the mirror's deny_delete", mirror.CachedInfo().Config.DenyDelete, false)
	consumer, err := mirror.Consumer(t.Context(), "siem")
	e.RequireNoError(err)
	lastSeq := uint64(len(e.ReadEvents()))
	for seq := uint64(mirrorAckedSeq + 1); seq <= lastSeq; seq++ {
		message, err := consumer.Next()
		e.RequireNoError(err)
		metadata, err := message.Metadata()
		e.RequireNoError(err)
		expect.Equal(t, "the consumer's next event", metadata.Sequence.Stream, seq)
	}
}

func readText(e *servertest.Env, name string) string {
	content, err := os.ReadFile(filepath.Join(e.DataDir, name))
	e.RequireNoError(err)
	return string(content)
}

func readTestdata(e *servertest.Env, name string) string {
	content, err := os.ReadFile(filepath.Join("testdata", name))
	e.RequireNoError(err)
	return string(content)
}

// requireFormat1Intact checks that a failed migration has left the directory as the earlier release can open it.
func requireFormat1Intact(t *testing.T, dataDir string) {
	expect.Equal(t, "the format", string(readFile(t, filepath.Join(dataDir, datadir.FormatFile))), "1\n")
	expect.Contains(t, string(readFile(t, filepath.Join(dataDir, "trail.db"))), `{"out":"one"}`)
	expect.Contains(t, string(readFile(t, filepath.Join(dataDir, "checkpoint-all.db"))), `{"out":"one"}`)
	expect.Contains(t, string(readFile(t, filepath.Join(dataDir, "jetstream/DEVIR/streams/DELEGATION/meta.inf"))), `"deny_delete":true`, `"subjects":["delegation.`)
}

func TestMigrationRefusesTooLittleDiskSpace(t *testing.T) {
	t.Parallel()
	dataDir := extractArchive(t, "testdata/format1.zip", nil)
	func() {
		dir, dialer, stop := startEmbeddedNATS(t, dataDir)
		defer stop()
		dialer.Service = schemas.AuditWriter
		conn, err := dialer.Connect(natsserver.ServiceUser)
		expect.NoError(t, err)
		store, err := checkpoint.Open(dir.CheckpointPath(datadir.AllServices))
		expect.NoError(t, err)
		defer store.Close()
		log, err := eventlog.Open(t.Context(), eventlog.Config{Directory: dir.TrailDirPath(datadir.AllServices), Conn: conn, Replicas: stream.Embedded, Logger: dialer.Logger})
		expect.NoError(t, err)
		defer log.Trail.Close()
		process := &migration.Process{
			Name: datadir.AllServices, Dir: dir, Checkpoint: store, Events: log, Logger: dialer.Logger,
			RecordIssuedSize: func(int64) error { return nil },
			GetFreeBytes:     func() (uint64, error) { return 16 << 20, nil },
		}
		expect.Contains(t, fmt.Sprint(process.MigrateEvents(t.Context())), "needs 17 MiB of free disk space, and there are 16 MiB")
		expect.Equal(t, "the copied events", log.Trail.LastSeq(), 0)
	}()
	requireFormat1Intact(t, dataDir)
	requireExtendsFormat1(servertest.Open(t, nil, dataDir))
}

func TestMigrationStopsIfStreamAndOldTrailDiffer(t *testing.T) {
	t.Parallel()
	dataDir := extractArchive(t, "testdata/format1.zip", nil)
	path := filepath.Join(dataDir, "trail.db")
	expect.NoError(t, os.WriteFile(path, changeLeafHash(t, readFile(t, path)), 0o600))
	expect.Contains(t, getStartError(t, dataDir), "differ from those of", "trail.db")
	requireFormat1Intact(t, dataDir)

	expect.NoError(t, os.Remove(path))
	requireExtendsFormat1(servertest.Open(t, nil, dataDir))
}

func TestMigrationStopsIfStreamIsShorterThanOldFiles(t *testing.T) {
	for _, deleted := range []string{"trail.db", "checkpoint-all.db"} {
		t.Run("without "+deleted, func(t *testing.T) {
			t.Parallel()
			dataDir := extractArchive(t, "testdata/format1.zip", []string{deleted})
			expect.NoError(t, os.RemoveAll(filepath.Join(dataDir, "jetstream")))
			for range 2 {
				expect.Contains(t, getStartError(t, dataDir), "the stream is damaged")
			}
			expect.Equal(t, "the format", string(readFile(t, filepath.Join(dataDir, datadir.FormatFile))), "1\n")
		})
	}
}

// changeLeafHash returns the bytes of format1.zip's trail.db with another hash for the event that has the result "one".
func changeLeafHash(t *testing.T, trailFile []byte) []byte {
	resultOffset := bytes.Index(trailFile, []byte(`{"out":"one"}`))
	eventOffset := bytes.LastIndex(trailFile[:resultOffset], []byte(`{"specversion"`))
	event, err := jsontext.NewDecoder(bytes.NewReader(trailFile[eventOffset:])).ReadValue()
	expect.NoError(t, err)
	hash, _ := new(trail.LeafHasher).HashEvent(event)
	return bytes.ReplaceAll(trailFile, hash[:], make([]byte, len(hash)))
}

func TestMigrationEmptiesTheCheckpointOfAnInstanceThatNoLongerRuns(t *testing.T) {
	t.Parallel()
	dataDir := extractArchive(t, "testdata/format1.zip", nil)
	retired := filepath.Join(dataDir, "checkpoint-gateway-retired.db")
	expect.NoError(t, os.WriteFile(retired, readFile(t, filepath.Join(dataDir, "checkpoint-all.db")), 0o600))
	servertest.Open(t, nil, dataDir).Stop()
	for _, path := range []string{retired, filepath.Join(dataDir, "checkpoint-all.db")} {
		expect.NotContains(t, string(readFile(t, path)), `{"out":"one"}`)
	}
}
