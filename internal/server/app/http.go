package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/devir-dev/devir/internal/protocol/httpwire"
	"github.com/devir-dev/devir/internal/server/leader"
	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/connector/clearance"
	"github.com/devir-dev/devir/services/gateway/a2aserver"
	"github.com/devir-dev/devir/services/gateway/console"
	"github.com/devir-dev/devir/services/gateway/httpapi"
	"github.com/devir-dev/devir/services/gateway/mcpapi"
)

// readyTimeout bounds the check behind /readyz.
const readyTimeout = 2 * time.Second

// Limits on an HTTP request. There is no write timeout, since long polls and streams set their own deadlines.
const (
	maxBodyBytes      = 2 * schemas.MaxCommandBytes
	maxHeaderBytes    = 64 << 10
	readHeaderTimeout = 10 * time.Second
	readTimeout       = time.Minute
	idleTimeout       = 2 * time.Minute
)

// getPublicURL returns the base URL of links, without a trailing slash, or "" if there is none. Call it after serveHTTP.
func (a *App) getPublicURL() string {
	return cmp.Or(strings.TrimSuffix(a.PublicURL, "/"), a.serverInfo.HTTPURL)
}

// serveHTTP serves Config.HTTPListen, if it is set, until Close.
func (a *App) serveHTTP() error {
	if a.gatewayServer != nil {
		// A gateway without HTTP still reports Config.PublicURL, where another gateway serves the console.
		defer func() { a.gatewayServer.SetConsoleURL(a.getPublicURL()) }()
	}
	if a.HTTPListen == "" {
		return nil
	}
	listener, err := net.Listen("tcp", a.HTTPListen)
	if err != nil {
		return fmt.Errorf("%w: choose another address with --http-listen", err)
	}
	mux := http.NewServeMux()
	host, _, _ := net.SplitHostPort(a.HTTPListen)
	a.serverInfo.HTTPURL, err = a.TLS.BuildURL("http", "https", net.JoinHostPort(host, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)))
	if err == nil && a.gatewayServer != nil {
		err = a.mountGateway(mux)
	}
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	mux.Handle("GET /metrics", a.metricsHandler)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", a.handleReadyz)
	server := &http.Server{
		Handler: http.MaxBytesHandler(httpwire.RecoverPanics(a.recoverer, mux), maxBodyBytes), MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: readHeaderTimeout, ReadTimeout: readTimeout, IdleTimeout: idleTimeout,
		ErrorLog: slog.NewLogLogger(a.Logger.Handler(), slog.LevelWarn),
	}
	serve := server.Serve
	if a.TLS.IsEnabled() {
		serve = func(listener net.Listener) error { return server.ServeTLS(listener, a.TLS.Cert, a.TLS.Key) }
	}
	go func() { _ = serve(listener) }() // It returns ErrServerClosed.
	a.closers = append(a.closers, server.Close)
	return nil
}

// mountGateway registers the gateway's HTTP interfaces on mux.
func (a *App) mountGateway(mux *http.ServeMux) error {
	mux.Handle(a2aserver.Prefix, a2aserver.New(a.gatewayServer))
	mux.Handle("GET "+clearance.KeySetPath, a.clearanceSigner)
	mux.Handle("/v1/", httpapi.New(a.gatewayServer))
	mux.Handle("/mcp", mcpapi.NewHandler(a.gatewayServer))
	mux.Handle(mcpapi.ProxyPattern, mcpapi.NewProxyHandler(a.gatewayServer, a.Logger))
	consoleHandler, err := console.New(a.gatewayServer, a.getPublicURL(), a.Logger, a.Console)
	if err == nil {
		mux.Handle("/", consoleHandler)
	}
	return err
}

func (a *App) handleReadyz(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
	defer cancel()
	err := a.loop.CheckReady(ctx)
	switch {
	case errors.Is(err, leader.ErrStandby):
		fmt.Fprintln(w, "standing by")
	case err != nil:
		http.Error(w, "not ready: the stream cannot be written", http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, "ready")
	}
}
