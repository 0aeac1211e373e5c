package org

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/devir-dev/devir/internal/loopback"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
)

// Protocol is the protocol of a remote agent, spelled as its key in org.yaml.
type Protocol string

// The values of Protocol.
const (
	ProtocolA2A  Protocol = "a2a"
	ProtocolMCP  Protocol = "mcp"
	ProtocolHTTP Protocol = "http"
)

// IsSynchronous reports whether a job's outcome is the reply to the call that sends it, so that there is no task to follow.
func (p Protocol) IsSynchronous() bool { return p == ProtocolMCP || p == ProtocolHTTP }

// Remote is the endpoint of an agent to which Devir sends jobs. It is comparable, and zero for any other agent.
type Remote struct {
	Protocol Protocol
	// URL is http or https, and has no user, query or fragment.
	URL string
	// Card is empty, or the URL of an A2A agent's card. It may have a query, and another origin than URL.
	Card string
	// Credential is empty, or the name of a credential that the operator has configured for remote agents. It is never a path.
	Credential string
	// Header is empty, or the `header` setting as written. CredentialHeader interprets it.
	Header string
}

// String describes every setting of r but its protocol.
func (r Remote) String() string {
	text := r.URL
	if r.Card != "" {
		text += " (card " + r.Card + ")"
	}
	if r.Credential != "" {
		text += " with the credential " + r.Credential
	}
	if r.Header != "" {
		text += " in the header " + r.Header
	}
	return text
}

// FormatSettings returns a text that differs whenever r or routesDigest does. A connector's take names it.
func (r Remote) FormatSettings(routesDigest string) string {
	return string(r.Protocol) + " " + r.String() + " " + routesDigest
}

// CredentialHeader returns the name of the header that carries the credential, and the text that precedes the token in its value.
func (r Remote) CredentialHeader() (name, prefix string) {
	if r.Header == "" || strings.EqualFold(r.Header, "Authorization") {
		return "Authorization", "Bearer "
	}
	name, scheme, _ := strings.Cut(r.Header, ":")
	return http.CanonicalHeaderKey(name), strings.TrimLeft(scheme+" ", " ")
}

const maxURLBytes = 2048

var (
	credentialNamePattern = regexp.MustCompile(`^[a-z][a-z0-9_]{0,63}$`)
	// headerPattern matches a header's name, optionally with a colon and an authentication scheme.
	headerPattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}(:( ?[A-Za-z][A-Za-z-]{0,15})?)?$`)
	// reservedHeaders are set by Devir, or control the connection.
	reservedHeaders = []string{
		"A2a-Version", "Accept", "Accept-Encoding", "Connection", "Content-Encoding", "Content-Length", "Content-Type", "Devir-Clearance", "Expect", "Host",
		"Idempotency-Key", "Mcp-Protocol-Version", "Mcp-Session-Id", "Te", "Traceparent", "Trailer", "Transfer-Encoding", "Upgrade", "X-Idempotency-Key",
	}
	remoteKeywords = map[*keyword.Word][]*keyword.Word{
		keyword.A2A:  {keyword.URL, keyword.Card, keyword.Credential, keyword.Header},
		keyword.MCP:  {keyword.URL, keyword.Credential, keyword.Header},
		keyword.HTTP: {keyword.URL, keyword.Credential, keyword.Header, keyword.Routes},
	}
)

// readRemote sets a.Remote and a.Routes from body, the value of the key protocol.
func (r *fileParser) readRemote(a *Agent, protocol *keyword.Word, body *source.Node) {
	if a.Remote.Protocol != "" {
		r.Errorf(body.Line, "keep one of them", "the agent %s has both %s and %s", source.QuoteText(a.ID), a.Remote.Protocol, protocol.English)
		return
	}
	a.Remote.Protocol = Protocol(protocol.English)
	problemCount := len(r.Problems)
	for key, n := range r.ReadKeys(body, remoteKeywords[protocol]...) {
		switch key {
		case keyword.URL:
			a.Remote.URL = r.ReadText(n)
		case keyword.Card:
			a.Remote.Card = r.readCardURL(n)
		case keyword.Credential:
			a.Remote.Credential = n.Text
			if !credentialNamePattern.MatchString(n.Text) {
				r.Errorf(n.Line, "write up to 64 of a-z, 0-9 and _, such as `partner`; the secret itself stays on the server", "this cannot name a credential")
			}
		case keyword.Header:
			a.Remote.Header = r.readHeader(n)
		case keyword.Routes:
			a.Routes = r.readRoutes(n)
			a.RoutesDigest = hashRoutes(a.Routes)
		}
	}
	if len(r.Problems) == problemCount {
		r.checkRemote(a.Remote, body.Line)
	}
}

// parseHTTPURL returns nil unless text is an http or https URL with a host.
func parseHTTPURL(text string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || len(text) > maxURLBytes {
		return nil
	}
	return u
}

func (r *fileParser) checkRemote(remote Remote, line int) {
	switch u := parseHTTPURL(remote.URL); {
	case u == nil:
		r.Errorf(line, "write it like `"+string(remote.Protocol)+": {url: https://agents.example.com/translator}`", "%s needs an https or http url", remote.Protocol)
	case u.User != nil || strings.ContainsAny(remote.URL, "?#"):
		r.Errorf(line, "remove it, and name a `credential` if the server needs one", "the url has a user, a query or a fragment, and org.yaml is stored permanently in the audit trail")
	case remote.Credential != "" && u.Scheme == "http" && !loopback.IsHost(u.Hostname()):
		r.Errorf(line, "use https", "the credential would be sent unencrypted")
	case remote.Header != "" && remote.Credential == "":
		r.Errorf(line, "add `credential`, or remove `header`", "header names the header of a credential, and there is none")
	}
}

func (r *fileParser) readCardURL(n *source.Node) string {
	u := parseHTTPURL(n.Text)
	if u == nil || u.User != nil || strings.Contains(n.Text, "#") {
		r.Errorf(n.Line, "write it like `card: \"https://agents.example.com/card.json?id=7\"`", "card needs an https or http url with no user or fragment")
	}
	return n.Text
}

func (r *fileParser) readHeader(n *source.Node) string {
	switch name, _ := (Remote{Header: n.Text}).CredentialHeader(); {
	case !headerPattern.MatchString(n.Text):
		r.Errorf(n.Line, "write it like `X-Api-Key` or `\"Authorization: Basic\"`; the secret itself stays on the server", "this cannot name a header")
	case slices.Contains(reservedHeaders, name):
		r.Errorf(n.Line, "name another, such as `X-Api-Key`", "the header %s cannot carry a credential", name)
	}
	return n.Text
}
