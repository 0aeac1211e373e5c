package devserver

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/devir-dev/devir/client"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/storage/datadir"
	"github.com/devir-dev/devir/schemas"
)

const (
	accessFile   = "dev.json"
	linkLifetime = schemas.Duration(24 * time.Hour)
)

// Access is how an MCP client and people reach the server.
type Access struct {
	// Servers is keyed by the worker's id.
	Servers map[string]ClientEntry `json:"mcpServers"`
	// SignInLinks is keyed by the id of each person who is responsible for one of those workers.
	SignInLinks map[string]string `json:"sign_in_links,omitempty"`
}

// ClientEntry is one server in an MCP client's configuration file.
type ClientEntry struct {
	Type    string            `json:"type"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
}

// publishAccess calls PrintAccess, unless the client's configuration is the one that was last printed.
func (s *session) publishAccess(ctx context.Context) error {
	access, people := Access{Servers: map[string]ClientEntry{}, SignInLinks: map[string]string{}}, []string{}
	for _, worker := range s.org.AgentIDs() {
		if s.Agent != "" && keyword.FoldCase(worker) != keyword.FoldCase(s.Agent) {
			continue
		}
		people = append(people, s.org.Responsible(worker))
		requester := s.findRequester(worker)
		if requester == "" {
			continue
		}
		token, err := s.store.getToken(ctx, s.operator, requester)
		if err != nil {
			return err
		}
		access.Servers[worker] = ClientEntry{
			Type: "http", URL: s.server.HTTPURL() + "/agents/" + url.PathEscape(worker) + "/mcp", Headers: map[string]string{"Authorization": "Bearer " + token},
		}
	}
	if s.Agent != "" && len(people) == 0 {
		return fmt.Errorf("%s has no agent %q", s.OrgDir, s.Agent)
	}
	if reflect.DeepEqual(access.Servers, s.printed) {
		return nil
	}
	slices.Sort(people)
	for _, person := range slices.Compact(people) {
		link, err := s.operator.IssueSignInLink(ctx, person, linkLifetime)
		if err != nil {
			return err
		}
		access.SignInLinks[person] = link.URL
	}
	s.printed = access.Servers
	if err := s.store.saveHTTPURL(s.server.HTTPURL()); err != nil {
		return err
	}
	return s.PrintAccess(access)
}

// findRequester returns the first agent that may ask worker for a skill, or "". If Config.From is set, only it is considered.
func (s *session) findRequester(worker string) string {
	for _, id := range s.org.AgentIDs() {
		if s.From != "" && keyword.FoldCase(id) != keyword.FoldCase(s.From) || !slices.Contains(s.org.DelegatesTo(id), worker) {
			continue
		}
		offersTools := func(info schemas.AgentInfo) bool { return info.ID == worker && len(info.Skills) > 0 }
		if slices.ContainsFunc(s.org.ListAgentInfo(id), offersTools) {
			return id
		}
	}
	return ""
}

// accessStore is accessFile, which keeps a printed configuration valid after a restart. It is safe for concurrent use.
type accessStore struct {
	dir *datadir.Dir

	mu    sync.Mutex
	saved struct {
		HTTPURL string `json:"http_url"`
		// Tokens is keyed by holder.
		Tokens map[string]string `json:"tokens"`
	}
}

func loadAccessStore(dataDir string) (*accessStore, error) {
	store := &accessStore{dir: &datadir.Dir{Path: dataDir}}
	store.saved.Tokens = map[string]string{}
	data, err := os.ReadFile(store.dir.FilePath(accessFile))
	if errors.Is(err, fs.ErrNotExist) {
		return store, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &store.saved)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w. Delete it to get new tokens", store.dir.FilePath(accessFile), err)
	}
	return store, nil
}

// writeFile requires mu.
func (a *accessStore) writeFile() error {
	data, err := json.Marshal(a.saved, json.Deterministic(true))
	if err != nil {
		return err
	}
	return a.dir.WriteFile(accessFile, data)
}

func (a *accessStore) saveHTTPURL(httpURL string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.saved.HTTPURL = httpURL
	return a.writeFile()
}

// selectHTTPListen returns requested, with the previous start's port in place of port 0 if that port is free.
func (a *accessStore) selectHTTPListen(requested string) string {
	host, port, _ := net.SplitHostPort(requested)
	previous, err := url.Parse(a.saved.HTTPURL)
	if port != "0" || err != nil || previous.Port() == "" {
		return requested
	}
	address := net.JoinHostPort(host, previous.Port())
	listener, err := net.Listen("tcp", address)
	if err != nil || listener.Close() != nil {
		return requested
	}
	return address
}

// getToken returns holder's saved token, or issues one if that is missing or has been revoked.
func (a *accessStore) getToken(ctx context.Context, operator *client.Client, holder string) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	tokens, err := operator.ListTokens(ctx)
	if err != nil {
		return "", err
	}
	_, secret, _ := schemas.SplitToken(a.saved.Tokens[holder])
	savedID := schemas.TokenID(schemas.HashSecret(secret))
	if slices.ContainsFunc(tokens, func(token schemas.Token) bool { return token.ID == savedID }) {
		return a.saved.Tokens[holder], nil
	}
	issued, err := operator.IssueToken(ctx, holder)
	if err != nil {
		return "", err
	}
	a.saved.Tokens[holder] = issued.Text
	return issued.Text, a.writeFile()
}
