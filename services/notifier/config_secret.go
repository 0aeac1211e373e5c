package notifier

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/devir-dev/devir/internal/loopback"
	"github.com/devir-dev/devir/internal/org/source"
)

// envNamePattern matches only upper-case names, which are safe to quote in an error. Any other text may be the secret itself.
var envNamePattern = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)

// readSecret resolves an env or file reference. It returns "" if n is nil, or after reporting an error. No error quotes the value.
func (s *configSection) readSecret(n *source.Node) string {
	if n == nil {
		return ""
	}
	var from, name, value string
	if len(n.Pairs) == 1 {
		from, name = strings.ToLower(n.Pairs[0].Key.Text), n.Pairs[0].Value.Text
	}
	switch {
	case from == "env" && envNamePattern.MatchString(name):
		value = strings.TrimSpace(os.Getenv(name))
		if value == "" {
			s.Errorf(n.Line, "set it for this process", "the variable %s is not set", name)
		}
	case from == "file" && name != "":
		value = s.readFile(n.Pairs[0].Value)
	default:
		s.Errorf(n.Line, "write `{env: NAME_IN_CAPITALS}` or `{file: path}`", "a secret is given by reference, and never in this file")
	}
	if value != "" {
		s.secrets = append(s.secrets, value)
	}
	return value
}

// readFile returns the trimmed content of the file that n names. A relative path starts at the data directory.
func (s *configSection) readFile(n *source.Node) string {
	path := n.Text
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(s.Path), path)
	}
	data, err := os.ReadFile(path)
	text := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		s.Errorf(n.Line, "a relative path starts at the data directory", "the file named here cannot be read: %v", failed.Err)
	} else if text == "" {
		s.Errorf(n.Line, "fill it, or name another", "the file named here is empty")
	}
	return text
}

// readURL parses a URL given literally or as a secret reference. It returns an empty URL if n is nil or invalid.
func (s *configSection) readURL(n *source.Node) *url.URL {
	if n == nil {
		return &url.URL{}
	}
	text := n.Text
	if n.Kind == source.Mapping {
		text = s.readSecret(n)
		if text == "" {
			return &url.URL{}
		}
	}
	switch u, err := url.Parse(text); {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		s.Errorf(n.Line, "write it like `https://example.com/path`", "this is not an HTTP URL")
	case u.Scheme == "http" && !loopback.IsHost(u.Hostname()):
		s.Errorf(n.Line, "use https", "this URL is beyond loopback, where messages would travel in clear")
	case u.User != nil && n.Kind != source.Mapping:
		s.Errorf(n.Line, "give the whole URL as `{env: NAME}` or `{file: path}`", "this URL holds a credential")
	default:
		return u
	}
	return &url.URL{}
}
