package process

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/devir-dev/devir/internal/server/natsserver"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/storage/stream"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// writeCertificate writes a self-signed certificate for loopback, and returns the flags that name it and a pool that trusts it.
func writeCertificate(t *testing.T) (flags []string, pool *x509.CertPool) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	expect.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	expect.NoError(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	expect.NoError(t, err)
	dir, public := t.TempDir(), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	expect.NoError(t, os.WriteFile(dir+"/cert.pem", public, 0o600))
	expect.NoError(t, os.WriteFile(dir+"/key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}), 0o600))
	pool = x509.NewCertPool()
	pool.AppendCertsFromPEM(public)
	return []string{"--tls-cert", dir + "/cert.pem", "--tls-key", dir + "/key.pem"}, pool
}

func TestUpServesTLS(t *testing.T) {
	t.Parallel()
	flags, pool := writeCertificate(t)
	data := t.TempDir()
	proctest.StartAndWaitReady(t, proctest.Devir, append(flags, "up", "--org", hiringDir, "--data", data, "--nats-listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0")...)
	e := servertest.Attach(t, data)
	e.WaitForState(requestPositions(e, "1"), schemas.Queued)
	if _, err := nats.Connect(strings.Replace(e.URL, "tls:", "nats:", 1), nats.Token(e.GetToken("db_agent"))); err == nil {
		t.Fatal("a client that does not trust the certificate connected")
	}

	dir, err := datadir.Open(data)
	expect.NoError(t, err)
	announced, err := dir.ReadServerFile()
	expect.NoError(t, err)
	expect.Contains(t, announced.NATSURL+announced.HTTPURL, "tls://", "https://")
	web := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: pool}}}
	response, err := web.Get(announced.HTTPURL + "/readyz")
	expect.NoError(t, err)
	response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Fatal(response.Status)
	}
}

// These addresses are refused before anything listens on them.
func TestListeningBeyondLoopbackNeedsTLS(t *testing.T) {
	t.Parallel()
	data := filepath.Join(t.TempDir(), "data")
	for _, args := range [][]string{
		{"up", "--nats-listen", "0.0.0.0:0"}, {"up", "--nats-listen", "127.0.0.1:0", "--http-listen", ":0"},
		{"run", "gateway", "--http-listen", ":0"}, {"setup", "--nats-listen", "0.0.0.0:4222"},
	} {
		expect.Contains(t, proctest.RunDevir(t, 1, append(args, "--data", data)...), "beyond loopback", "--tls-cert", "--tls-proxy")
	}
	proctest.RunDevir(t, 0, "setup", "--nats-listen", "0.0.0.0:4222", "--tls-proxy", "--data", data)
}

func TestUnsafeServerOrStreamIsRefused(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	proctest.RunDevir(t, 0, "setup", "--data", data, "--nats-listen", proctest.FindFreeAddress(t))
	config, err := os.ReadFile(data + "/nats-server.conf")
	expect.NoError(t, err)
	expect.NoError(t, os.WriteFile(data+"/nats-server.conf", []byte(strings.Replace(string(config), "sync_interval: always", "", 1)), 0o600))
	proctest.StartAndWaitReady(t, proctest.NATSServer, "-c", data+"/nats-server.conf")
	expect.Contains(t, proctest.RunDevir(t, 1, "run", "gateway", "--data", data), "sync_interval: always")

	js, err := jetstream.New(servertest.Attach(t, data).ConnectInternal(natsserver.ServiceUser))
	expect.NoError(t, err)
	unsafe := stream.NewConfig(1)
	unsafe.MaxAge, unsafe.DenyPurge = time.Hour, true
	_, err = js.CreateOrUpdateStream(t.Context(), unsafe)
	expect.NoError(t, err)
	expect.Contains(t, proctest.RunDevir(t, 1, "run", "policy-checker", "--data", data), "unsafe", "max_age", "deny_purge")
}

func TestSetupGivesEachServiceOnlyItsOwnCredential(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	proctest.RunDevir(t, 0, "setup", "--data", data)
	own := filepath.Join(data, string(schemas.PolicyChecker))
	expect.Contains(t, proctest.RunDevir(t, 1, "run", "gateway", "--data", own), "no credential for the gateway")
	expect.Contains(t, proctest.RunDevir(t, 1, "token", "list", "--data", own), "only one service's credential")
	dir, err := datadir.Open(own)
	expect.NoError(t, err)
	if s := dir.Secrets; len(s.ServicePasswords) != 1 || s.Issuer+s.XKey+s.Route != "" || dir.HasFile(datadir.TrailKeyFile) {
		t.Fatal("the policy-checker's directory holds others' secrets")
	}
}

func TestRestoreMovesADataDirOntoACluster(t *testing.T) {
	t.Parallel()
	old, e := startSingleProcess(t, t.TempDir())
	token, asked := e.GetToken("hr_manager"), requestPositions(e, "5")
	ask := e.WaitForAsk("hr_manager", asked)
	files := t.TempDir()
	key := strings.TrimSpace(proctest.RunDevir(t, 0, "audit", "key", "--data", e.DataDir))
	expect.NoError(t, os.WriteFile(files+"/checkpoint", []byte(proctest.RunDevir(t, 0, "audit", "checkpoint", "--data", e.DataDir)), 0o600))
	proctest.RunDevir(t, 0, "backup", files+"/backup", "--data", e.DataDir)
	old.Kill()

	flags, pool := writeCertificate(t)
	data, three := t.TempDir(), func() string {
		return proctest.FindFreeAddress(t) + "," + proctest.FindFreeAddress(t) + "," + proctest.FindFreeAddress(t)
	}
	proctest.RunDevir(t, 0, append(flags, "setup", "--data", data, "--nats-listen", three(), "--route-listen", three())...)
	for _, node := range []string{"nats-1", "nats-2", "nats-3"} {
		proctest.StartAndWaitReady(t, proctest.NATSServer, "-c", filepath.Join(data, node+".conf"))
	}
	proctest.RunDevir(t, 0, "restore", files+"/backup", "--data", data)
	for _, service := range schemas.Services {
		proctest.StartAndWaitReady(t, proctest.Devir, "run", string(service), "--data", filepath.Join(data, string(service)))
	}

	e = servertest.Attach(t, data)
	e.ConnectNATS(token, nats.Secure(&tls.Config{RootCAs: pool}))
	if moved := e.WaitForAsk("hr_manager", asked); moved.ID != ask.ID {
		t.Fatalf("the ask %s became %s", ask.ID, moved.ID)
	}
	e.ApproveAsk("hr_manager", asked)
	e.RequireNoJob("HR_assistant")
	proctest.RunDevir(t, 0, "resume", "--all", "--data", data)
	e.CompleteJob(e.TakeJob("HR_assistant"), `{"postings":["1","2","3","4","5"]}`)
	e.WaitForState(asked, schemas.Completed)
	proctest.RunDevir(t, 0, "audit", "export", files+"/export", "--data", data)
	proctest.RunDevir(t, 0, "audit", "verify", files+"/export", "--checkpoint", files+"/checkpoint", "--key", key)
	expect.Contains(t, proctest.RunDevir(t, 1, "restore", files+"/backup", "--data", data), "no service may have been started")
}
