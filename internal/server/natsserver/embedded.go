package natsserver

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/schemas"
)

// authTimeout replaces that of deploy.NATSConfig. No connection waits for an absent gateway here, so only a slow one reaches it.
const authTimeout = 10 * time.Second

// Server is a NATS server inside this process.
type Server struct {
	dir     *datadir.Dir
	logger  *slog.Logger
	current atomic.Pointer[server.Server]
	// mu serialises Listen and RestartIfUnhealthy, and guards the fields up to isListening.
	mu sync.Mutex
	// After Listen, config.Listen has the bound port, so that a restart keeps it.
	config ServerConfig
	// fatalErrors receives the first fatal error of current.
	fatalErrors chan error
	isListening bool
	// unsynced disables the fsync after each message.
	unsynced bool
}

// StartEmbedded starts a server that stores its data in dir. It accepts only in-process connections until Listen.
// Port 0 in listen picks a free port.
func StartEmbedded(dir *datadir.Dir, listen string, tlsFiles TLS, logger *slog.Logger) (*Server, error) {
	host, port, err := net.SplitHostPort(listen)
	if err != nil {
		return nil, err
	}
	if port == "0" {
		listen = net.JoinHostPort(host, "-1")
	}
	s := &Server{dir: dir, logger: logger.With("from", "nats"), config: ServerConfig{Listen: listen, StoreDir: dir.Path, TLS: tlsFiles}}
	return s, s.startServer()
}

// StartEmbeddedUnsynced starts a server for a bulk load. It does not fsync
// what it stores, so the caller must sync dir's files after Close.
func StartEmbeddedUnsynced(dir *datadir.Dir, logger *slog.Logger) (*Server, error) {
	s := &Server{dir: dir, logger: logger, config: ServerConfig{Listen: "127.0.0.1:-1", StoreDir: dir.Path}, unsynced: true}
	return s, s.startServer()
}

func (s *Server) startServer() error {
	for _, directory := range listBlockDirectories(s.dir) {
		err := finishInterruptedDelete(directory)
		if err != nil {
			return fmt.Errorf("completing an interrupted erasure in %s: %w", directory, err)
		}
	}
	config, err := RenderConfig(s.dir.Secrets, s.config)
	if err != nil {
		return err
	}
	options := &server.Options{NoSigs: true}
	if err := options.ProcessConfigString(config); err != nil {
		return fmt.Errorf("configuring NATS: %w", err)
	}
	options.DontListen, options.AuthTimeout = true, authTimeout.Seconds()
	// The first PING would be sent after 2 s, and nats.go fails a handshake in which it precedes the auth callout's result.
	options.DisableShortFirstPing = true
	if s.unsynced {
		options.SyncAlways = false
	}
	natsServer, err := server.NewServer(options)
	if err != nil {
		return fmt.Errorf("configuring NATS: %w", err)
	}
	s.fatalErrors = make(chan error, 1)
	natsServer.SetLogger(&serverLogger{Logger: s.logger, fatal: s.fatalErrors}, false, false)
	natsServer.Start()
	for len(s.fatalErrors) == 0 {
		if natsServer.ReadyForConnections(50 * time.Millisecond) {
			s.current.Store(natsServer)
			return nil
		}
	}
	natsServer.Shutdown()
	return fmt.Errorf("starting NATS: %w", <-s.fatalErrors)
}

// Listen opens the port for clients, and returns its URL. Call it once the auth callout is subscribed:
// the server never repeats an authorization request, so an earlier connection would fail after authTimeout.
func (s *Server) Listen() (url string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err = s.openListener()
	if err != nil {
		return "", err
	}
	host, _, _ := net.SplitHostPort(s.config.Listen) // StartEmbedded has validated it.
	s.config.Listen, s.isListening = net.JoinHostPort(host, strconv.Itoa(s.current.Load().Addr().(*net.TCPAddr).Port)), true
	return s.config.TLS.BuildURL("nats", "tls", s.config.Listen)
}

func (s *Server) openListener() error {
	// AcceptLoop returns once it has bound the port, and accepts on another goroutine.
	s.current.Load().AcceptLoop(make(chan struct{}))
	select {
	case err := <-s.fatalErrors:
		return fmt.Errorf("starting NATS: %w: choose another address with --nats-listen", err)
	default:
		if s.current.Load().Addr() == nil {
			return server.ErrServerNotRunning
		}
		return nil
	}
}

// waitForAuthCallout returns once the gateway has subscribed to authorization requests again, or after authTimeout.
func (s *Server) waitForAuthCallout() error {
	account, err := s.current.Load().LookupAccount(authAccount)
	for deadline := time.Now().Add(authTimeout); err == nil && !account.SubscriptionInterest(server.AuthCalloutSubject) && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	return err
}

// InProcessConn implements nats.InProcessConnProvider.
func (s *Server) InProcessConn() (net.Conn, error) { return s.current.Load().InProcessConn() }

// RestartIfUnhealthy restarts the server if a failed write has closed its stream, which the server never reopens.
func (s *Server) RestartIfUnhealthy() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	cause := getRestartReason(s.current.Load())
	if cause == "" {
		return nil
	}
	s.logger.Warn("restarting the embedded server", "cause", cause)
	s.Close()
	err := s.startServer()
	if err != nil || !s.isListening {
		return err
	}
	return errors.Join(s.waitForAuthCallout(), s.openListener())
}

// healthChecker is the subset of *server.Server that getRestartReason uses.
type healthChecker interface {
	Running() bool
	JetStreamEnabled() bool
	ReadyForConnections(time.Duration) bool
	Healthz(*server.HealthzOptions) *server.HealthStatus
}

// getRestartReason says why a server needs a restart, or returns "".
func getRestartReason(s healthChecker) string {
	for s.Running() && s.JetStreamEnabled() {
		healthErrors := s.Healthz(&server.HealthzOptions{Account: ServicesAccount, Stream: schemas.StreamName, Details: true}).Errors
		if len(healthErrors) == 0 {
			return ""
		}
		// Healthz waits only 1 ms for the listener, which can time out under load.
		if healthErrors[0].Type != server.HealthzErrorConn || !s.ReadyForConnections(10*time.Second) {
			return healthErrors[0].Error
		}
	}
	return "JetStream has stopped"
}

// Close stops the server, and waits for it.
func (s *Server) Close() {
	s.current.Load().Shutdown()
	s.current.Load().WaitForShutdown()
}

// serverLogger implements server.Logger. It logs warnings and errors, and sends the first fatal error to fatal.
type serverLogger struct {
	*slog.Logger
	fatal chan error
}

func (*serverLogger) Noticef(string, ...any) {}
func (*serverLogger) Debugf(string, ...any)  {}
func (*serverLogger) Tracef(string, ...any)  {}

func (l *serverLogger) Warnf(format string, args ...any) {
	// The passwords are random and never leave the data directory, so hashing them would add nothing.
	if format != "Plaintext passwords detected, use nkeys or bcrypt" {
		l.Warn(redactLogLine(fmt.Sprintf(format, args...)))
	}
}

func (l *serverLogger) Errorf(format string, args ...any) {
	l.Error(redactLogLine(fmt.Sprintf(format, args...)))
}

func (l *serverLogger) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}
