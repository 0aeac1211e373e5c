package loadgen

import (
	"fmt"
	"io"
	"net"
	"net/http"
)

const (
	remoteCard = `{"name":"worker","supportedInterfaces":[{"url":%q,"protocolBinding":"HTTP+JSON","protocolVersion":"1.0"}]}`
	remoteTask = `{"task":{"id":"1","contextId":"1","status":{"state":"TASK_STATE_COMPLETED"},"artifacts":[{"artifactId":"1","parts":[{"data":%s}]}]}}`
)

// serveRemote starts an A2A server on loopback that completes each task at once, as the other workers do.
func serveRemote() (url string, stop func() error, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	url = "http://" + listener.Addr().String()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/agent-card.json", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, remoteCard, url) })
	mux.HandleFunc("POST /message:send", func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err == nil {
			fmt.Fprintf(w, remoteTask, result)
		}
	})
	server := &http.Server{Handler: mux}
	go func() { _ = server.Serve(listener) }() // It ends with ErrServerClosed.
	return url, server.Close, nil
}
