package client

import (
	"cmp"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/devir-dev/devir/schemas"
)

// The environment variables that Devir's clients read.
const (
	EnvURL   = "DEVIR_URL"
	EnvToken = "DEVIR_TOKEN"
	EnvCA    = "DEVIR_CA"
	// EnvJob holds the job's id for a command that `devir work` runs.
	EnvJob = "DEVIR_JOB"
	// EnvTraceparent holds the job's W3C trace context there, and `devir delegate` sends it.
	EnvTraceparent = "TRACEPARENT"
)

// The defaults of Config.
const (
	DefaultURL          = "nats://127.0.0.1:4222"
	DefaultRetryTimeout = 30 * time.Second
)

// Config holds the address and the credentials of a connection.
type Config struct {
	// URL is a NATS server or a gateway's http(s):// address, or several of one kind
	// with commas between. It defaults to $DEVIR_URL, then to DefaultURL.
	URL string
	// Token is "<id>.<secret>". It defaults to $DEVIR_TOKEN.
	Token string
	// CA is a PEM file of the certificates to trust for TLS. It defaults to $DEVIR_CA, then to the system's.
	CA string
	// Patience is the retry timeout: how long a call is resent after its first transient error, before it fails with CodeUnavailable.
	// It defaults to DefaultRetryTimeout.
	Patience time.Duration
	// NATS adds options such as nats.ClientCert. The client sets the token, the inbox
	// prefix, reconnection, and the disconnect, error and closed handlers itself.
	NATS []nats.Option
}

// Client is one caller's connection. It is safe for concurrent use, and reconnects until it is closed.
type Client struct {
	transport Transport
	lifetime  *lifetime
	id        string
	// config has its defaults applied.
	config Config
	// onRetry, if set, receives the second consecutive transient error of a call.
	onRetry func(cause error)
}

// Connect opens a connection. It fails without retrying if the server is unreachable or rejects the token.
func Connect(config Config) (*Client, error) {
	config.Token = strings.TrimSpace(cmp.Or(config.Token, os.Getenv(EnvToken)))
	id, err := parseCallerID(config.Token)
	if err != nil {
		return nil, err
	}
	advice := "start Devir with `devir up`"
	if config.URL == "" {
		config.URL, advice = cmp.Or(os.Getenv(EnvURL), DefaultURL), advice+", or set "+EnvURL+" to where it runs"
	}
	config.CA = cmp.Or(config.CA, os.Getenv(EnvCA))
	config.Patience = cmp.Or(config.Patience, DefaultRetryTimeout)
	c := &Client{lifetime: newLifetime(), id: id, config: config}
	dial := c.dialNATS
	if strings.HasPrefix(config.URL, "http://") || strings.HasPrefix(config.URL, "https://") {
		dial = c.dialHTTP
	}
	switch err := dial(); {
	case err == nil:
		return c, nil
	case CodeOf(err) != "":
		return nil, err
	default:
		return nil, schemas.Errorf(schemas.CodeUnavailable, "cannot connect to %s (%.200v): %s", config.URL, err, advice)
	}
}

func parseCallerID(token string) (string, error) {
	id, _, ok := schemas.SplitToken(token)
	switch {
	case token == "":
		return "", schemas.Errorf(schemas.CodeUnauthenticated,
			"no token: set %s to one from `devir token issue ID`", EnvToken)
	case !ok || strings.ContainsAny(id, "*> \t\r\n"):
		return "", schemas.Errorf(schemas.CodeUnauthenticated,
			"the token is not of the form <id>.<secret>: use the whole line that `devir token issue ID` printed")
	}
	return id, nil
}

// ID returns the caller's id, which precedes the dot in its token.
func (c *Client) ID() string { return c.id }

// URL returns Config.URL, with its default applied.
func (c *Client) URL() string { return c.config.URL }

// Close ends the connection. Calls in flight return ErrClosed.
func (c *Client) Close() {
	c.lifetime.cancel()
	c.transport.Close()
}
