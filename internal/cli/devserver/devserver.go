// Package devserver is `devir dev`: a server on loopback that follows an organisation's
// directory, and optionally runs one agent's jobs on a stdio MCP server.
package devserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/cli/mcpworker"
	"github.com/devir-dev/devir/internal/policy"
	"github.com/devir-dev/devir/internal/server/app"
	"github.com/devir-dev/devir/internal/storage/datadir"
)

// DataDirName is the default data directory, within the organisation's.
const DataDirName = ".devir"

// drainTimeout is how long running tool calls may take to finish after an interrupt.
const drainTimeout = 5 * time.Second

// Config configures Run.
type Config struct {
	// OrgDir is the organisation's directory, and DataDir the server's.
	OrgDir, DataDir string
	// NATSListen and HTTPListen are host:port addresses. For port 0, HTTPListen reuses the previous start's port if it is free.
	NATSListen, HTTPListen string
	// Agent, if set, is the only agent in the client's configuration. Command, if set, is the MCP server that does its jobs.
	Agent   string
	Command []string
	// From, if set, is the agent as which the client calls. It defaults to the first that may ask.
	From string
	// CommandStderr receives the stderr of Command.
	CommandStderr io.Writer
	Logger        *slog.Logger
	// PrintAccess is called once the server is ready, and again if a reload changes Access.Servers.
	PrintAccess func(Access) error
	// PrintMessage reports a reload or an error that does not stop the server.
	PrintMessage func(format string, args ...any)
}

// session is one Run.
type session struct {
	Config
	server   *app.App
	operator *client.Client
	store    *accessStore
	// org is the organisation in force. Only the goroutine of Run uses it and printed.
	org *policy.Organisation
	// printed is the Access.Servers that was last printed, or nil.
	printed map[string]ClientEntry
	// reloaded has a value after an apply.
	reloaded chan struct{}
}

// Run serves until ctx ends.
func Run(ctx context.Context, config Config) (err error) {
	s := &session{Config: config, reloaded: make(chan struct{}, 1)}
	if err := s.startServer(ctx); err != nil {
		return err
	}
	// The server outlives ctx until the worker has drained.
	serverCtx, stopServer := context.WithCancel(context.WithoutCancel(ctx))
	ctx, stop := context.WithCancel(ctx)
	serverErr := make(chan error, 1)
	go func() {
		serverErr <- s.server.Wait(serverCtx)
		stop()
	}()
	var worker sync.WaitGroup
	defer func() {
		stop()
		worker.Wait()
		stopServer()
		err = errors.Join(err, <-serverErr)
	}()
	s.operator, err = client.Connect(client.Config{URL: s.server.URL(), Token: s.server.OperatorToken()})
	if err != nil {
		return err
	}
	defer s.operator.Close()
	initial := readSnapshot(s.OrgDir)
	if err := s.applyAtStart(ctx, initial); err != nil {
		return err
	}
	if len(s.Command) > 0 {
		worker.Go(func() { s.superviseWorker(ctx) })
	}
	if err := s.publishAccess(ctx); err != nil {
		return err
	}
	s.PrintMessage("Devir is ready at %s, and reloads %s on save. For other commands, add --data %s", s.server.URL(), s.OrgDir, s.DataDir)
	s.watchDirectory(ctx, initial.version)
	return nil
}

func (s *session) startServer(ctx context.Context) (err error) {
	config := app.Config{DataDir: s.DataDir, NATSListen: s.NATSListen, Logger: s.Logger}
	_, openErr := datadir.Open(s.DataDir)
	if openErr != nil {
		// There is no earlier version to fall back on, so invalid files are an error before anything is created.
		snapshot := readSnapshot(s.OrgDir)
		if _, err := snapshot.compile(); err != nil {
			return err
		}
		config.Org = snapshot.files
		if err := createIgnoredDirectory(s.DataDir); err != nil {
			return err
		}
	}
	s.store, err = loadAccessStore(s.DataDir)
	if err != nil {
		return err
	}
	config.HTTPListen = s.store.selectHTTPListen(s.HTTPListen)
	s.server, err = app.StartAll(ctx, config)
	return err
}

// createIgnoredDirectory creates path with a .gitignore that excludes all of it. It leaves a directory that has files alone.
func createIgnoredDirectory(path string) error {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return fmt.Errorf("creating the data directory: %w", err)
	}
	entries, err := os.ReadDir(path)
	if err != nil || len(entries) > 0 {
		return err
	}
	return os.WriteFile(filepath.Join(path, ".gitignore"), []byte("*\n"), 0o600)
}

// superviseWorker runs the worker until ctx ends. After an error, such as the removal of its agent, it waits for a reload.
func (s *session) superviseWorker(ctx context.Context) {
	abort := make(chan struct{})
	context.AfterFunc(ctx, func() { time.AfterFunc(drainTimeout, func() { close(abort) }) })
	for {
		err := s.runWorker(ctx, abort)
		if ctx.Err() != nil {
			return
		}
		s.PrintMessage("The MCP server of %s has stopped, and starts again at the next save: %v", s.Agent, err)
		select {
		case <-s.reloaded:
		case <-ctx.Done():
			return
		}
	}
}

func (s *session) runWorker(ctx context.Context, abort <-chan struct{}) error {
	token, err := s.store.getToken(ctx, s.operator, s.Agent)
	if err != nil {
		return err
	}
	worker, err := client.Connect(client.Config{URL: s.server.URL(), Token: token})
	if err != nil {
		return err
	}
	defer worker.Close()
	return mcpworker.Run(ctx, worker, mcpworker.Config{Command: s.Command, Stderr: s.CommandStderr, Work: client.WorkConfig{Abort: abort, Logger: s.Logger}})
}
