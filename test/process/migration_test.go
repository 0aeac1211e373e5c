package process

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/storage/stream"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// format1Fixture is the path of the fixtures of format 1, without their extensions.
const format1Fixture = "../scenario/testdata/format1"

func openZip(t *testing.T, path string) fs.FS {
	archive, err := zip.OpenReader(path)
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, archive.Close()) })
	return archive
}

// createFormat1Stream stores the fixture's events with their original configuration, on three replicas.
func createFormat1Stream(t *testing.T, dir *datadir.Dir) {
	dialer, err := natsserver.NewDialer(dir)
	expect.NoError(t, err)
	defer dialer.Close()
	conn, err := dialer.Connect(natsserver.ServiceUser)
	expect.NoError(t, err)
	archive := openZip(t, format1Fixture+".backup")
	manifestJSON, err := fs.ReadFile(archive, "stream.json")
	expect.NoError(t, err)
	var manifest stream.Manifest
	expect.NoError(t, json.Unmarshal(manifestJSON, &manifest))
	snapshot, err := archive.Open("stream.snapshot")
	expect.NoError(t, err)
	defer snapshot.Close()
	manifest.Config.Replicas = 3
	expect.NoError(t, stream.Rebuild(t.Context(), conn, stream.RebuildPlan{
		Config: manifest.Config, LastSeq: manifest.State.LastSeq,
		Records: func(visit func(stream.Record) error) error {
			return stream.ReadSnapshot(snapshot, manifest.State.LastSeq, visit)
		},
	}))
}

// installFormat1Files gives service's directory the fixture's checkpoint, and for the audit-writer its trail and key.
func installFormat1Files(t *testing.T, data string, service schemas.Service) {
	archive := openZip(t, format1Fixture+".zip")
	targets := map[string]string{"checkpoint-all.db": "checkpoint-" + string(service) + ".db"}
	if service == schemas.AuditWriter {
		targets["trail.db"], targets[datadir.TrailKeyFile] = "trail.db", datadir.TrailKeyFile
	}
	for source, target := range targets {
		content, err := fs.ReadFile(archive, source)
		expect.NoError(t, err)
		expect.NoError(t, os.WriteFile(filepath.Join(data, string(service), target), content, 0o600))
	}
}

func startServiceProcess(t *testing.T, data string, service schemas.Service, flags ...string) *proctest.Process {
	return proctest.StartProcess(t, proctest.Devir, append([]string{"run", string(service), "--data", filepath.Join(data, string(service))}, flags...)...)
}

// requireFormat1Data checks that the running server at data has the fixture's delegations, and extends its signed checkpoint.
func requireFormat1Data(t *testing.T, data string) {
	e := servertest.Attach(t, data)
	requester, err := client.Connect(client.Config{URL: e.URL, Token: "a.format1"})
	expect.NoError(t, err)
	defer requester.Close()
	repeated, err := requester.Delegate(t.Context(), schemas.Request{To: "b", Skill: "work", Input: []byte(`{"n":1}`)}, client.Key("1"))
	expect.NoError(t, err)
	expect.Equal(t, "the old result", string(repeated.Result), `{"out":"one"}`)
	e.WaitForState(e.Delegate("a", "b", "work", `{"n":6}`), schemas.Denied)
	export := filepath.Join(t.TempDir(), "export")
	proctest.RunDevir(t, 0, "audit", "export", export, "--data", data)
	key, err := os.ReadFile(format1Fixture + ".key")
	expect.NoError(t, err)
	proctest.RunDevir(t, 0, "audit", "verify", export, "--checkpoint", format1Fixture+".checkpoint", "--key", strings.TrimSpace(string(key)))
}

func requireNoFiles(t *testing.T, data string, patterns ...string) {
	for _, pattern := range patterns {
		servertest.WaitUntil(t, "no file matches "+pattern, func() bool {
			matches, err := filepath.Glob(filepath.Join(data, pattern))
			return err == nil && len(matches) == 0
		})
	}
}

func TestClusterMigratesFormat1WhileOtherServicesWait(t *testing.T) {
	t.Parallel()
	data, findAddresses := t.TempDir(), func() string {
		return proctest.FindFreeAddress(t) + "," + proctest.FindFreeAddress(t) + "," + proctest.FindFreeAddress(t)
	}
	urls := findAddresses()
	proctest.RunDevir(t, 0, "setup", "--data", data, "--nats-listen", urls, "--route-listen", findAddresses())
	for _, node := range []string{"nats-1", "nats-2", "nats-3"} {
		proctest.StartAndWaitReady(t, proctest.NATSServer, "-c", filepath.Join(data, node+".conf"))
	}
	dir, err := datadir.Open(data)
	expect.NoError(t, err)
	createFormat1Stream(t, dir)

	var processes []*proctest.Process
	for _, service := range schemas.Services {
		installFormat1Files(t, data, service)
		if service != schemas.AuditWriter {
			waiting := startServiceProcess(t, data, service)
			servertest.WaitUntil(t, "the "+string(service)+" waits", func() bool { return strings.Contains(waiting.Output(), "waiting for an audit-writer") })
			processes = append(processes, waiting)
		}
	}
	killed := startServiceProcess(t, data, schemas.AuditWriter)
	servertest.WaitUntil(t, "the migration has passed the staging", func() bool { return strings.Contains(killed.Output(), "verifying the staged stream") })
	killed.Kill()
	processes = append(processes, startServiceProcess(t, data, schemas.AuditWriter, "--instance", "b"), startServiceProcess(t, data, schemas.AuditWriter))
	for _, process := range processes {
		expect.NoError(t, process.WaitUntilReady(proctest.NewWaitContext(t)))
	}
	requireFormat1Data(t, data)
	requireNoFiles(t, data, "*/trail.db", "*/migration-*", "*/jetstream/DEVIR/streams/DEVIR_MIGRATION")

	// The earlier release connects with the service's name as its user.
	_, err = nats.Connect(urls, nats.UserInfo(string(schemas.Gateway), dir.Secrets.ServicePasswords[schemas.Gateway]))
	expect.Contains(t, fmt.Sprint(err), "Authorization Violation")
}

// startAfterSetup runs `devir setup` for one server on data, which `devir up` has used, and starts that server and the services.
func startAfterSetup(t *testing.T, data string) {
	proctest.RunDevir(t, 0, "setup", "--data", data, "--nats-listen", proctest.FindFreeAddress(t))
	requireNoFiles(t, data, "trail.db", "*-all", "*-all.db*")
	proctest.StartAndWaitReady(t, proctest.NATSServer, "-c", filepath.Join(data, "nats-server.conf"))
	for _, service := range schemas.Services {
		expect.NoError(t, startServiceProcess(t, data, service).WaitUntilReady(proctest.NewWaitContext(t)))
	}
}

func TestSetupConvertsFormat1DirectoryOfUp(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	expect.NoError(t, os.CopyFS(data, openZip(t, format1Fixture+".zip")))
	startAfterSetup(t, data)
	requireFormat1Data(t, data)
}

func TestSetupConvertsDirectoryOfKilledUpWithErasedContent(t *testing.T) {
	t.Parallel()
	up, e := startSingleProcess(t, t.TempDir())
	erased, kept := requestPositions(e, "5"), requestPositions(e, "6")
	proctest.RunDevir(t, 0, "erase", erased.ID, "--reason", "test", "--data", e.DataDir)
	e.WaitForAsk("hr_manager", kept)
	expect.Contains(t, proctest.RunDevir(t, 1, "setup", "--data", e.DataDir), "in use by another devir process")
	up.Kill()

	startAfterSetup(t, e.DataDir)
	e = servertest.Attach(t, e.DataDir)
	expect.Equal(t, "the erased input", string(e.GetDelegation(erased.From, erased.ID).Input), "")
	e.WaitForAsk("hr_manager", kept)
	// The erasure would not complete if the process of `devir up` were still expected to comply.
	proctest.RunDevir(t, 0, "erase", kept.ID, "--reason", "test", "--data", e.DataDir)
}
