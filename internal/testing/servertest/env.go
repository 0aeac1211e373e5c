// Package servertest runs a Devir server in the test's process, and calls it as its users do.
// Each helper fails the test on an unexpected error.
package servertest

import (
	"context"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/clock"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/server/app"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/internal/testing/expect"
	"github.com/devir-dev/devir/internal/testing/proctest"
	"github.com/devir-dev/devir/internal/testing/subprocess"
	"github.com/devir-dev/devir/schemas"
)

// WaitTimeout is the timeout of every wait. It is far longer than a passing test needs.
const WaitTimeout = 3 * time.Minute

// Env is a running server and its clients. Except for Start and Stop, it is safe for concurrent use.
type Env struct {
	T testing.TB
	// DataDir is the server's data directory.
	DataDir string
	// Org holds the files that Start passes to the server.
	Org policy.Files
	// App is nil for an Env from Attach.
	App *app.App
	URL string
	// HTTPURL and URL do not change on a restart.
	HTTPURL string
	// Clock is the server's clock, and nil for an Env from Attach. It shows the system time until a test advances it.
	Clock *clock.Clock
	// ConnectFunc is how ClientFor connects. The default, nil, connects over NATS.
	ConnectFunc func(token string) (*client.Client, error)

	ca      string
	mu      sync.Mutex
	tokens  map[string]string
	clients map[string]*client.Client
}

// New starts a server on an empty data directory. The server stops when the test ends.
func New(t testing.TB, org policy.Files) *Env {
	t.Helper()
	dataDir := t.TempDir()
	createSparseReserve(t, dataDir)
	return Open(t, org, dataDir)
}

// createSparseReserve creates the reserve file of datadir.DiskSpace at its full size, without allocating blocks.
// The server then does not write 8 MiB of random data. Tests of a full disk start the real binary.
func createSparseReserve(t testing.TB, dataDir string) {
	t.Helper()
	path := filepath.Join(dataDir, "reserve")
	expect.NoError(t, os.WriteFile(path, nil, 0o600))
	expect.NoError(t, os.Truncate(path, 8<<20))
}

// Open is New on dataDir, which may hold data.
func Open(t testing.TB, org policy.Files, dataDir string) *Env {
	t.Helper()
	e := newEnv(t, dataDir, "nats://"+proctest.FindFreeAddress(t))
	e.Org, e.HTTPURL = org, "http://"+proctest.FindFreeAddress(t)
	e.Clock = &clock.Clock{}
	e.Start()
	t.Cleanup(e.Stop)
	return e
}

// Attach returns an Env for the server that is already running on dataDir.
func Attach(t testing.TB, dataDir string) *Env {
	t.Helper()
	operator, err := datadir.LoadOperatorConfig(dataDir)
	e := newEnv(t, dataDir, operator.URL)
	e.RequireNoError(err)
	e.tokens[schemas.Operator], e.ca = operator.Token, operator.CA
	t.Cleanup(e.CloseClients)
	return e
}

func newEnv(t testing.TB, dataDir, url string) *Env {
	return &Env{T: t, DataDir: dataDir, URL: url, tokens: map[string]string{}, clients: map[string]*client.Client{}}
}

// Start starts the server on e.URL and e.HTTPURL.
func (e *Env) Start() {
	e.T.Helper()
	logger := slog.New(slog.NewTextHandler(e.T.Output(), nil))
	server, err := app.StartAll(e.T.Context(), app.Config{
		DataDir: e.DataDir, Org: e.Org, Clock: e.Clock, Logger: logger,
		NATSListen: strings.TrimPrefix(e.URL, "nats://"), HTTPListen: strings.TrimPrefix(e.HTTPURL, "http://"),
	})
	e.RequireNoError(err)
	e.App, e.URL, e.HTTPURL, e.tokens[schemas.Operator] = server, server.URL(), server.HTTPURL(), server.OperatorToken()
}

// Stop closes the clients from ClientFor, and then the server. Tokens stay valid.
func (e *Env) Stop() {
	e.T.Helper()
	e.CloseClients()
	e.RequireNoError(e.App.Close())
}

// CloseClients closes the clients from ClientFor, whose next call connects again.
func (e *Env) CloseClients() {
	for _, c := range e.clients {
		c.Close()
	}
	clear(e.clients)
}

// Restart is Stop and Start.
func (e *Env) Restart() {
	e.T.Helper()
	e.Stop()
	e.Start()
}

// RequireNoError fails the test if err is not nil.
func (e *Env) RequireNoError(err error) {
	e.T.Helper()
	expect.NoError(e.T, err)
}

// RequireErrorCode fails the test unless err has the given code.
func (e *Env) RequireErrorCode(err error, code schemas.ErrorCode) {
	e.T.Helper()
	if err == nil || client.CodeOf(err) != code {
		e.T.Fatalf("error = %v (code %q), expected the code %q", err, client.CodeOf(err), code)
	}
}

// GetToken returns the token of a person, an agent or the operator, and issues it on first use.
func (e *Env) GetToken(id string) string {
	e.T.Helper()
	e.mu.Lock()
	token, ok := e.tokens[id]
	e.mu.Unlock()
	if ok {
		return token
	}
	issued, err := e.ClientFor(schemas.Operator).IssueToken(e.T.Context(), id)
	e.RequireNoError(err)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.tokens[id] = issued.Text
	return issued.Text
}

// ClientFor returns a client that is connected as id. Calls with the same id share it.
func (e *Env) ClientFor(id string) *client.Client {
	e.T.Helper()
	token := e.GetToken(id)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.clients[id] == nil {
		c, err := e.connectClient(token)
		e.RequireNoError(err)
		e.clients[id] = c
	}
	return e.clients[id]
}

func (e *Env) connectClient(token string) (*client.Client, error) {
	if e.ConnectFunc != nil {
		return e.ConnectFunc(token)
	}
	return client.Connect(client.Config{URL: e.URL, Token: token, CA: e.ca})
}

// ConnectHTTP is a value for ConnectFunc that connects over HTTP.
func (e *Env) ConnectHTTP(token string) (*client.Client, error) {
	return client.Connect(client.Config{URL: e.HTTPURL, Token: token})
}

// ConnectNATS connects a plain NATS client with a token.
func (e *Env) ConnectNATS(token string, options ...nats.Option) *nats.Conn {
	e.T.Helper()
	id, _, _ := schemas.SplitToken(token)
	conn, err := nats.Connect(e.URL, append(options, nats.Token(token), nats.CustomInboxPrefix(schemas.InboxPrefix(id)))...)
	e.RequireNoError(err)
	e.T.Cleanup(conn.Close)
	return conn
}

// ApplyOrg applies files as the operator.
func (e *Env) ApplyOrg(files policy.Files) {
	e.T.Helper()
	_, err := e.ClientFor(schemas.Operator).ApplyOrg(e.T.Context(), files, "")
	e.RequireNoError(err)
}

// WaitUntil is subprocess.WaitUntil with WaitTimeout, and fails the test on a timeout.
func WaitUntil(t testing.TB, description string, condition func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), WaitTimeout)
	defer cancel()
	expect.NoError(t, subprocess.WaitUntil(ctx, description, condition))
}

// AdvanceClock moves e.Clock to t, and makes a call so that the running server fires the timers that are due.
func (e *Env) AdvanceClock(t time.Time) {
	e.T.Helper()
	e.Clock.AdvanceTo(t)
	_, err := e.ClientFor(schemas.Operator).GetSelf(e.T.Context())
	e.RequireNoError(err)
}

// EditOrgFile returns a copy of files with replacements in the file at path. oldNew holds pairs of an old text,
// which must occur, and the new text for its first occurrence.
func EditOrgFile(t testing.TB, files policy.Files, path string, oldNew ...string) policy.Files {
	t.Helper()
	files = maps.Clone(files)
	for i := 0; i < len(oldNew); i += 2 {
		if !strings.Contains(files[path], oldNew[i]) {
			t.Fatalf("%s does not contain %q", path, oldNew[i])
		}
		files[path] = strings.Replace(files[path], oldNew[i], oldNew[i+1], 1)
	}
	return files
}
