package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/devir-dev/devir/internal/loopback"
	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/services/connector/outbound"
)

// maxDocumentBytes bounds an OpenAPI document, an agent card, and one reply of an MCP server.
const maxDocumentBytes = 16 << 20

// Endpoint is where a service's description is read.
type Endpoint struct {
	// Remote is written to org.yaml. Its Protocol is ignored.
	Remote org.Remote
	// Token is the secret for this import, or "". It is sent only to the origin of Remote.URL, and is not stored.
	Token string
}

// newHTTPClient returns a client that sends e.Token to the origin of e.Remote.URL.
func (e Endpoint) newHTTPClient() (*http.Client, error) {
	u, err := url.Parse(e.Remote.URL)
	switch {
	case err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "":
		return nil, errors.New("--url needs an https or http URL")
	case u.User != nil:
		return nil, errors.New("--url has a user or a password: give the secret with --token-file")
	case e.Token != "" && u.Scheme == "http" && !loopback.IsHost(u.Hostname()):
		return nil, fmt.Errorf("the token would be sent unencrypted to %s: use https", u.Host)
	}
	return &http.Client{Transport: tokenTransport{e, outbound.FormatOrigin(u)}}, nil
}

type tokenTransport struct {
	Endpoint
	origin string
}

// RoundTrip implements http.RoundTripper. It runs for each redirect too, so the token never follows one to another origin.
func (t tokenTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.Token != "" && outbound.FormatOrigin(request.URL) == t.origin {
		name, prefix := t.Remote.CredentialHeader()
		request = request.Clone(request.Context())
		request.Header.Set(name, prefix+t.Token)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxDocumentBytes)
	}
	return response, err
}

var errNotFound = errors.New("404 Not Found")

func (e Endpoint) fetchDocument(ctx context.Context, address string) ([]byte, error) {
	client, err := e.newHTTPClient()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return readDocument(response.Body)
	case http.StatusNotFound:
		return nil, fmt.Errorf("GET %s: %w", address, errNotFound)
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, fmt.Errorf("GET %s: %s; give a valid secret with --token-file or DEVIR_IMPORT_TOKEN", address, response.Status)
	}
	return nil, fmt.Errorf("GET %s: %s", address, response.Status)
}

func readDocument(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxDocumentBytes))
	if len(data) == maxDocumentBytes {
		return nil, fmt.Errorf("the document must be smaller than %d MiB", maxDocumentBytes>>20)
	}
	return data, err
}
